import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from clipcodec.evaluation.judges.found_objects import Detections, encode_masks
from clipcodec.evaluation.report.advice import advise
from clipcodec.evaluation.report.series import read_sets
from clipcodec.evaluation.results.curves import (
    Curve,
    Point,
    Setting,
    decides_advice,
    read_curves,
    write_curve,
)
from clipcodec.evaluation.tasks.classification import Classification
from PIL import Image
from pycocotools import mask as run_lengths

TASK = "judge outputs kept (%)"
JUDGE = """
import numpy
shown = set()
def look(image):
    shown.add(image.size)
    return numpy.array(image.resize((24, 24)), float) - 128
look.version = 1
"""


def advice_on(folder, ours, avif):
    """Each curve has (bytes an image, answers kept of 100) at qualities 0, 1 and so on."""
    sizes = {"source_bytes": 10**7, "disk_bytes": 10**7}
    setting = Setting(
        dataset="",
        protocol="",
        images=100,
        digest="",
        tasks={TASK: "1"},
        latest=[TASK],
        folder="my photos",
        **sizes,
    )
    for codec, pairs, more in (
        ("uncompressed", [(10**6, 100)], {"codec_version": ""}),
        ("clipsim", ours, {"codec_version": "ours", "options": [], "short_side": 320}),
        ("avif", avif, {"codec_version": "Pillow 13, avif 1"}),
    ):
        points = [
            Point(
                quality=quality,
                bpp=[size] * 100,
                values={TASK: [100] * kept + [0] * (100 - kept)},
                stored_bytes=100 * size,
                disk_bytes=100 * size,
            )
            for quality, (size, kept) in enumerate(pairs)
        ]
        write_curve(Curve(setting=setting, codec=codec, ids=[], points=points, **more), folder)
    return str(advise(read_sets(folder)[0], 5))


def test_a_lucky_low_quality_is_not_advised(tmp_path):
    assert advice_on(tmp_path, [(500, 96), (900, 90), (2000, 97)], [(8000, 95)]).splitlines() == [
        "To stay within 5 points of the originals, use a short side of 320 and quality 2: 2.0 kB an image.",
        "Your files take 100 kB each. On disk this is 98% less.",
        "AVIF at its own best, full size and quality 0, takes 8.0 kB, so this is 75% less.",
        "judge gives the same answer on 97 of 100 (95% interval: 92% to 99%).",
        "  clipcodec compress 'my photos' -o 'my photos-small' --short-side 320 --quality 2",
    ]


@pytest.mark.parametrize(
    ("ours", "avif", "words"),
    [
        ((2000, 97), (1000, 97), "AVIF is the better choice"),
        ((2000, 90), (3000, 97), "Use AVIF"),
        ((2000, 90), (3000, 90), "No measured setting of clipcodec"),
        ((2000, 97), (3000, 90), "No measured setting of AVIF"),
        ((200_000, 97), (300_000, 97), "Keep your files"),
    ],
)
def test_bad_news_is_told(tmp_path, ours, avif, words):
    assert words in advice_on(tmp_path, [ours], [avif])


def test_the_search_brackets_the_tolerance_and_its_command_gives_those_files(cli, photo, monkeypatch):
    monkeypatch.setattr("clipcodec.evaluation.sweep.plan.LARGE_PHOTO", 10_000)
    sys.modules.pop("small_judge", None)
    Path("small_judge.py").write_text(JUDGE)
    Path("photos").mkdir()
    for index in range(2):
        photo.crop((0, 100 * index, 512, 100 * index + 384)).save(f"photos/{index}.jpg")
    status, output, _ = cli("evaluate", "photos", "--callable", "small_judge:look", "--tolerance", 0.05)
    command = shlex.split(output.splitlines()[-1])
    assert status == 0 and cli(*command[1:])[0] == 0
    side, quality = int(command[-3]), int(command[-1])
    assert (round(side * 4 / 3), side) in sys.modules["small_judge"].shown
    (curve,) = (one for one in read_curves(Path("results")) if one.options == [] and one.short_side == side)
    place = [point.quality for point in curve.points].index(quality)
    below, chosen = (np.mean(*point.values.values()) for point in curve.points[place - 1 : place + 1])
    assert below < 99.95 <= chosen
    written = sum(path.stat().st_size for path in Path("photos-small").glob("*.clc"))
    assert written == pytest.approx(curve.points[place].stored_bytes, rel=0.02)
    cli("report", "results", "--tolerance", 0.05)
    page = Path("results/report/index.html").read_text(encoding="utf-8")
    assert page.index("clipcodec compress photos") < page.index("<h2")


def test_detections_on_a_small_picture_are_moved_into_the_originals_frame():
    mask = np.asarray(Image.new("1", (4, 2), 1).crop((0, 0, 8, 4)))
    found = Detections(np.array([[0, 0, 4, 2]]), np.ones(1), ["a"], encode_masks(mask[None])).resized(
        (8, 4), (24, 8)
    )
    assert found.boxes.tolist() == [[0, 0, 12, 4]] == [run_lengths.toBbox(found.masks[0]).tolist()]


def test_only_a_classifiers_sure_answers_must_stay():
    judge = SimpleNamespace(name="judge", version="1")
    task = Classification(judge, SimpleNamespace(labels="none"), {})
    changed = torch.tensor([0.1, 0.8, 0.1])
    for original, counted in (([0.4, 0.3, 0.3], [0, 0]), ([0.8, 0.1, 0.1], [0, 1])):
        evidence = task.judge(changed, torch.tensor(original))
        assert [value for name, value in evidence.items() if decides_advice(name)] == [{"ratio": counted}]
