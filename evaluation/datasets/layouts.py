"""Recognising a dataset as it was downloaded."""

import json
from collections.abc import Collection
from pathlib import Path

from ...common.errors import ClipcodecError, some_of
from ...common.text_files import read_lines, read_text
from ...common.walking import files_under
from .coco import ANNOTATIONS, coco
from .dataset import Dataset, image_folder
from .imagenet import has_class_folders, imagenet
from .questions import multiple_choice, pope
from .voc import find_voc, voc_boxes, voc_class_maps

LABEL_SUFFIXES = (".csv", ".json", ".jsonl", ".txt", ".xml", ".yaml", ".yml")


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
    if labels:
        return imagenet(folder, labels)
    if "detector" in judges and (folder / ANNOTATIONS).exists():
        return _from_json(folder, [folder / ANNOTATIONS])
    if "vlm" in judges and (files := sorted([*folder.glob("*pope*.json"), *folder.glob("SEED-Bench.json")])):
        return _from_json(folder, files)
    for root in (folder / "val", folder):
        if has_class_folders(root):
            return imagenet(root)
    dataset = image_folder(folder)
    if found := _label_files(folder):
        dataset.notes.append(
            f"what may be labels was found and not used ({some_of(found)}), so scores are of agreement "
            "with the judge's output on the originals. --labels names a file in COCO's form"
        )
    return dataset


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
        return coco(images(file.stem.rpartition("_")[2]), contents, file.stem)
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        named = " or ".join(map(str, files))
        raise ClipcodecError(f"{named} is not in the form of COCO, POPE or SEED-Bench: {error!r}") from error
