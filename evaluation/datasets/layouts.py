"""Recognising a dataset as it was downloaded."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ...common.errors import ClipcodecError, some_of
from ...common.text_files import read_lines, read_text
from ...common.walking import files_under
from .coco import coco
from .dataset import Dataset, image_folder
from .imagenet import has_class_folders, imagenet
from .questions import multiple_choice, pope
from .voc import find_voc, loose_voc_boxes, voc_boxes, voc_class_maps
from .yolo import find_yolo, yolo

LABEL_SUFFIXES = (".csv", ".json", ".jsonl", ".txt", ".xml", ".yaml", ".yml")
# Where COCO, CVAT, Roboflow and Label Studio put COCO's labels. Those for validation come first.
COCO_FILES = (
    "annotations/instances_[Vv]al*.json",
    "valid/_annotations.coco.json",
    "test/_annotations.coco.json",
    "annotations/instances_*.json",
    "_annotations.coco.json",
    "train/_annotations.coco.json",
    "result.json",
)


def open_dataset(folder: Path, judges: Collection[str] = (), labels: Path | None = None) -> Dataset:
    """Finds the labels that suit the kinds of judge, unless they are given. Without any, a plain folder."""
    if not folder.is_dir():
        raise ClipcodecError(f"{folder}: no such folder")
    voc = find_voc(folder) if "detector" in judges or "segmenter" in judges else None
    if voc and "detector" in judges:
        return voc_boxes(voc, labels)
    if voc:
        return voc_class_maps(voc, labels)
    if labels and labels.suffix.lower() in (".json", ".jsonl"):
        return _from_json(folder, [labels])
    if labels and labels.suffix.lower() in (".yaml", ".yml"):
        return yolo(labels)
    if labels:
        return imagenet(folder, labels)
    if "vlm" in judges and (files := sorted([*folder.glob("*pope*.json"), *folder.glob("SEED-Bench.json")])):
        return _from_json(folder, files)
    if {"detector", "segmenter", "vlm"} & set(judges) and (
        objects := _with_objects(folder, "detector" in judges)
    ):
        return objects
    for root in (folder / "val", folder):
        if has_class_folders(root):
            return imagenet(root)
    dataset = image_folder(folder)
    if "ocr" in judges and (transcribed := _with_texts(dataset)):
        return transcribed
    if found := _label_files(folder):
        dataset.notes.append(
            f"what may be labels was found and not used ({some_of(found)}), so scores are of agreement "
            "with the judge's output on the originals. --labels names a file in COCO's or YOLO's form"
        )
    return _in_own_folders(dataset) if {"classifier", "callable"} & set(judges) else dataset


def _with_objects(folder: Path, boxes_will_do: bool) -> Dataset | None:
    for pattern in COCO_FILES:
        if files := sorted(folder.glob(pattern)):
            dataset = _from_json(folder, files[-1:])
            if others := {file for pattern in COCO_FILES for file in folder.glob(pattern)} - {files[-1]}:
                dataset.notes.append(
                    f"the labels are {files[-1]}: --labels names another, such as {min(others)}"
                )
            return dataset
    if description := find_yolo(folder):
        return yolo(description)
    splits = [folder / name for name in ("valid", "val", "test") if (folder / name).is_dir()]
    return loose_voc_boxes([*splits, folder][0]) if boxes_will_do else None


def _with_texts(dataset: Dataset) -> Dataset | None:
    """Each image's text lies beside it, in `NAME.gt.txt` as Tesseract has it, or in `NAME.txt`."""
    samples = []
    for sample in dataset.samples:
        files = [
            file for suffix in (".gt.txt", ".txt") if (file := sample.path.with_suffix(suffix)).is_file()
        ]
        samples.append(sample._replace(target=read_text(files[0]) if files else None))
    lacking = [sample.id for sample in samples if sample.target is None]
    if len(lacking) == len(samples):
        return None
    if lacking:
        raise ClipcodecError(f"no text lies beside {some_of(lacking)}: add it, or pass --no-labels")
    return replace(dataset, samples=samples, labels="texts")


def _in_own_folders(dataset: Dataset) -> Dataset:
    """Offers the folder that each image lies in as its class, if there are several."""
    samples = [sample._replace(target=PurePosixPath(sample.id).parent.name) for sample in dataset.samples]
    classes = sorted({sample.target for sample in samples})
    if len(classes) < 2 or "" in classes:
        return dataset
    return replace(dataset, samples=samples, labels="folders", classes=classes)


def _label_files(folder: Path) -> list[Path]:
    """Sets' own descriptions come first, and then the files that each belong to one image."""
    found = [path.relative_to(folder) for path in files_under(folder, LABEL_SUFFIXES)]
    found = [path for path in found if not path.name.lower().startswith(("readme", "licen"))]
    return sorted(found, key=lambda path: len(path.parts))


def _from_json(folder: Path, files: list[Path]) -> Dataset:
    def images(usual: str) -> Path:
        return folder / usual if (folder / usual).is_dir() else folder

    file = files[0]
    try:
        # POPE has a record on each line, and the others are one JSON object.
        first_line = read_lines(file)[0]
        if '"label"' in first_line and '"annotations"' not in first_line:
            return pope(images("val2014"), [json.loads(line) for file in files for line in read_lines(file)])
        contents = json.loads(read_text(file))
        if "questions" in contents:
            return multiple_choice(images("SEED-Bench-image"), contents["questions"], file.stem)
        split, first = file.stem.rpartition("_")[2], contents["images"][0]["file_name"].replace("\\", "/")
        places = [folder / split, folder / "images" / split, file.parent, folder / "images", folder]
        return coco(
            next((place for place in places if (place / first).is_file()), images(split)), contents, file.stem
        )
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        named = " or ".join(map(str, files))
        raise ClipcodecError(f"{named} is not in the form of COCO, POPE or SEED-Bench: {error!r}") from error
