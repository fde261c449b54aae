"""The reference cases, through real judges. The other tests make files with the same faults."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from clipcodec.evaluation.results.curves import read_curve
from clipcodec.evaluation.statistics.set_scores import score
from clipcodec.evaluation.sweep import plan

DETR = "facebook/detr-resnet-50@192"
BOXES, MASKS = ("--detector", DETR), ("--detector", f"{DETR}+dinov2-voc")
LOADERS = {
    name: cache(getattr(plan, name)) for name in ("load_detector", "load_segmenter", "load_classifier")
}


@pytest.mark.parametrize(
    ("folder", "labels", "options", "scores"),
    [
        ("control/coco", None, BOXES, [76.7]),
        *((f"export-labels-ignored/{name}", None, BOXES, [76.7]) for name in ("cvat", "roboflow", "yolo")),
        ("class-names-unmatched", "labels.json", (*BOXES, "--classes", "pedestrian=person"), [76.7]),
        # This photo was made a JPEG on its side, so its pixels differ a little from the control's.
        ("exif-turned-labels/coco", "upright-size.json", BOXES, [73.3]),
        ("exif-turned-labels/voc", None, BOXES, [100]),
        *(
            (f"voc-variants/{name}", None, BOXES, [100])
            for name in ("cvat", "gb2312", "png", "space", "upper")
        ),
        ("coco-short-polygon", "short.json", MASKS, [76.7, 53.3]),
        *(
            (f"own-class-maps/{name}", None, ("--segmenter", "dinov2-voc"), [72.6])
            for name in ("voc-order", "own-order", "colours")
        ),
        ("imagenet-variants/v2", None, (), [50, 100]),
        ("imagenet-variants/list", "../list.txt", (), [50, 100]),
    ],
)
def test_each_variant_scores_as_its_control(cli, shared, monkeypatch, folder, labels, options, scores):
    for name, loader in LOADERS.items():
        monkeypatch.setattr(plan, name, loader)
    folder = shared / "cases" / folder
    named = ["--labels", folder / labels] if labels else []
    usual = "--codecs", "jpeg", "--qualities", 50, "--precision", "float32", "--fidelity"
    assert cli("evaluate", folder, *named, *options, *usual)[0] == 0
    evidence = read_curve(Path("results/uncompressed.curve.json")).points[0].values.values()
    assert [round(score(one, np.ones((1, len(one))))[0], 1) for one in evidence] == scores
