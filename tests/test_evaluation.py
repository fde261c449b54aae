import shutil
from pathlib import Path

import pytest
from clipcodec.checkpoints import find_model
from clipcodec.codec import ClipcodecError
from clipcodec.evaluation.codecs import PILLOW_CODECS
from clipcodec.evaluation.datasets import open_dataset
from clipcodec.evaluation.results import read_curves
from PIL import Image
from skimage import data

ESPRESSO, GOLDFISH = "n07920052", "n01443537"


@pytest.fixture
def imagenet(tmp_path):
    """A cup of espresso, once under its own class and once under another."""
    for wnid in (ESPRESSO, GOLDFISH):
        (folder := tmp_path / "imagenet/val" / wnid).mkdir(parents=True)
        Image.fromarray(data.coffee()).save(folder / "a.JPEG", quality=95)
    return tmp_path / "imagenet"


def test_classes_come_from_wnids(imagenet):
    assert [(sample.target, sample.image.size) for sample in open_dataset(imagenet)] == [
        (1, (224, 224)),
        (967, (224, 224)),
    ]
    (imagenet / "val" / GOLDFISH).rename(imagenet / "val/n00000000")
    with pytest.raises(ClipcodecError, match="n00000000"):
        open_dataset(imagenet)


def test_classes_agree_with_the_official_list(shared):
    lines = (shared / "data/imagenet/val.txt").read_text().splitlines()
    assert open_dataset(shared / "data/imagenet").targets == {
        name: int(n) for name, n in map(str.split, lines)
    }


@pytest.mark.parametrize(
    ("name", "least", "most"), [("avif", 200, 400), ("webp", 20, 20), ("jpeg", 200, 700)]
)
def test_only_the_container_goes_uncounted(photo, name, least, most):
    size, decoded = PILLOW_CODECS[name].round_trip(photo, 40)
    assert least <= len(PILLOW_CODECS[name].encode(photo, 40)) - size <= most and decoded.size == photo.size


def test_top_one_from_real_bytes(cli, codec, imagenet):
    assert (
        cli("evaluate", imagenet, "--classifier", "resnet18.a1_in1k", "--codecs", "clipsim", "avif")[0] == 0
    )
    curves, task = read_curves(Path("results")), "resnet18.a1_in1k top-1 (%), not held out"
    assert curves["uncompressed"].points[0].values[task] == [0, 100]
    point, image = curves["clipsim"].points[2], next(iter(open_dataset(imagenet))).image
    assert point.bpp[0] == 8 * len(codec.compress(image, point.quality)) / 224**2
    status, output, _ = cli("report", "results")
    assert status == 0 and "BD-Rate against avif" in output and "PSNR" in output


def test_results_are_reused_only_while_they_hold(cli, imagenet):
    def evaluate(*codecs):
        return cli("evaluate", imagenet, "--codecs", *codecs, "--classifier")

    def written():
        return {path.name.split(".")[0]: path.stat().st_mtime_ns for path in Path("results").iterdir()}

    shutil.copy(find_model("mse"), "mine.safetensors")
    evaluate("jpeg", "mine.safetensors")
    before = written()
    shutil.copy(find_model("clipsim"), "mine.safetensors")
    evaluate("jpeg", "mine.safetensors", "webp")
    assert {name for name, time in written().items() if before.get(name) != time} == {"mine", "webp"}

    Image.new("RGB", (300, 300)).save(imagenet / "val" / GOLDFISH / "a.JPEG")
    status, _, errors = evaluate("jpeg")
    assert status == 1 and "other images" in errors


def test_an_unreadable_image_is_an_error_that_names_it(cli, imagenet):
    (imagenet / "val" / GOLDFISH / "b.JPEG").write_text("no image")
    status, _, errors = cli("evaluate", imagenet, "--codecs", "jpeg", "--classifier")
    assert status == 1 and "b.JPEG" in errors and not Path("results").exists()


def test_names_stay_text_in_the_page(cli, photo):
    (folder := Path("<b>&$x^$")).mkdir()
    photo.resize((64, 64)).save(folder / "a.png")
    cli("evaluate", folder, "--codecs", "jpeg", "webp", "--classifier")
    assert "choose an --anchor" in cli("report", "results")[2]
    assert cli("report", "results", "--anchor", "jpeg")[0] == 0
    page = Path("results/report/index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;&amp;" in page and "<b>" not in page


def test_the_demo(cli):
    status, output, _ = cli("demo")
    assert status == 0 and str(Path("clipcodec-demo/report/index.html")) in output
    curves, task = read_curves(Path("clipcodec-demo/results")), "resnet50.a1_in1k predictions kept (%)"
    assert curves.keys() == {"uncompressed", "clipsim", "avif", "webp", "jpeg"}
    kept = curves["clipsim"].means(task)[:, 1]
    assert kept[0] < kept[-1] < curves["uncompressed"].means(task)[0, 1] == pytest.approx(100, abs=0.01)
