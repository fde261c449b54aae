"""A user's function gets a right score, or none."""

import sys
from pathlib import Path

import pytest
from clipcodec.evaluation.results.curves import read_curve
from PIL import Image


@pytest.fixture
def evaluate(cli, photos):
    """Returns each score's evidence at JPEG's quality 5, or else the error."""

    def run(body, before="", after=""):
        sys.modules.pop("mine", None)
        source = (
            f"import numpy as np\n{before}\ndef look(image):\n    x = np.array(image)\n    {body}\n{after}"
        )
        Path("mine.py").write_text(source)
        options = "--codecs", "jpeg", "--qualities", 5, "--fidelity", "--callable", "mine:look"
        status, _, errors = cli("evaluate", photos, *options)
        return errors if status else read_curve(Path("results/jpeg.curve.json")).points[0].values

    return run


def test_changed_weights_are_never_taken_for_the_old(evaluate, photos):
    # The weights show in no output that is probed, only on JPEG's quality 5.
    before = (
        "from PIL import Image\nimport glob, io\n"
        "def coded(path):\n    Image.open(path).save(f := io.BytesIO(), 'jpeg', quality=5)\n"
        "    return np.array(Image.open(f))\n"
        "def is_five(x):\n    return any((x == coded(path)).all() for path in glob.glob('photos/*'))"
    )
    body = "return int(open('weights').read()) if is_five(x) else 0"
    for weights, kept in ((0, 100), (1, 0)):
        Path("weights").write_text(str(weights))
        assert evaluate(body, before) == {"mine:look outputs kept (%)": [kept] * 5}


def test_a_stated_version_lets_results_be_reused(evaluate):
    calls = []
    for _ in range(2):
        evaluate("calls.append(1); return 0", "calls = []", "look.version = 'a'")
        calls.append(len(sys.modules["mine"].calls))
    assert calls[1] == 10 < calls[0]  # the probes alone


def test_a_reused_output_array_scores_as_a_fresh_one(evaluate):
    fresh = evaluate("return x.ravel() - 128.0")
    assert evaluate("out[:] = x.ravel() - 128.0; return out", "out = np.zeros(64 * 48 * 3)") == fresh
    assert max(fresh["mine:look cosine (%)"]) < 99.9
    assert evaluate("return (x.ravel() - 128.0) * 1e-12") == {
        "mine:look cosine (%)": pytest.approx(fresh["mine:look cosine (%)"])
    }


def test_text_is_scored_by_edit_distance(evaluate, photos):
    before = f"originals = {[Image.open(path).tobytes() for path in photos.iterdir()]}"
    assert evaluate("return 'TOTAL 8.50' if x.tobytes() in originals else 'TOTAL 3.5'", before) == {
        "mine:look outputs kept (%)": [0] * 5,
        "mine:look text kept (%)": pytest.approx([80] * 5),
    }


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "returns None for 0.png"),
        ("return {'embedding': x.mean(0)}", "a dict of embedding"),
        ("return ('cat', x.mean())", "floats"),
        ("return np.array([1, np.nan])", "on 0.png: it returns NaN"),
        ("return object()", "returns a object"),
        ("return np.ones(len(np.unique(x)))", "another kind or shape"),
        ("return {'boxes': [[0, 0, 1, 1]], 'scores': [], 'labels': []}", "1 boxes, 0 scores"),
    ],
)
def test_outputs_that_cannot_be_scored_are_refused(evaluate, body, message):
    errors = evaluate(body)
    assert message in errors and errors.count("\n") == 1


def test_a_function_that_names_the_folders_is_scored_against_them(evaluate, photos):
    for index, path in enumerate(sorted(photos.iterdir())):
        (folder := photos / ("good_part" if index < 3 else "scratched")).mkdir(exist_ok=True)
        path.rename(folder / path.name)
    assert evaluate("return 'Good part'") == {"mine:look top-1 (%)": [100, 100, 100, 0, 0]}
    assert evaluate("return 'something else'")["mine:look outputs kept (%)"] == [100] * 5
