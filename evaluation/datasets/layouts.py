"""Recognising a dataset as it was downloaded."""

import json
from collections.abc import Collection
from pathlib import Path

from ...checkpoints.errors import ClipcodecError
from ...codec.files import read_lines, read_text
from .coco import ANNOTATIONS, coco
from .dataset import Dataset, image_folder
from .imagenet import has_class_folders, imagenet
from .questions import multiple_choice, pope
from .voc import find_voc, voc_boxes, voc_class_maps


def open_dataset(folder: Path, judges: Collection[str] = (), labels: Path | None = None) -> Dataset:
    """Finds the labels that suit the kinds of judge, unless they are given. Without any, a plain folder."""
    if not folder.is_dir():
        raise ClipcodecError(f"{folder}: no such folder")
    if {"detector", "segmenter"} & set(judges) and (voc := find_voc(folder)):
        return (voc_boxes if "detector" in judges else voc_class_maps)(voc, labels)
    if labels:
        return (
            _from_json(folder, [labels])
            if labels.suffix.lower() in (".json", ".jsonl")
            else imagenet(folder, labels)
        )
    if "detector" in judges and (folder / ANNOTATIONS).exists():
        return _from_json(folder, [folder / ANNOTATIONS])
    if "vlm" in judges and (files := sorted([*folder.glob("*pope*.json"), *folder.glob("SEED-Bench.json")])):
        return _from_json(folder, files)
    for root in (folder / "val", folder):
        if has_class_folders(root):
            return imagenet(root)
    return image_folder(folder)


def _from_json(folder: Path, files: list[Path]) -> Dataset:
    def images(usual: str) -> Path:
        return folder / usual if (folder / usual).is_dir() else folder

    file = files[0]
    try:
        if '"label"' in (first := read_lines(file)[0]) and '"annotations"' not in first:
            return pope(images("val2014"), [json.loads(line) for file in files for line in read_lines(file)])
        contents = json.loads(read_text(file))
        if "questions" in contents:
            return multiple_choice(images("SEED-Bench-image"), contents["questions"], file.stem)
        return coco(images(file.stem.rpartition("_")[2]), contents, file.stem)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        named = " or ".join(map(str, files))
        raise ClipcodecError(f"{named} is not in the form of COCO, POPE or SEED-Bench: {error!r}") from error
