import io
import tarfile
from pathlib import Path

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError, Codec, pillow_plugin  # noqa: F401
from clipcodec.codec.bitstream.container import unpack
from clipcodec.codec.encoder.keeping import CLOSE_ENOUGH, smallest_keeping
from clipcodec.evaluation.judges.classifiers import load_classifier
from clipcodec.evaluation.judges.found_objects import Detections
from clipcodec.evaluation.judges.judge import as_batch
from clipcodec.evaluation.keeping import Keep
from clipcodec.evaluation.keeping.rules import Answer, is_kept
from clipcodec.evaluation.tasks.output_kinds import Output
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

MODULE = """
import zlib, numpy
def colours(image):
    return numpy.array(image.resize((12, 12)), float) - 128
def checksum(image):
    return zlib.crc32(image.tobytes())
colours.version = checksum.version = 1
"""


class Listed:
    """An original is the set of qualities that keep it, and a decoding is its quality."""

    answers = list

    def keeps(self, answer, wanted):
        return answer in wanted


def searched(keeping):
    def encode(indices, quality):
        return [b"x" * (quality + 1)] * len(indices)

    files = smallest_keeping(Listed(), keeping, encode, [lambda files: [len(file) - 1 for file in files]])
    return [file and len(file) - 1 for file in files]


@given(st.lists(st.sets(st.integers(0, 100)), max_size=4))
def test_only_a_verified_file_is_returned(keeping):
    for found, qualities in zip(searched(keeping), keeping, strict=True):
        assert found in qualities if found is not None else 100 not in qualities


@given(st.integers(0, 100))
def test_the_search_ends_near_the_lowest_quality(lowest):
    assert lowest <= searched([range(lowest, 101)])[0] < lowest + CLOSE_ENOUGH


def boxes(*found):
    corners = np.array([[left, 0, left + 20, 20] for left, _, _ in found], float)
    return Detections(corners, np.array([score for _, score, _ in found]), [label for *_, label in found])


HALVES = np.arange(100).reshape(10, 10) // 50


@pytest.mark.parametrize(
    ("kind", "wanted", "answer", "kept"),
    [
        ("classes", np.array([3.0, 1]), np.array([2.0, 1]), True),
        ("classes", np.array([3.0, 1]), np.array([1.1, 1]), False),
        ("classes", np.array([1.1, 1]), np.array([1.2, 1]), True),
        ("classes", np.array([1.2, 1]), np.array([1.15, 1]), True),
        ("classes", np.array([1.2, 1]), np.array([1.05, 1]), False),
        ("detections", boxes(), boxes((0, 0.6, "cat")), True),
        ("detections", boxes(), boxes((0, 0.9, "cat")), False),
        ("detections", boxes((0, 0.9, "cat")), boxes((2, 0.6, "cat")), True),
        ("detections", boxes((0, 0.9, "cat")), boxes((0, 0.51, "cat")), False),
        ("detections", boxes((0, 0.9, "cat")), boxes((9, 0.9, "cat")), False),
        ("detections", boxes((0, 0.9, "cat")), boxes((0, 0.9, "dog")), False),
        ("detections", boxes((0, 0.9, "cat"), (1, 0.9, "cat")), boxes((0, 0.9, "cat")), False),
        ("a class map", HALVES, HALVES[::5, ::5], True),
        ("a class map", HALVES, HALVES.T, False),
        ("numbers", np.array([1e-30, 0]), np.array([1, 0.1]), True),
        ("numbers", np.array([1.0, 0]), np.array([1, 0.5]), False),
        ("text", "12.50", "12.50", True),
        ("text", "12.50", "12.60", False),
    ],
)
def test_the_rules(kind, wanted, answer, kept):
    assert (
        is_kept(Answer(Output(kind, answer), (99, 99)), Answer(Output(kind, wanted), (99, 99)), None) == kept
    )


def test_boxes_are_compared_across_sizes():
    wanted = Answer(Output("detections", found := boxes((40, 0.9, "cat"))), (100, 100))
    assert is_kept(
        Answer(Output("detections", found._replace(boxes=found.boxes / 2)), (50, 50)), wanted, None
    )


def test_a_classifier_answers_as_before_in_far_fewer_bytes(codec, runtime):
    photos = [Image.fromarray(load()).resize((224, 224)) for load in (data.chelsea, data.coffee, data.rocket)]
    files = codec.compress_batch(photos, keep=Keep("resnet18.a1_in1k", device="cpu"))
    judge = load_classifier("resnet18.a1_in1k", runtime)
    before, after = (
        judge.predict(as_batch(each)).argmax(1) for each in (photos, codec.decompress_batch(files))
    )
    assert before.tolist() == after.tolist()
    assert files[0] != codec.compress(photos[0], 0) and Keep(str).through is None
    assert sum(map(len, files)) < sum(map(len, codec.compress_batch(photos))) / 2


@pytest.fixture
def folder(cli, photos):
    Path("judges_to_keep.py").write_text(MODULE)
    return photos


def test_a_threshold_is_met_and_a_job_resumes(cli, folder):
    def run(output, judge):
        return cli("compress", folder, "-o", output, "--short-side", 32, "--drop-in", "--keep", judge)

    assert run("loose", "judges_to_keep:colours")[0] == run("tight", "judges_to_keep:colours,0.999")[0] == 0
    for path in folder.iterdir():
        before, after = (
            np.array(Image.open(one).resize((12, 12)), float).ravel() - 128
            for one in (path, f"tight/{path.name}")
        )
        assert before @ after / np.linalg.norm(before) / np.linalg.norm(after) >= 0.999
        assert Path("loose", path.name).stat().st_size < Path("tight", path.name).stat().st_size
    assert "5 were up to date" in run("loose", "judges_to_keep:colours")[1]
    assert "--force" in run("loose", "judges_to_keep:colours,0.999")[2]


def test_what_no_quality_keeps_loses_nothing(cli, folder):
    keep = "--keep", "judges_to_keep:checksum"
    Image.open(folder / "0.png").save("a.bmp")
    assert "no quality keeps the answer for 1" in cli("compress", "a.bmp", *keep)[1]
    assert unpack(Path("a.clc").read_bytes()).exact
    assert Image.open("a.clc").tobytes() == Image.open("a.bmp").tobytes()
    assert "no quality keeps the answer for 5" in cli("compress", folder, "-o", "tars", "--pack", *keep)[1]
    with tarfile.open(next(Path("tars").glob("*.tar"))) as tar:
        assert tar.extractfile("0.png").read() == (folder / "0.png").read_bytes()


def test_the_judge_sees_a_drop_in_photo_upright(codec, photo):
    (exif := Image.Exif())[0x112] = 6
    photo.resize((64, 48)).save(file := io.BytesIO(), "JPEG", exif=exif)
    data = codec.compress(Image.open(file), drop_in=True, keep=Keep(lambda image: image.size))
    assert (unpack(data).quality, unpack(data).size) == (0, (64, 48))


def test_wrong_uses_are_explained(codec, photo):
    with pytest.raises(ClipcodecError, match="only one of"):
        codec.compress(photo, 50, keep=Keep(str))
    with pytest.raises(ClipcodecError, match=r"evaluation\.keeping\.Keep"):
        codec.compress(photo, keep="resnet18")
    with pytest.raises(ClipcodecError, match="returns None"):
        codec.compress(photo.resize((32, 32)), keep=Keep(lambda _: None))
    with pytest.raises(ClipcodecError, match="threshold"):
        Keep((str, 2))


@pytest.mark.slow
def test_a_detector_and_a_segmenter_are_known_by_name(codec, photo):
    keep = Keep("facebook/detr-resnet-50@192", "dinov2-voc", device="cpu")
    small = photo.resize((192, 192))
    wanted, answer = keep.answers([small, codec.decompress(codec.compress(small, keep=keep))])
    assert [one.output.kind for one in wanted] == ["detections", "a class map"]
    assert "person" in answer[0].output.value.confident().labels and keep.keeps(answer, wanted)


def test_a_photo_that_no_quality_keeps_never_grows(cli, folder, photo):
    Path("camera").mkdir()
    photo.resize((64, 64)).save("camera/a.jpg")
    for output in (["-o", "kept"], []):
        status, said, _ = cli("compress", "camera", *output, "--keep", "judges_to_keep:checksum")
        assert status == 0 and "no quality keeps the answer for 1" in said
    again = cli("compress", "camera", "-o", "kept", "--keep", "judges_to_keep:checksum")[1]
    assert "up to date" in again and "no quality" not in again
    assert Path("kept/a.jpg").read_bytes() == Path("camera/a.jpg").read_bytes()
    assert not list(Path().rglob("*.clc"))


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_an_answer_that_only_one_runtime_gives_is_not_kept(photo, precision):
    codec, small = Codec.load(device="cpu", precision=precision), photo.resize((64, 64))
    known = {small.tobytes(), codec.decompress(codec.compress(small, 0)).tobytes()}

    def judge(image):
        return np.array([1.0, 0] if image.tobytes() in known else [0, 1.0])

    assert unpack(codec.compress(small, keep=Keep(judge))).exact
