"""Matching one image's detections to its objects, by VOC's rule or through pycocotools.

Both give the tally that `scores` turns into AP.
"""

import io
import threading
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import Any, Literal

import numpy as np
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision.ops import box_iou

from ...common.voc_annotations import LabelledBox
from ..datasets.class_names import class_name
from ..judges.found_objects import Detections

Tally = dict[str, tuple[int, list[tuple[float, int, int]]]]
VOC_OVERLAP = 0.5
# pycocotools prints, and all threads share the standard output that silences it.
_ONE_AT_A_TIME = threading.Lock()


def match_voc(found: Detections, objects: Sequence[LabelledBox]) -> Tally:
    """Tallies one image's detections by VOC's rule.

    A detection goes to the object that it overlaps most: a hit once, and ignored if that is difficult.
    """
    labels = np.array([class_name(entry.label) for entry in objects], str)
    boxes = torch.tensor([entry.box for entry in objects]).view(-1, 4)
    overlaps = box_iou(torch.as_tensor(found.boxes), boxes).nan_to_num().numpy()
    easy = np.array([not entry.difficult for entry in objects], bool)
    tally: Tally = {name: (int(easy[labels == name].sum()), []) for name in [*labels.tolist(), *found.labels]}
    taken = set()
    for index in np.argsort(-found.scores, kind="stable").tolist():
        candidates = np.where(labels == found.labels[index], overlaps[index], 0)
        hit = ignored = False
        if candidates.max(initial=0) >= VOC_OVERLAP:
            best = candidates.argmax()
            hit, ignored = best not in taken, not easy[best]
            taken.add(best)
        tally[str(found.labels[index])][1].append((float(found.scores[index]), int(hit), int(ignored)))
    return tally


def as_coco_objects(found: Detections) -> list[dict[str, Any]]:
    """Returns detections in the form of COCO's annotations, with a `label` in place of ids."""
    boxes = np.hstack([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]]).tolist()
    masks = found.masks or [None] * len(boxes)
    return [
        {"label": label, "bbox": box, "iscrowd": 0, "segmentation": mask, "score": score}
        for label, box, mask, score in zip(found.labels, boxes, masks, found.scores.tolist(), strict=True)
    ]


class CocoMatcher:
    """One image's objects, ready to be matched by pycocotools. `size` is its height and width."""

    def __init__(self, size: Sequence[int], objects: Iterable[dict[str, Any]]) -> None:
        self._size = size
        objects = [entry | {"label": class_name(entry["label"])} for entry in objects]
        self._labels = sorted({entry["label"] for entry in objects})
        self._truth = self._index(objects)

    def _index(self, objects: Iterable[dict[str, Any]]) -> COCO:
        # Ids start at 1, because pycocotools takes a match with id 0 for none.
        annotations = [
            entry
            | {"id": number, "image_id": 1, "category_id": self._labels.index(entry["label"]), "area": 1}
            for number, entry in enumerate(objects, 1)
        ]
        index: Any = COCO()
        index.dataset = {
            "images": [{"id": 1, "height": self._size[0], "width": self._size[1]}],
            "categories": [],
            "annotations": annotations,
        }
        with _ONE_AT_A_TIME, redirect_stdout(io.StringIO()):
            index.createIndex()
        return index

    def match(self, found: Detections, kind: Literal["bbox", "segm"]) -> Tally:
        """Tallies the detections' boxes or masks at each of COCO's ten thresholds."""
        detections, tally = as_coco_objects(found), {}
        for entry in detections:
            if entry["label"] not in self._labels:
                tally.setdefault(entry["label"], (0, []))[1].append((entry["score"], 0, 0))
        if not self._labels:
            return tally
        evaluation: Any = COCOeval(
            self._truth, self._index(entry for entry in detections if entry["label"] in self._labels), kind
        )
        evaluation.params.catIds = list(range(len(self._labels)))
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        with _ONE_AT_A_TIME, redirect_stdout(io.StringIO()):
            evaluation.evaluate()
        bits = 1 << np.arange(len(evaluation.params.iouThrs))
        for label, result in zip(self._labels, evaluation.evalImgs, strict=True):
            matched, ignored = ((bits @ (result[key] > 0)).tolist() for key in ("dtMatches", "dtIgnore"))
            tally[label] = (
                int((result["gtIgnore"] == 0).sum()),
                list(zip(result["dtScores"], matched, ignored, strict=True)),
            )
        return tally
