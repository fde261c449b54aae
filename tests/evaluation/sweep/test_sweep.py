import csv
import json
import shutil
import sys
from pathlib import Path

import pytest
from clipcodec.checkpoints import find_model
from clipcodec.evaluation.codecs import PILLOW_CODECS, PillowCodec, load_codec
from clipcodec.evaluation.datasets import open_dataset
from clipcodec.evaluation.results import curves as stored_curves
from clipcodec.evaluation.tasks.fidelity import psnr
from clipcodec.evaluation.text_tables import comma_separated, latex
from PIL import Image
from skimage import data

ESPRESSO, GOLDFISH = "n07920052", "n01443537"
JPEG_ALONE = ("evaluate", "photos", "--codecs", "jpeg", "--classifier")


def read_curves(folder="results"):
    return {curve.codec: curve for curve in stored_curves.read_curves(Path(folder))}


def reported(kind):
    return json.loads(Path("results/report/report.json").read_text())[kind]


@pytest.fixture
def imagenet(tmp_path):
    """A cup of espresso, once under its own class and once under another."""
    for wnid in (ESPRESSO, GOLDFISH):
        (folder := tmp_path / "imagenet/val" / wnid).mkdir(parents=True)
        Image.fromarray(data.coffee()).save(folder / "a.JPEG", quality=95)
    return tmp_path / "imagenet"


@pytest.fixture
def coded(monkeypatch):
    """The names of the Pillow codecs, once for each image that they code."""
    names, round_trip = [], PillowCodec.round_trip
    monkeypatch.setattr(
        PillowCodec, "round_trip", lambda codec, *rest: names.append(codec.name) or round_trip(codec, *rest)
    )
    return names


@pytest.mark.parametrize(
    ("name", "least", "most"), [("avif", 200, 400), ("webp", 20, 20), ("jpeg", 200, 700), ("jxl", 0, 0)]
)
def test_only_the_container_goes_uncounted(photo, name, least, most):
    counted, stored, decoded = load_codec(name).round_trip(photo, 40)
    assert least <= stored - counted <= most and 27 < psnr(photo, decoded) < 40


def test_a_downscaled_codec_gives_back_the_full_size(photo):
    coded = load_codec("jpeg@0.5").round_trip(photo, 40)
    assert (
        coded.image.size == photo.size
        and coded.counted < PILLOW_CODECS["jpeg"].round_trip(photo, 40).counted / 2
    )


def test_top_one_from_real_bytes(cli, codec, imagenet):
    options = "--classifier", "resnet18.a1_in1k", "--codecs", "clipsim", "mse", "avif", "--qualities", 10, 60
    assert cli("evaluate", imagenet, *options)[0] == 0
    curves, task, dataset = read_curves(), "resnet18.a1_in1k top-1 (%)", open_dataset(imagenet)
    assert curves["uncompressed"].points[0].values[task] == [0, 100]
    assert (
        curves["clipsim"].points[1].bpp[0]
        == 8 * len(codec.compress(dataset.image(dataset.samples[0]), 60)) / 224**2
    )
    assert "espresso" in curves["uncompressed"].examples[0].captions[0]
    status, output, _ = cli("report", "results")
    assert status == 0 and "BD-Rate against avif" in output and "top-1 (%), not held out" in output
    assert {row["codec"]: row["held_out"] for row in reported("bd-rate") if row["task"] == task}[
        "clipsim"
    ] is False


def test_only_what_is_new_is_computed(cli, photos, coded):
    cli(*JPEG_ALONE, "--fidelity", "psnr", "ms-ssim")
    assert len(coded) == 5 * 6 + 2  # once for both tasks, and two examples
    coded.clear()
    cli("evaluate", photos, "--codecs", "jpeg", "webp", "--classifier", "--fidelity", "psnr", "ms-ssim")
    assert set(coded) == {"webp"}
    cli(*JPEG_ALONE)
    assert read_curves()["jpeg"].points[0].values.keys() == {"PSNR (dB)", "MS-SSIM (dB)"}


def test_a_killed_run_resumes(cli, photos, coded, monkeypatch):
    counting, command = PillowCodec.round_trip, (*JPEG_ALONE, "--workers", 1)

    def dying(*arguments):
        if len(coded) == 20:
            raise KeyboardInterrupt
        return counting(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(PillowCodec, "round_trip", dying)
        assert cli(*command)[0] == 130
    coded.clear()
    assert cli(*command)[0] == 0 and len(coded) == 2 * 6 + 2


def test_changed_weights_or_images_are_never_taken_for_the_old(cli, photos):
    rates = []
    for name in ("mse", "clipsim"):
        shutil.copy(find_model(name), "mine.safetensors")
        cli("evaluate", photos, "--codecs", "mine.safetensors", "--qualities", 50, "--classifier")
        rates.append(read_curves()["mine"].points[0].bpp)
    assert rates[0] != rates[1]
    Image.new("RGB", (30, 30)).save(photos / "0.png")
    status, _, errors = cli(*JPEG_ALONE)
    assert status == 1 and "other images" in errors


@pytest.mark.parametrize("workers", [0, 2])
def test_an_unreadable_image_is_one_line_that_names_it(cli, photos, workers):
    (photos / "bad.jpg").write_text("no image")
    status, _, errors = cli(*JPEG_ALONE, "--workers", workers)
    assert status == 1 and "bad.jpg" in errors and errors.count("\n") == 1 and not read_curves()


@pytest.mark.parametrize(
    ("output", "task"),
    [
        ("bool(x.mean() > 100)", "outputs kept"),
        ("x.mean((0, 1))", "cosine"),
        ("x[..., 0] // 128", "mIoU kept"),
        ("{'boxes': [[0, 0, 9, x.mean()]], 'scores': [0.9], 'labels': [3]}", "box AP kept"),
    ],
)
def test_the_users_own_model_and_the_storage_saved(cli, photos, output, task):
    sys.modules.pop("mine", None)
    Path("mine.py").write_text(
        f"import numpy\ndef look(image):\n    x = numpy.array(image)\n    return {output}"
    )
    assert cli(*JPEG_ALONE, "--callable", "mine:look")[0] == 0
    assert cli("report", "results", "--anchor", "jpeg", "--tolerance", 25)[0] == 0
    (row,) = reported("tolerance")
    assert (
        row["task"] == f"mine:look {task} (%)"
        and row["uncompressed"] == pytest.approx(100)
        and row["score"] >= 75
    )
    files = sorted(photos.iterdir())
    stored = [len(PILLOW_CODECS["jpeg"].encode(Image.open(path), row["quality"])) for path in files]
    blocks = sum(-(-path.stat().st_size // 4096) for path in files)
    assert row["bytes"] == sum(stored) and max(stored) < 4096
    assert row["saved"] == pytest.approx(100 * (1 - len(files) / blocks))


def test_a_sweep_file_makes_one_report_of_several_sets(cli, photos):
    sets = "".join(f"[sets.{name}]\nimages = 'photos'\nfidelity = ['psnr', 'ms-ssim']\n" for name in "ab")
    codecs = "['jpeg', { codec = 'webp@0.5', name = 'half', qualities = [10, 50, 90] }]"
    Path("s.toml").write_text(
        f"codecs = {codecs}\n{sets}[report]\nanchor = ['jpeg']\naverage = ['PSNR', 'MS']"
    )
    assert cli("evaluate", "s.toml", "--workers", 2)[0] == 0
    assert [(row["set"], row["codec"]) for row in reported("bd-rate")] == [("a", "half")] * 3 + [
        ("b", "half")
    ] * 3
    assert {path.suffix for path in Path("results/report").iterdir()} == {
        ".html",
        ".png",
        ".pdf",
        ".csv",
        ".json",
        ".md",
        ".tex",
    }
    Path("s.toml").write_text(f"codecs = {codecs}\n{sets.replace('fidelity', 'fidelty')}")
    assert "sets.a.fidelty" in cli("evaluate", "s.toml")[2]


def test_published_figures_stand_beside_ours(cli, photos):
    sweep = (
        "codecs = ['jpeg', 'webp']\n[sets.a]\nimages = 'photos'\nfidelity = ['psnr', 'ms-ssim']\n[report]\n"
        "anchor = ['jpeg']\npublished = [{ set = 'a', task = 'PSNR', codec = 'webp', figure = 'about -30%' }]"
    )
    Path("s.toml").write_text(sweep)
    (line,) = (line for line in cli("evaluate", "s.toml")[1].splitlines() if "about -30%" in line)
    assert "PSNR" in line and [row["published"] for row in reported("bd-rate")] == ["about -30%", ""]
    Path("s.toml").write_text(sweep.replace("'PSNR'", "'top-1'"))
    assert "fits no measured" in cli("evaluate", "s.toml")[2]


def test_outside_curves(cli, photos):
    cli(*JPEG_ALONE)
    cli("report", "results", "--anchor", "jpeg")
    lines = [
        f"Theirs;psnr;{row['bpp'] / 2};{row['score']}" for row in reported("points") if row["codec"] == "jpeg"
    ]
    Path("theirs.csv").write_text(
        "\n".join(["Codec;Task;BPP;Score", *lines, ";;;"]).replace(".", ","), "utf-8-sig"
    )
    assert cli("report", "results", "--anchor", "jpeg", "--curves", "theirs.csv")[0] == 0
    (row,) = reported("bd-rate")
    assert row["bd_rate"] == pytest.approx(-50) and row["low"] is None
    Path("theirs.csv").write_text("codec,task,bpp,score\na,psnr,0.1,n/a")
    assert "line 2" in cli("report", "results", "--anchor", "jpeg", "--curves", "theirs.csv")[2]


def test_results_of_the_first_release_give_the_same_table(cli):
    shutil.copytree(Path(__file__).parents[2] / "golden" / "results-1", "results")
    output = cli("report", "results", "--anchor", "jpeg")[1]
    assert "| -15.3%  | -19.0% to -13.5% |" in output and "27.7 to 37.5" in output


def test_names_stay_text(cli, photo):
    (folder := Path("<b>&$x^$")).mkdir()
    photo.resize((64, 64)).save(folder / "<i>.png")
    cli("evaluate", folder, "--codecs", "jpeg", "webp", "--classifier")
    assert "choose an --anchor" in cli("report", "results", "--anchor", "avif")[2]
    assert cli("report", "results", "--anchor", "jpeg")[0] == 0
    page = Path("results/report/index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;&amp;" in page and "<b>&" not in page and "<i>" not in page
    rows = [{"codec": "=1+1", "score": -2.5}]
    assert list(csv.reader(comma_separated(rows).splitlines()))[1] == ["'=1+1", "-2.5"]
    assert r"\textbackslash{}input\{a\_b\} 5\%" in latex([{"codec": r"\input{a_b} 5%"}])


@pytest.mark.slow
def test_the_demo(cli, monkeypatch):
    monkeypatch.setattr("clipcodec.evaluation.demo.PHOTOS", ("astronaut",))
    status, output, _ = cli("demo")
    assert status == 0 and str(Path("clipcodec-demo/report/index.html")) in output
    assert "within 10 points of the originals" in output.partition("index.html")[2]
    curves, task = read_curves("clipcodec-demo/results"), "resnet50.a1_in1k predictions kept (%)"
    assert curves.keys() >= {"uncompressed", "clipsim", "avif", "avif-ssim", "webp", "jpeg"}
    kept = [
        sum(point.values[task]) / 5 for name in ("clipsim", "uncompressed") for point in curves[name].points
    ]
    assert kept[0] < kept[-2] < kept[-1] == pytest.approx(100, abs=0.5)


def test_a_rivals_rate_is_its_payload_alone(cli, photos):
    cli(*JPEG_ALONE, "--qualities", 50)
    coded = load_codec("jpeg").round_trip(Image.open(photos / "0.png"), 50)
    assert (
        read_curves()["jpeg"].points[0].bpp[0] == 8 * coded.counted / (64 * 48) < 8 * coded.stored / (64 * 48)
    )
