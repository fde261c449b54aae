import bjontegaard
import numpy as np
import pytest
from clipcodec.evaluation import bd_rate
from hypothesis import given
from hypothesis import strategies as st

ANCHOR = [(0.1, 28.0), (0.2, 30.5), (0.4, 33.4), (0.8, 36.6)]
TEST = [(0.07, 27.5), (0.16, 30.4), (0.35, 33.5), (0.9, 37.1)]


def test_it_agrees_with_the_bjontegaard_package():
    expected = bjontegaard.bd_rate(*np.transpose(ANCHOR), *np.transpose(TEST), method="pchip")
    result = bd_rate(ANCHOR, TEST)
    assert result.percent == pytest.approx(expected) and result.overlap == (28.0, 36.6)
    gain = bjontegaard.bd_psnr(*np.transpose(ANCHOR), *np.transpose(TEST), method="pchip")
    assert result.score == pytest.approx(gain)


@given(st.lists(st.integers(0, 20), min_size=2, max_size=8), st.floats(0.2, 5), st.randoms())
def test_scaled_rates_give_the_scale_on_any_curve_in_any_order(scores, factor, random):
    anchor = [(0.1 * 1.5**index, score) for index, score in enumerate(scores)]
    test = [(bpp * factor, score) for bpp, score in random.sample(anchor, len(anchor))]
    result = bd_rate(anchor, test)
    assert result.percent == pytest.approx(100 * (factor - 1), abs=1e-6) or "does not rise" in result.reason


def test_curves_that_share_no_score_still_have_a_bd_score():
    result = bd_rate(ANCHOR, [(bpp, score + 20) for bpp, score in ANCHOR])
    assert result.percent is None and result.score == pytest.approx(20)


def test_a_dip_is_pooled():
    dipping = [(0.1, 50), (0.2, 62), (0.8, 58), (1.6, 70)]
    assert bd_rate(dipping, [(0.1, 50), (0.4, 60), (1.6, 70)]).percent == pytest.approx(0, abs=1e-9)


def test_a_range_of_rates_narrows_the_scores():
    assert bd_rate(ANCHOR, TEST, (0.2, 0.4)).overlap == pytest.approx((30.5, 33.4), abs=1e-3)


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ([(0.1, 40), (0.2, 41)], "share no range"),
        ([(0.1, 30), (0.2, 30)], "does not rise"),
        ([], "no points"),
        ([(0, 30), (0.2, 31)], "not usable"),
        ([(0.1, 30), (0.2, np.nan)], "not usable"),
    ],
)
def test_undefined_results_say_why(test, reason):
    result = bd_rate(ANCHOR, test)
    assert result.percent is None and reason in result.reason


curves = st.lists(st.integers(0, 20), min_size=3, max_size=9).map(
    lambda scores: [(0.1 * 1.5**index, score) for index, score in enumerate(scores)]
)


@given(curves, st.data())
def test_a_curve_against_any_of_its_own_points_is_zero(curve, data):
    some = data.draw(st.lists(st.sampled_from(curve), min_size=2, unique=True))
    for result in (bd_rate(curve, some), bd_rate(some, curve)):
        assert result.score == 0 and (result.percent == 0 or "does not rise" in result.reason)


@given(st.integers(0, 5), st.integers(0, 5))
def test_more_points_on_a_level_stretch_change_nothing(below, above):
    scores = [0] * below + [0, 50, 75, 100] + [100] * above
    longer = [(1.5 ** (index - below), score) for index, score in enumerate(scores)]
    halved = [(rate / 2, score) for rate, score in longer[below : below + 4]]
    assert bd_rate(longer, halved).percent == pytest.approx(-50)


def test_a_single_point_is_compared_at_its_score():
    result = bd_rate(ANCHOR, [(0.1, 30.5)])
    assert (result.percent, result.overlap, result.score) == (pytest.approx(-50), (30.5, 30.5), 2.5)
    assert bd_rate([(0.1, 30.5)], ANCHOR).percent == pytest.approx(100)
    assert bd_rate(ANCHOR, [(0.1, 40)]).percent is bd_rate(ANCHOR, [(0.1, 30.5)], (0.4, 0.8)).percent is None
