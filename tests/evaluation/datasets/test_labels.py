"""Labels as tools export them: each variant scores as the clean set does, or is refused by name."""

import json
from pathlib import Path

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.training.crops import _read_with_boxes
from clipcodec.evaluation.datasets import open_dataset
from clipcodec.evaluation.datasets.class_names import VOC_CLASSES
from clipcodec.evaluation.datasets.questions import about_objects
from clipcodec.evaluation.judges.found_objects import Detections, encode_masks
from clipcodec.evaluation.judges.judge import as_batch
from clipcodec.evaluation.statistics.set_scores import score
from clipcodec.evaluation.sweep import plan
from clipcodec.evaluation.tasks.classification import Classification
from clipcodec.evaluation.tasks.detection import Detection
from clipcodec.evaluation.tasks.segmentation import Segmentation
from PIL import Image

# A white object in the top left of a black 40x30 photo.
INSIDE = np.zeros((30, 40), bool)
INSIDE[2:12, 4:24] = True
XML = (
    "<annotation><folder>图片</folder><size><width>40</width><height>30</height></size><object><name>person"
    "</name><bndbox><xmin>5</xmin><ymin>3</ymin><xmax>24</xmax><ymax>12</ymax></bndbox></object></annotation>"
)
OUTLINE = [4, 2, 24, 2, 24, 12, 4, 12]


class WhiteIsAPerson:
    """A detector that needs no weights."""

    name, version, classes, gives_masks = "judge", "1", ("person", "traffic light"), True

    def predict(self, images):
        mask = images[0, 0].numpy() > 128
        rows, columns = mask.nonzero()
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        return [Detections(np.array([box], float), np.ones(1), ["person"], encode_masks(mask[None]))]


class Segmenter:
    name, version, classes = "judge", "1", VOC_CLASSES


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, contents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, Image.Image):
        contents.save(name)
    else:
        Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)


def photo(name, orientation=1):
    turn = {1: 0, 3: 180, 6: 90}[orientation]
    (exif := Image.Exif())[0x0112] = orientation
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(INSIDE).convert("RGB").rotate(turn, expand=True).save(name, exif=exif)


def voc(listing="val.txt", name="a", suffix=".jpg", xml=XML, line=None, orientation=1):
    photo(f"set/JPEGImages/{name}{suffix}", orientation)
    write(f"set/Annotations/{name}.xml", xml)
    write(f"set/ImageSets/Main/{listing}", line or name)
    return open_dataset(Path("set"), ["detector"])


def coco(*objects, name="person", size=(40, 30), orientation=1):
    photo("set/a.jpg", orientation)
    usual = {"image_id": 0, "category_id": 1, "bbox": [4, 2, 20, 10], "segmentation": [OUTLINE]}
    contents = {
        "images": [{"id": 0, "file_name": "a.jpg", "width": size[0], "height": size[1]}],
        "categories": [{"id": 0, "name": "unused"}, {"id": 1, "name": name}, {"id": 2, "name": "forklift"}],
        "annotations": [usual | entry for entry in objects or [{}]],
    }
    write("labels.json", json.dumps(contents))
    return open_dataset(Path("set"), ["detector"], Path("labels.json"))


def whole(evidence):
    return [round(score([one], np.ones((1, 1)))[0], 1) for one in evidence.values()]


@pytest.fixture
def detect(runtime):
    def scores(dataset, **renames):
        task, (sample,) = Detection(WhiteIsAPerson(), dataset, runtime, renames), dataset.samples
        image = as_batch([dataset.image(sample)])
        return whole(task.judge(task.predict(sample, image)[0], task.target(sample, image))), task.notes

    return scores


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"listing": "default.txt"},
        {"suffix": ".png"},
        {"suffix": ".JPG"},
        {"name": "photo (1)"},
        {"name": "v1.2"},
        {"line": "a  1"},
        {"line": "A.jpg"},
        {"xml": f'<?xml version="1.0" encoding="gb2312"?>{XML}'.encode("gb2312")},
        {"xml": XML.encode("gbk")},
        {"xml": XML.encode("utf-16")},
        {"xml": XML.replace("<annotation>", '<annotation xmlns="urn:x">')},
        {"xml": XML.replace(">40<", ">0<").replace("person", " Person\n")},
        {"orientation": 6},
    ],
    ids=range(14),
)
def test_voc_variants_score_100(detect, variant):
    assert detect(voc(**variant)) == ([100], [])


def test_voc_with_several_unusual_lists_asks_which():
    voc(listing="person_day.txt")
    with pytest.raises(ClipcodecError, match="--labels"):
        voc(listing="night.txt")


def test_the_labels_size_tells_the_frame(detect):
    upright = coco(orientation=6)
    assert detect(upright)[0] == [100, 100] and "taken upright" in upright.notes[0]
    stored = coco({"bbox": [2, 16, 10, 20]}, size=(30, 40), orientation=6)
    assert detect(stored)[0][0] == 100 and "as stored" in stored.notes[0]
    assert "does not tell" in coco(orientation=3).notes[0] and not coco().notes
    with pytest.raises(ClipcodecError, match="labels were made for 80x60"):
        coco(size=(80, 60))


def test_training_takes_the_same_frame():
    voc(orientation=6)
    image, boxes = _read_with_boxes(Path("set/JPEGImages/a.jpg"))
    assert np.asarray(image.crop(tuple(boxes[0]))).mean() > 240


def test_unknown_classes_are_named_and_can_be_mapped(detect):
    dataset = coco({}, {"category_id": 2}, name="pedestrian")
    with pytest.raises(ClipcodecError, match=r"'forklift', 'pedestrian'.*--classes"):
        detect(dataset)
    with pytest.raises(ClipcodecError, match="'persn'"):
        detect(dataset, pedestrian="persn", forklift="")
    with pytest.raises(ClipcodecError, match="no class"):
        detect(dataset, **{"*": ""})
    assert detect(dataset, Pedestrian="person", forklift="")[0] == [100, 100]
    assert detect(dataset, pedestrian="person", **{"*": ""})[0] == [100, 100]
    assert detect(dataset, pedestrian="person", forklift="traffic_light")[0] == [50, 50]


def test_short_polygons_and_missing_masks(detect):
    assert detect(coco({"segmentation": [[3, 3, 3, 5], OUTLINE]})) == ([100, 100], [])
    scores, (note,) = detect(coco({}, {"bbox": [30, 20, 5, 5], "segmentation": []}))
    assert len(scores) == 1 and "no mask AP" in note and "a.jpg" in note


def test_boxes_as_strings_are_read_and_as_shares_are_refused(detect):
    assert detect(coco({"bbox": ["4", "2.0", 20, 10]}))[0][0] == 100
    with pytest.raises(ClipcodecError, match="in pixels"):
        coco({"bbox": [0.1, 0.1, 0.5, 0.3]})


@pytest.mark.parametrize(
    "name", ["valid/_annotations.coco.json", "annotations/instances_default.json", "data.yaml"]
)
def test_labels_that_are_not_used_are_mentioned(cli, name):
    photo("set/valid/a.jpg")
    write("set/README.txt", "")
    command = "evaluate", "set", "--classifier", "--codecs", "jpeg", "webp"
    assert not cli(*command)[2]
    write(f"set/{name}", "{}")
    assert not cli(*command, "--no-labels")[2]
    assert f"not used ({Path(name)})" in cli(*command)[2] and "not used" in cli("report", "results")[1]


def segment(mask, renames=None, **files):
    photo("set/JPEGImages/a.jpg")
    write("set/ImageSets/Segmentation/val.txt", "a")
    write("set/SegmentationClass/a.png", Image.fromarray(mask.astype(np.uint8)))
    for name, text in files.items():
        write(f"set/{name}.txt", text)
    dataset = open_dataset(Path("set"), ["segmenter"])
    task, predicted = Segmentation(Segmenter(), dataset, renames or {}), 15 * INSIDE
    predicted[-3:] = 9  # a chair, which the labels lack
    return whole(task.judge(task._indices[predicted], task.target(dataset.samples[0], None)))


@pytest.mark.parametrize(
    ("mask", "options"),
    [
        (15 * INSIDE, {}),
        (INSIDE[..., None] * [192, 128, 128], {}),
        (INSIDE, {"class_names": "_background_\nperson\n"}),
        (INSIDE, {"class_names": "_background_\nwalker\n", "renames": {"walker": "person"}}),
        (INSIDE[..., None] * [1, 2, 3], {"labelmap": "# label:colour\nperson:1,2,3::\nbackground:0,0,0::"}),
    ],
)
def test_class_maps_in_any_order_or_in_colour(mask, options):
    assert segment(mask, **options) == [round(50 * (1 + 880 / 1000), 1)]


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (30 * INSIDE, {}, "the index 30"),
        (255 * INSIDE, {}, "no class"),
        (INSIDE[..., None] * [1, 2, 3], {}, r"the colour \(1, 2, 3\)"),
        (INSIDE, {"class_names": "background\nwalker"}, "'walker'"),
    ],
)
def test_class_maps_that_cannot_be_scored(mask, options, message):
    with pytest.raises(ClipcodecError, match=message):
        segment(mask, **options)


def test_numbered_folders_are_imagenets_unless_they_count_up():
    for folder in ("v2/281", "v2/285", "own/0", "own/1", "years/2019", "years/2020"):
        photo(f"{folder}/a.jpg")
    assert [sample.target for sample in open_dataset(Path("v2")).samples] == [281, 285]
    assert open_dataset(Path("own")).labels == open_dataset(Path("years")).labels == "none"


def test_a_list_is_joined_by_path():
    for name in ("cats/0.jpg", "cups/0.jpg", "cups/my cup 2.jpg"):
        photo(f"set/{name}")
    write("list.txt", "val/cups/0.jpg 967\ncats\\0.JPEG 285\nmy cup 2.jpg 968")
    assert [sample.target for sample in open_dataset(Path("set"), [], Path("list.txt")).samples] == [
        285,
        967,
        968,
    ]
    for text, message in (("0.jpg 1", "could be"), ("cats/0.jpg 1\ncats/0.jpg 2", "two labels")):
        write("list.txt", text)
        with pytest.raises(ClipcodecError, match=message):
            open_dataset(Path("set"), [], Path("list.txt"))


def test_labels_of_another_kind_than_the_judges_are_mentioned(runtime, monkeypatch):
    monkeypatch.setattr(plan, "load_segmenter", lambda *_: Segmenter())
    (task,) = plan.SetPlan(images="set", segmenter=["any"], fidelity=[]).tasks(voc(), runtime)
    assert not task.labelled and "by agreement" in task.notes[0]


def test_an_object_needs_a_name(detect):
    with pytest.raises(ClipcodecError, match="no class name"):
        detect(voc(xml=XML.replace("person", "")))


COCO_FILE = {
    "images": [{"id": 0, "file_name": "a.jpg", "width": 40, "height": 30}],
    "categories": [{"id": 0, "name": "things"}, {"id": 1, "name": "person"}],
    "annotations": [{"image_id": 0, "category_id": 1, "bbox": [4, 2, 20, 10], "segmentation": []}],
}
BOX = f"1 0.35 {7 / 30} 0.5 {1 / 3}"
POLYGON = "1 " + " ".join(str(x / side) for x, side in zip(OUTLINE, (40, 30) * 4, strict=True))
NAMES = "names: [no, person]\n"


def coco_file(name):
    return json.dumps(COCO_FILE).replace("a.jpg", name)


@pytest.mark.parametrize(
    ("image", "files"),
    [
        ("valid/a.jpg", {"valid/_annotations.coco.json": coco_file("a.jpg")}),
        ("images/default/a.jpg", {"annotations/instances_default.json": coco_file("a.jpg")}),
        ("images/a.jpg", {"result.json": coco_file("images/a.jpg")}),
        ("images/a.jpg", {"result.json": coco_file("../../media/upload/1/a.jpg")}),
        ("valid/a.jpg", {"valid/a.xml": XML}),
        ("images/a.jpg", {"Annotations/a.xml": XML}),
        ("valid/images/a.jpg", {"data.yaml": f"{NAMES}val: ../valid/images", "valid/labels/a.txt": BOX}),
        ("images/a.jpg", {"classes.txt": "no\r\nperson\r\n", "labels/a.txt": f"\ufeff{BOX}\r\n\r\n"}),
        ("obj_train_data/a.jpg", {"obj.names": "no\nperson", "obj_train_data/a.txt": BOX}),
        (
            "images/val/a.jpg",
            {"data.yaml": "path: /gone\nval: images/val\nnames: {1: person}", "labels/val/a.txt": BOX},
        ),
        (
            "images/train/a.jpg",
            {
                "data.yaml": f"{NAMES}train: train.txt\nkpt_shape: [1, 3]",
                "train.txt": "data/images/train/a.jpg",
                "labels/train/a.txt": f"{BOX} 0.1 0.1 2",
            },
        ),
    ],
)
def test_exports_are_found_and_score_as_the_clean_set(detect, image, files):
    photo(f"set/{image}")
    for name, text in files.items():
        write(f"set/{name}", text)
    dataset = open_dataset(Path("set"), ["detector"])
    assert dataset.classes == ["person"] and detect(dataset)[0] == [100]


def yolo(line, orientation=1, description=f"{NAMES}val: images"):
    photo("set/images/a.jpg", orientation)
    write("set/labels/a.txt", line)
    write("set/data.yaml", description)
    return open_dataset(Path("set"), ["detector"])


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_yolos_polygons_are_masks_on_the_upright_photo(detect, orientation):
    assert detect(yolo(POLYGON, orientation))[0] == [100, 100]


@pytest.mark.parametrize(
    "line", ["1 14 7 20 10", "2 .1 .1 .1 .1", "1 .1 .1 .1 .1 .9", "1 nan .1 .1 .1", "1", "a"]
)
def test_a_wrong_yolo_line_is_named(line):
    with pytest.raises(ClipcodecError, match=r"a\.txt"):
        yolo(line)


@pytest.mark.parametrize("description", ["", "names: [a", "val: images", f"{NAMES}val: gone"])
def test_a_wrong_yolo_description_is_explained(description):
    with pytest.raises(ClipcodecError, match=r"needs `names`|missing"):
        yolo(BOX, description=description)


def test_objects_masks_are_a_class_map_of_what_the_segmenter_knows():
    dataset = coco({}, {"category_id": 2, "segmentation": [[4, 2, 9, 2, 9, 9]]})
    task = Segmentation(Segmenter(), dataset, {})
    assert np.array_equal(task.target(dataset.samples[0], None), 15 * INSIDE) and "forklift" in task.notes[0]


class FirstClass:
    name, version, classes = "judge", "1", ("Tabby cat", "dog")


@pytest.mark.parametrize(
    ("folders", "renames", "scores"),
    [
        (("val/tabby_cat", "val/dog"), {}, [0, 100]),
        (("cats", "pups"), {"cats": "tabby cat", "pups": "dog"}, [100, 0]),
        (("dog", "holiday"), {}, None),
    ],
)
def test_folders_are_classes_where_the_judge_knows_them(folders, renames, scores):
    for folder in folders:
        photo(f"set/{folder}/a.jpg")
    dataset = open_dataset(Path("set"), ["classifier"])
    task = Classification(FirstClass(), dataset, renames)
    if scores:
        assert [whole(task.judge(np.array([1, 0]), sample.target))[0] for sample in dataset.samples] == scores
    else:
        assert not task.labelled and "holiday" in task.notes[0]


def test_questions_are_made_from_objects():
    dataset = coco()
    dataset.classes = ["apple", "person"]
    assert [(text, answers[right]) for text, answers, right in about_objects(dataset)["a.jpg"]] == [
        ("Is there a person in the image?", "Yes"),
        ("Is there an apple in the image?", "No"),
    ]
