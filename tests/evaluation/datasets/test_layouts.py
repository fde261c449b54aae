import json

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.evaluation.datasets import open_dataset
from clipcodec.evaluation.judges.found_objects import Detections
from clipcodec.evaluation.statistics.set_scores import score
from clipcodec.evaluation.tasks.box_matching import CocoMatcher
from PIL import Image
from scipy.io import savemat

ESPRESSO, GOLDFISH = "n07920052", "n01443537"


def picture(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (40, 30), "red").save(path, "jpeg", **options)


def test_classes_come_from_wnids(tmp_path):
    for wnid in (ESPRESSO, GOLDFISH):
        picture(tmp_path / "val" / wnid / "a.JPEG")
    dataset = open_dataset(tmp_path)
    assert [(sample.target, dataset.image(sample).size) for sample in dataset.samples] == [
        (1, (224, 224)),
        (967, (224, 224)),
    ]
    (tmp_path / "val" / GOLDFISH).rename(tmp_path / "val/n00000000")
    with pytest.raises(ClipcodecError, match="n00000000"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "listing",
    [
        "b.JPEG 1\n\nval\\A.jpeg\t967\n",
        f"ImageId,PredictionString\na,{ESPRESSO} 1 2 3 4\nb,{GOLDFISH} 1 2 3 4",
        f"{ESPRESSO}\n{GOLDFISH}\n",
        "2\n1\n",
    ],
)
def test_a_flat_folder_takes_each_usual_label_list(tmp_path, listing, encoding):
    for name in "ab":
        picture(tmp_path / f"val/{name}.JPEG")
    synsets = np.array([(1, GOLDFISH), (2, ESPRESSO)], [("ILSVRC2012_ID", object), ("WNID", object)])
    savemat(tmp_path / "meta.mat", {"synsets": synsets})
    (labels := tmp_path / "labels.txt").write_text(listing, encoding, newline="\r\n")
    assert [sample.target for sample in open_dataset(tmp_path / "val", labels=labels).samples] == [967, 1]


@pytest.mark.parametrize(
    ("listing", "named"), [("a 1", r"b\.JPEG"), ("a 1\nb 2\nlost 3", "lost"), ("a 1\nb 1000", r"b\.JPEG")]
)
def test_a_missing_image_or_label_is_named(tmp_path, listing, named):
    for name in "ab":
        picture(tmp_path / f"{name}.JPEG")
    (tmp_path / "labels.txt").write_text(listing)
    with pytest.raises(ClipcodecError, match=named):
        open_dataset(tmp_path, labels=tmp_path / "labels.txt")


def test_coco_with_id_zero_no_info_an_empty_image_and_a_turned_one(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in "ab":
        picture(tmp_path / f"val2017/{name}.jpg", exif=exif)
    contents = {
        "images": [
            {"id": number, "file_name": f"{name}.jpg", "width": 40, "height": 30}
            for number, name in enumerate("ab")
        ],
        "categories": [{"id": 0, "name": "cat"}],
        "annotations": [{"id": 0, "image_id": 0, "category_id": 0, "bbox": [1, 2, 10, 10]}],
    }
    (tmp_path / "annotations").mkdir()
    (tmp_path / "annotations/instances_val2017.json").write_text(json.dumps(contents))
    dataset = open_dataset(tmp_path, ["detector"])
    assert dataset.image(dataset.samples[0]).size == (40, 30)
    found = [
        Detections(np.array([[1, 2, 11, 12]]), np.array([confidence]), ["cat"]) for confidence in (0.9, 0.1)
    ]
    evidence = [
        {"coco-ap": CocoMatcher(**sample.target).match(one, "bbox")}
        for sample, one in zip(dataset.samples, found, strict=True)
    ]
    assert score(evidence, np.ones((1, 2))) == pytest.approx(100)
    (tmp_path / "val2017/b.jpg").unlink()
    with pytest.raises(ClipcodecError, match=r"b\.jpg is listed"):
        open_dataset(tmp_path, ["detector"])


def test_voc_names_what_is_missing(tmp_path):
    picture((year := tmp_path / "VOCdevkit/VOC2012") / "JPEGImages/a.jpg")
    for kind in ("Main", "Segmentation"):
        (year / "ImageSets" / kind).mkdir(parents=True)
        (year / "ImageSets" / kind / "val.txt").write_text("a\n")
    for judge, named in (("detector", r"a\.xml"), ("segmenter", r"a\.png")):
        with pytest.raises(ClipcodecError, match=named):
            open_dataset(tmp_path, [judge])
    (year / "Annotations").mkdir()
    (year / "Annotations/a.xml").write_text("<annotation/>")
    assert not open_dataset(tmp_path, ["detector"]).eleven_point


@pytest.mark.parametrize("text", ["", "[1]", "{", '{"images": []}', '{"label": "maybe"}'])
def test_other_json_is_refused(tmp_path, text):
    (tmp_path / "labels.json").write_text(text)
    with pytest.raises(ClipcodecError, match="not in the form"):
        open_dataset(tmp_path, labels=tmp_path / "labels.json")


@pytest.mark.parametrize(
    ("folder", "judge", "labels", "count"),
    [
        ("coco", "detector", "coco-objects", 206),
        ("voc", "detector", "voc-boxes", 200),
        ("voc", "segmenter", "class-maps", 100),
        ("pope", "vlm", "questions", 57),
    ],
)
def test_the_official_layouts(shared, folder, judge, labels, count):
    dataset = open_dataset(shared / "data" / folder, [judge])
    assert (dataset.labels, len(dataset.samples)) == (labels, count)


def test_classes_agree_with_the_official_list(shared):
    root = shared / "data/imagenet"
    assert open_dataset(root).samples == open_dataset(root / "val", labels=root / "val.txt").samples


def test_imagenet_codes_the_centre_of_a_short_side_of_256(tmp_path):
    (tmp_path / ESPRESSO).mkdir()
    framed = Image.new("RGB", (1024, 512), "white")
    framed.paste("black", (288, 32, 736, 480))
    framed.save(tmp_path / ESPRESSO / "a.png")
    dataset = open_dataset(tmp_path)
    coded = np.asarray(dataset.image(dataset.samples[0]))
    assert coded[2:-2, 2:-2].max() == 0 < coded[0].min()
