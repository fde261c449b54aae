"""Set-level scores, against pycocotools and cases worked by hand."""

import numpy as np
import pytest
from clipcodec.common.voc_annotations import LabelledBox
from clipcodec.evaluation.datasets.class_maps import IGNORED
from clipcodec.evaluation.judges.found_objects import Detections, encode_masks
from clipcodec.evaluation.statistics.set_scores import score
from clipcodec.evaluation.tasks.box_matching import CocoMatcher, as_coco_objects, match_voc
from clipcodec.evaluation.tasks.segmentation import iou_tally
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import mannwhitneyu

LABELS, SIDE = ["cat", "dog", "cow"], 64


def whole(evidence):
    return score(evidence, np.ones((1, len(evidence))))[0]


def detections(boxes, scores, labels):
    boxes, grid = np.reshape(boxes, (-1, 4)).astype(float), np.arange(SIDE)
    inside = [(grid >= boxes[:, axis, None]) & (grid < boxes[:, axis + 2, None]) for axis in (1, 0)]
    return Detections(
        boxes, np.array(scores), labels, encode_masks(inside[0][:, :, None] & inside[1][:, None])
    )


def random_scenes(seed, count=12):
    """Objects, some of them crowds, and detections near them. Some images have none."""
    random, scenes = np.random.default_rng(seed), []
    for objects in random.integers(5, size=count):
        corners = random.uniform(0, 30, (objects, 2))
        boxes = np.hstack([corners, corners + random.uniform(10, 30, (objects, 2))])
        labels = random.choice(LABELS, objects).tolist()
        truth = [
            entry | {"iscrowd": int(random.random() < 0.2)}
            for entry in as_coco_objects(detections(boxes, [1] * objects, labels))
        ]
        near = np.vstack([boxes, boxes, [[5, 5, 30, 30]]]) + random.normal(0, 1.5, (2 * objects + 1, 4))
        scenes.append((truth, detections(near, random.random(len(near)), [*labels, *labels, "cow"])))
    return scenes


def coco_evidence(scenes, kind):
    return [{"coco-ap": CocoMatcher((SIDE, SIDE), truth).match(found, kind)} for truth, found in scenes]


def official_ap(scenes, kind):
    def index(per_image):
        entries = [(image, entry) for image, some in enumerate(per_image) for entry in some]
        coco = COCO()
        coco.dataset = {
            "images": [{"id": image, "height": SIDE, "width": SIDE} for image in range(len(scenes))],
            "categories": [{"id": number} for number in range(len(LABELS))],
            "annotations": [
                entry
                | {"id": number, "image_id": image, "category_id": LABELS.index(entry["label"]), "area": 9}
                for number, (image, entry) in enumerate(entries, 1)
            ],
        }
        coco.createIndex()
        return coco

    evaluation = COCOeval(
        index(truth for truth, _ in scenes), index(as_coco_objects(found) for _, found in scenes), kind
    )
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    return 100 * evaluation.stats[0]


@pytest.mark.parametrize("kind", ["bbox", "segm"])
@pytest.mark.parametrize("seed", range(3))
def test_coco_ap_is_that_of_pycocotools_on_the_set_and_on_a_draw(seed, kind):
    scenes = random_scenes(seed)
    counts = np.random.default_rng(seed).integers(3, size=len(scenes))
    drawn = [scene for scene, count in zip(scenes, counts, strict=True) for _ in range(count)]
    ours = score(coco_evidence(scenes, kind), np.stack([np.ones(len(scenes)), counts]))
    assert ours == pytest.approx([official_ap(scenes, kind), official_ap(drawn, kind)])


@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_the_truth_scores_100_and_nothing_scores_0(kind):
    found = [found for _, found in random_scenes(0)]
    assert whole(coco_evidence([(as_coco_objects(one), one) for one in found], kind)) == pytest.approx(100)
    assert whole(coco_evidence([(as_coco_objects(one), detections([], [], [])) for one in found], kind)) == 0


@pytest.mark.parametrize(
    ("rule", "expected"), [("voc2007-ap", (6 + 5 * 2 / 3) / 11), ("voc2012-ap", (1 + 2 / 3) / 2)]
)
def test_voc_ap(rule, expected):
    a, b, hard = (0, 0, 10, 10), (20, 20, 30, 30), (40, 40, 50, 50)
    objects = [LabelledBox("sofa", a, False), LabelledBox("sofa", b, False), LabelledBox("sofa", hard, True)]

    def ap(*boxes):
        found = detections(boxes, 1 - np.arange(len(boxes)) / 10, ["couch"] * len(boxes))
        return whole([{rule: match_voc(found, objects)}, {rule: match_voc(detections([], [], []), [])}])

    # A hit, one on the difficult object, a duplicate, and a hit.
    assert ap(a, hard, a, b) == pytest.approx(100 * expected)
    assert (ap(a, b), ap()) == pytest.approx((100, 0))


def test_miou_pools_pixels_over_images_and_skips_the_void():
    targets = np.array([[0, 0, 1, IGNORED], [1, 1, 1, 1]])
    predictions = np.array([[0, 1, 1, 1], [1, 1, 1, 0]])
    assert whole(list(map(iou_tally, predictions, targets))) == pytest.approx(100 * (1 / 3 + 4 / 6) / 2)
    assert whole(list(map(iou_tally, targets.clip(0), targets))) == 100


@pytest.mark.parametrize(("height", "expected"), [(4.9, 0), (5, 100)])
def test_a_voc_hit_needs_half_the_union(height, expected):
    found = detections([(0, 0, 10, height)], [1], ["cat"])
    assert whole([{"voc2012-ap": match_voc(found, [LabelledBox("cat", (0, 0, 10, 10), False)])}]) == expected


def test_auc_is_mann_and_whitneys_on_each_draw():
    random = np.random.default_rng(0)
    questions = np.stack([random.integers(5, size=(6, 4)), np.tile([0, 1], (6, 2))], axis=-1)
    weights = random.integers(1, 4, (3, 6))
    for found, copies in zip(
        score([{"auc": one.tolist()} for one in questions], weights), weights, strict=True
    ):
        scores, truths = np.concatenate(questions.repeat(copies, 0)).T
        pairs = (truths == 1).sum() * (truths == 0).sum()
        assert found == pytest.approx(
            100 * mannwhitneyu(scores[truths == 1], scores[truths == 0]).statistic / pairs
        )
