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
        ([], "does not rise"),
        ([(0, 30), (0.2, 31)], "not usable"),
        ([(0.1, 30), (0.2, np.nan)], "not usable"),
    ],
)
def test_undefined_results_say_why(test, reason):
    result = bd_rate(ANCHOR, test)
    assert result.percent is None and reason in result.reason
