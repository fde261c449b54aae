"""That each benchmark runs. No time is asserted."""

import re
from functools import partial

import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.networks.config import NetworkConfig
from clipcodec.evaluation.speed.race import race
from clipcodec.evaluation.speed.subjects import SUBJECTS
from clipcodec.evaluation.speed.time_coding import Heat
from clipcodec.scripts import benchmark

SMALL_SETTINGS = {
    "race.REPEATS": 1,
    "time_coding.CELL": (64, 48),
    "time_coding.HEATS": [Heat((700, 48), 1, 1, ("mbt2018-mean",))],
    "time_effort.SIZES": [(32, 32)],
    "time_effort.EFFORT": 1,
    "time_folders.FILES": 3,
    "time_full_size.CONFIG": NetworkConfig(),
    "time_full_size.SIZE": (64, 64),
    "time_headlines.CELL": (64, 48),
    "time_headlines.SIZES": [((32, 32), 1), ((64, 48), 1)],
    "time_metric.IMAGES": 1,
    "time_training.CROPS": 1,
    "time_training.STEPS": 1,
    "time_sweep.IMAGES": 1,
    "time_sweep.REPORTED_IMAGES": 3,
    "time_sweep.CLASSIFIERS": ["resnet18.a1_in1k"],
}
ROWS = {
    "coding": "decode, avif",
    "effort": "effort 1",
    "folders": "compress_batch",
    "full-size": "plain full-size pass",
    "metric": "stock open_clip",
    "training": "clipcodec, clipsim",
    "sweep": "cached sweep",
    "report": "write_report",
}


def test_the_command_offers_every_subject():
    assert benchmark.SUBJECTS == list(SUBJECTS) == ["headlines", *ROWS, "keep"]


@pytest.mark.parametrize(("subject", "row"), ROWS.items())
@pytest.mark.slow
def test_each_subject_runs(cli, photo, monkeypatch, subject, row):
    for name, value in SMALL_SETTINGS.items():
        monkeypatch.setattr(f"clipcodec.evaluation.speed.{name}", value)
    photo.save("a.jpg")
    status, output, _ = cli("benchmark", ".", "--of", subject)
    assert status == 0 and re.search(rf"\| {row} .* m?s .*× .* MiB", output)


@pytest.mark.slow
def test_the_headlines_are_one_table(cli, photo, monkeypatch):
    for name, value in SMALL_SETTINGS.items():
        monkeypatch.setattr(f"clipcodec.evaluation.speed.{name}", value)
    photo.save("a.jpg")
    status, output, _ = cli("benchmark", ".")
    assert (
        status == 0 and len(re.findall(r"^\| \w.* \| [\d.,]+.* \| [\d.,]+.* \|$", output, re.MULTILINE)) >= 10
    )
    assert 100 < int(re.search(r"Base install.*?(\d+) MB", output)[1]) < 400


@pytest.mark.slow
def test_keeping_is_set_beside_avif(cli, photo, monkeypatch):
    monkeypatch.setattr(
        "clipcodec.evaluation.speed.time_keeping.TRIALS", [((64, 64), 1, *["resnet18.a1_in1k"] * 2)]
    )
    monkeypatch.setattr("clipcodec.codec.encoder.kept_files.EFFORT", 1)
    photo.save("a.jpg")
    output = cli("benchmark", ".", "--of", "keep")[1]
    assert re.findall(r"^\| (\w+) .* (\d+%)", output, re.MULTILINE) == [
        ("clipcodec", "100%"),
        ("AVIF", "100%"),
    ]


def test_each_peak_is_the_runners_own():
    runners = {
        "large function": partial(partial, bytes.ljust, b"", 300 * 2**20),
        "small function": partial(partial, int),
        "large command": ["-c", "b''.ljust(300 * 2**20)"],
        "small command": ["-c", "pass"],
    }
    peaks = [int(size) for size in re.findall(r"(\d+) MiB", race("", runners, repeats=1))]
    assert peaks == pytest.approx([300, 0, 300, 0], abs=50)


def test_a_command_that_fails_gets_no_time():
    with pytest.raises(ClipcodecError, match="the cause"):
        race("", {"failing": ["-c", "exit('the cause')"]})
