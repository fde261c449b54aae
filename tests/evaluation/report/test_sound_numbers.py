"""A report's figure is right, or there is none."""

import json
from pathlib import Path

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.common.text_files import read_table
from clipcodec.evaluation.report.options import ReportOptions
from clipcodec.evaluation.report.series import read_sets
from clipcodec.evaluation.report.writing import write_report
from clipcodec.evaluation.results.curves import Curve, Point, Setting, write_curve
from PIL import Image


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measured(codec, rates, tasks, version=None, trained_through=()):
    """Writes a curve of one image. `tasks` has each task's scores."""
    setting = Setting(dataset="set", protocol="", images=1, digest="", tasks=dict.fromkeys(tasks, "1"))
    points = [
        Point(quality=index, bpp=[rate], values={task: [scores[index]] for task, scores in tasks.items()})
        for index, rate in enumerate(rates)
    ]
    facts = {"codec_version": version or codec, "trained_through": list(trained_through)}
    write_curve(Curve(setting=setting, codec=codec, ids=["a"], points=points, **facts), Path("results"))


def reported(kind, **options):
    write_report(Path("results"), options=ReportOptions(**options))
    return json.loads(Path("results/report/report.json").read_text())[kind]


def test_the_default_anchor_is_the_stronger_tune_on_each_task():
    measured("avif", [1, 4], {"a": [10, 30], "b": [0, 20]})
    measured("avif-ssim", [1, 4], {"a": [0, 20], "b": [10, 30]})
    measured("ours", [0.5, 2], {"a": [10, 30], "b": [10, 30]})
    ours = [row for row in reported("bd-rate") if row["codec"] == "ours"]
    assert [(row["anchor"], round(row["bd_rate"])) for row in ours] == [("avif", -50), ("avif-ssim", -50)]
    assert ours[0]["interpolation"] == "PCHIP" and "PCHIP" in Path("results/report/bd-rate.md").read_text()


def test_a_report_needs_no_avif():
    measured("ours", [0.5, 2], {"a": [10, 30]})
    assert reported("bd-rate") == []
    measured("jpeg", [1, 4], {"a": [10, 30]})
    assert [row["anchor"] for row in reported("bd-rate")] == ["jpeg"]


def test_one_codec_at_other_qualities_is_zero():
    measured("jpeg", [1, 3, 9], {"a": [10, 60, 65]}, version="same")
    measured("again", [2, 4], {"a": [55, 61]}, version="same")
    assert [(row["bd_rate"], row["bd_score"]) for row in reported("bd-rate")] == [(0, 0)]


def test_no_quality_is_advised_on_a_score_of_nothing():
    measured("uncompressed", [24], {"a": [0]})
    measured("jpeg", [1, 4], {"a": [0, 0]})
    (row,) = reported("tolerance")
    assert row["quality"] is None and "check the labels" in row["reason"]


def test_a_nan_in_stored_results_costs_only_its_task():
    measured("jpeg", [1, 4], {"a": [10, 30], "b": [1, 2]})
    measured("ours", [1, 4], {"a": [10, 30], "b": [float("nan"), 2]})
    assert [row["bd_rate"] for row in reported("bd-rate")] == [0, None]


def test_an_average_takes_whole_names_and_never_guesses():
    tasks = {"resnet50d top-1": [0, 1], "resnet50 top-1": [10, 20], "resnet50 top-5": [0, 1], "vit": [30, 40]}
    measured("jpeg", [1, 4], tasks)
    with pytest.raises(ClipcodecError, match="fits both"):
        reported("points", average=["resnet50", "vit"])
    with pytest.raises(ClipcodecError, match="no set has"):
        reported("points", average=["resnet5", "vit"])
    assert [row["score"] for row in reported("points", average=["resnet50 top-1", "vit"])[:2]] == [20, 30]


def test_tasks_never_share_a_plot():
    measured("jpeg", [1, 4], {"C++": [1, 2], "C#": [5, 9]})
    reported("points")
    assert len({path.read_bytes() for path in Path("results/report").glob("*.png")}) == 2


def test_held_out_goes_by_whole_names():
    names = ["CLIP ViT-B-16 top-1", "resnet18.a1_in1k top-1", "eclipse:run", "seresnet18.a1_in1k top-1"]
    measured("ours", [1], {name: [1] for name in names}, trained_through=["clip", "resnet18.a1_in1k"])
    (one,) = read_sets(Path("results"))
    assert [one.tasks[name]["ours"].held_out for name in names] == [False, False, True, True]


def test_a_strangers_page_is_not_replaced():
    measured("jpeg", [1, 4], {"a": [1, 2]})
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    with pytest.raises(ClipcodecError, match="no part of a report"):
        write_report(Path("results"), Path("site"))
    assert [path.read_text() for path in Path("site").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("table", "number"),
    [
        ("a,b\n1.200,3", 1.2),
        ("a;b\n1,200;0,125", 1.2),
        ("a;b\n1,25;3", 1.25),
        ('a,b\n"1,200",0.5', None),
        ("a;b\n1,200;3", None),
        ("a;b\n1.200;0,5", None),
    ],
)
def test_thousands_are_never_read_as_decimals(table, number):
    Path("table.csv").write_text(table)
    (row,) = read_table(Path("table.csv"), ["a"])
    if number:
        assert row.number("a") == number
    else:
        with pytest.raises(ClipcodecError, match=r"line 2.*thousands"):
            row.number("a")


def test_storage_saved_is_what_compressing_saves_on_the_disk(cli, photo):
    Path("photos").mkdir()
    noise = np.random.default_rng(0).integers(256, size=(128, 128), dtype=np.uint8)
    (translucent := photo.resize((128, 128))).save("photos/plain.png")
    translucent.putalpha(Image.fromarray(noise))
    translucent.save("photos/translucent.png")
    Image.fromarray(noise // 8).save("photos/mask.png")
    Path("constant.py").write_text("def answer(image):\n    return 1")
    cli("evaluate", "photos", "--codecs", "clipsim", "--qualities", 50, "--callable", "constant:answer")
    cli("compress", "photos", "-o", "small", "--quality", 50)
    before, after = (
        sum(-(-path.stat().st_size // 4096) for path in Path(folder).glob("[!.]*"))
        for folder in ("photos", "small")
    )
    assert reported("tolerance")[0]["saved"] == pytest.approx(100 * (1 - after / before))


def test_an_outside_curve_is_one_however_its_names_are_typed():
    measured("jpeg", [1, 4], {"PSNR (dB)": [10, 30]})
    Path("theirs.csv").write_text("codec,task,bpp,score\nTheirs,psnr,0.5,10\ntheirs,PSNR (dB),2,30")
    (row,) = reported("bd-rate", curves=["theirs.csv"])
    assert (row["codec"], row["lowest_score"], row["highest_score"]) == ("Theirs", 10, 30)
    for text, message in (("", "no rows"), (",psnr,1,2", "nothing under codec")):
        Path("theirs.csv").write_text(f"codec,task,bpp,score\n{text}")
        with pytest.raises(ClipcodecError, match=message):
            reported("bd-rate", curves=["theirs.csv"])


@pytest.mark.parametrize(("tolerance", "quality"), [(0.5, None), (1, 3), (4.9, 3), (5, 1), (30, 0)])
def test_the_advised_quality_has_no_higher_one_below_the_tolerance(tolerance, quality):
    measured("uncompressed", [24], {"a": [80]})
    measured("jpeg", [1, 2, 3, 4], {"a": [50, 78, 75, 79]})
    assert reported("tolerance", tolerance=tolerance)[0]["quality"] == quality


def test_a_score_that_is_never_defined_still_gets_its_page():
    for codec in ("avif", "uncompressed"):
        measured(codec, [1, 4], {"a (%)": [{"ratio": [0, 0]}] * 2})
    assert {row["score"] for row in reported("points")} == {None}
