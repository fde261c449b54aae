import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.evaluation.api import evaluate
from clipcodec.evaluation.codecs import load_codec
from clipcodec.evaluation.results.curves import read_curves
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import Image

MODULE = """
import io, pathlib
from PIL import Image
class Jpeg:
    qualities = [10, 40.5, 300]
    def compress(self, image, quality):
        image.save(file := io.BytesIO(), "jpeg", quality=int(quality) % 100)
        return file.getvalue() + pathlib.Path("weights").read_bytes()
    def decompress(self, data):
        return Image.open(io.BytesIO(data))
class Cropping(Jpeg):
    def decompress(self, data):
        return super().decompress(data).crop((0, 0, 256, 256))
def unbuilt():
    raise SystemExit("no weights")
"""
CONVERT = (
    "import sys; from PIL import Image; Image.open(sys.argv[1]).save(sys.argv[2], quality=int(sys.argv[3]))"
)


@pytest.fixture
def module(cli):
    sys.modules.pop("my_codecs", None)
    Path("my_codecs.py").write_text(MODULE)
    Path("weights").write_bytes(b"")


def curves(folder="results"):
    return {curve.codec: curve for curve in read_curves(Path(folder))}


def test_every_byte_counts_and_other_weights_are_noticed(cli, photos, module):
    command = "evaluate", photos, "--codecs", "my_codecs:Jpeg", "--classifier"
    assert cli(*command)[0] == 0
    before = curves()["Jpeg"].points
    Image.open(photos / "0.png").save(file := io.BytesIO(), "jpeg", quality=10)
    assert [point.quality for point in before] == [10, 40.5, 300] and before[0].bpp[
        0
    ] == 8 * file.tell() / 3072
    Path("weights").write_bytes(b"x")
    assert "has changed" in cli(*command)[2]
    assert curves()["Jpeg"].points[0].stored_bytes == before[0].stored_bytes + 5


def test_a_codec_that_fails_is_named_and_the_others_finish(cli, photos, module):
    codecs = "my_codecs:Cropping", "my_codecs:unbuilt", "webp"
    status, _, errors = cli("evaluate", photos, "--codecs", *codecs, "--classifier")
    assert status == 1 and curves().keys() == {"uncompressed", "webp"}
    assert "Cropping failed on 0.png at quality 10: it decoded 256x256" in errors
    assert "my_codecs:unbuilt failed" in errors and "no weights" in errors


def test_command_lines_run_without_a_shell(cli, photo):
    Path("one").mkdir()
    photo.resize((64, 64)).save("one/a.png")
    run = [sys.executable, "-c", CONVERT, "{input}", "{output}"]
    lines = f"encode = {json.dumps([*run, '{quality}', '; touch ran'])}, decode = {json.dumps([*run, '0'])}"
    Path("s.toml").write_text(
        f"codecs = [{{ name = 'mine', suffix = '.webp', qualities = [50], {lines} }},\n"
        "{ name = 'gone', qualities = [1], encode = 'no-such-program {input}', decode = 'x' }]\n"
        "[sets.a]\nimages = 'one'\n[report]\nanchor = ['gone']"
    )
    status, output, errors = cli("evaluate", "s.toml")
    assert status == 1 and "gone failed" in errors and "index.html" in output and not Path("ran").exists()
    expected = load_codec("webp").round_trip(Image.open("one/a.png"), 50).stored
    assert curves("results/a")["mine"].points[0].stored_bytes == expected


class Padded:
    qualities = (10, 50, 90)

    def __init__(self, times):
        self.name, self.times = f"times {times}", times

    def compress(self, image, quality):
        image.save(file := io.BytesIO(), "jpeg", quality=quality)
        return file.getvalue() * self.times

    def decompress(self, data):
        return np.asarray(Image.open(io.BytesIO(data)))


def test_one_python_call_gives_typed_results(photos, tmp_path):
    results = evaluate(
        photos, [Padded(1), Padded(2)], tmp_path, classifier=[], report={"anchor": ["times 2"]}
    )
    (record,) = results.bd_rates
    assert (record.codec, record.bd_rate) == ("times 1", pytest.approx(-50))
    assert results.page.is_file() and not results.failures
    with pytest.raises(ClipcodecError, match="has no `compress`"):
        evaluate(photos, [object()], tmp_path, classifier=[])


def test_the_best_over_scales_is_never_below_any_scale(photos, tmp_path):
    points = evaluate(photos, ["webp@best"], tmp_path, classifier=[]).points
    best = [point for point in points if point.codec == "webp@best"]
    scaled = [point for point in points if point.codec in ("webp", "webp@0.75", "webp@0.5", "webp@0.25")]
    assert len(best) == len(scaled) == 24 and best[0].bpp == min(point.bpp for point in scaled)
    assert all(one.score >= other.score for one in best for other in scaled if other.bpp <= one.bpp)


@pytest.mark.parametrize("name", ["vvc", "hevc"])
def test_video_codecs_keep_colours_and_count_their_payload(photo, name):
    codec = load_codec(name)
    colours = np.array([[(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 0), (20, 200, 90)]], np.uint8)
    bars = Image.fromarray(colours).resize((5 * 21, 19), Image.Resampling.NEAREST)
    assert np.array_equal(np.asarray(codec.round_trip(bars, 100).image)[9:10, 10::21], colours)
    counted, stored, decoded = codec.round_trip(small := photo.resize((64, 64)), 45)
    assert 30 < stored - counted < 120 and 24 < psnr(small, decoded) < 36
