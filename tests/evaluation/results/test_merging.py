"""Runs that share a results folder keep each other's work."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clipcodec.checkpoints import find_model
from clipcodec.evaluation.report.series import read_sets

PSNR, MS_SSIM = "PSNR (dB)", "MS-SSIM (dB)"


def qualities():
    (measured,) = read_sets(Path("results"))
    return {
        (task, codec): series.qualities
        for task, codecs in measured.tasks.items()
        for codec, series in codecs.items()
        if codec != "uncompressed"
    }


def command(codec, judge, *levels):
    return [
        "evaluate",
        "photos",
        "--classifier",
        "--codecs",
        codec,
        "--fidelity",
        judge,
        "--qualities",
        *levels,
    ]


def test_other_judges_and_qualities_are_kept(cli, photos):
    cli(*command("jpeg", "psnr", 10, 50))
    cli(*command("jpeg", "ms-ssim", 50, 90))
    cli(*command("jpeg", "psnr", 30))
    assert qualities() == {(PSNR, "jpeg"): [10, 30, 50], (MS_SSIM, "jpeg"): [50, 90]}
    assert cli("report", "results", "--average", "PSNR", "MS-SSIM")[0] == 0


def test_another_model_under_the_same_name_keeps_the_earlier_curve(cli, photos):
    for name, judge in (("mse-1", "psnr"), ("clipsim-1", "ms-ssim")):
        shutil.copy(find_model(name), "mine.safetensors")
        errors = cli(*command("mine.safetensors", judge, 50))[2]
    (earlier,) = (codec for task, codec in qualities() if task == PSNR)
    assert f"'{earlier}'" in errors and qualities().keys() == {(PSNR, earlier), (MS_SSIM, "mine")}


@pytest.mark.slow
def test_two_runs_at_once(cli, photos):
    # Each waits between reading a curve and writing it, so that they would surely collide.
    script = (
        "import sys, time; from clipcodec.evaluation.results import merging\n"
        "from clipcodec.scripts.main import main\n"
        "write = merging.write_curve\n"
        "merging.write_curve = lambda *arguments: time.sleep(1.5) or write(*arguments)\n"
        "sys.exit(main())"
    )
    runs = [
        subprocess.Popen([sys.executable, "-c", script, *command("jpeg", judge, "50")])
        for judge in ("psnr", "ms-ssim")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert qualities().keys() == {(PSNR, "jpeg"), (MS_SSIM, "jpeg")}
