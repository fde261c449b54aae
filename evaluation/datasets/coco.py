"""COCO's instance annotations."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as run_lengths

from ...codec.images.frames import labelled_frame
from ...common.errors import ClipcodecError
from .dataset import Dataset, Sample, check_listed

FEWEST_COORDINATES = 6  # of a polygon that has an area


def coco(images: Path, contents: dict[str, Any], name: str) -> Dataset:
    """Builds a dataset from the contents of an annotation file, and the folder of its images.

    A target has the image's `size` and its `objects`, each with a `label` in place of ids.
    """
    labels = {category["id"]: category["name"] for category in contents["categories"]}
    objects: dict[int, list[dict[str, Any]]] = {image["id"]: [] for image in contents["images"]}
    if len(objects) < len(contents["images"]) or len(labels) < len(contents["categories"]):
        raise ClipcodecError(f"{name} gives two images, or two categories, the same id")
    for entry in contents["annotations"]:
        if entry["image_id"] not in objects:
            raise ClipcodecError(f"{name} annotates the image {entry['image_id']!r}, but does not list it")
        objects[entry["image_id"]].append(
            {
                "label": labels[entry["category_id"]].strip(),
                "bbox": _box(entry["bbox"]),
                "iscrowd": int(entry.get("iscrowd") or 0),
                "segmentation": _mask(entry.get("segmentation")),
            }
        )
    every = [entry for some in objects.values() for entry in some]
    if every and max(max(entry["bbox"]) for entry in every) <= 1:
        raise ClipcodecError(f"{name} has boxes as shares of the image, and COCO's are in pixels")
    samples = [
        _sample(images, image, objects[image["id"]])
        for image in sorted(contents["images"], key=lambda image: image["id"])
    ]
    classes = sorted({entry["label"] for entry in every})
    return Dataset(
        f"COCO {images.resolve().name if name.startswith('_') else name.removeprefix('instances_')}",
        samples,
        "coco-objects",
        classes=classes,
    )


def _sample(images: Path, image: dict[str, Any], objects: list[dict[str, Any]]) -> Sample:
    path = images / image["file_name"].replace("\\", "/")
    # Label Studio may give the path that the image had on its server.
    if not path.is_file() and (images / "images" / path.name).is_file():
        path = images / "images" / path.name
    check_listed(path)
    width, height = int(image["width"]), int(image["height"])
    target = {"size": [height, width], "objects": objects}
    return Sample(image["file_name"], path, target, labelled_frame(path, (width, height)))


def _box(numbers: list[Any]) -> list[float]:
    """Some exports write the numbers as strings."""
    left, top, width, height = box = [float(x) if isinstance(x, str) else x for x in numbers]
    if not math.isfinite(left + top + width + height) or min(width, height) < 0:
        raise ValueError(f"{numbers} is no box")
    return box


def _mask(segmentation: Any) -> Any:
    """Without the polygons of one or two points, which a stray click leaves and pycocotools cannot read."""
    if isinstance(segmentation, list):
        return [polygon for polygon in segmentation if len(polygon) >= FEWEST_COORDINATES]
    return segmentation


def has_masks(dataset: Dataset) -> bool:
    """Tells whether a set has objects in COCO's form, each with its mask."""
    if dataset.labels != "coco-objects":
        return False
    return all(entry["segmentation"] for sample in dataset.samples for entry in sample.target["objects"])


def mask_of(entry: dict[str, Any], size: list[int]) -> np.ndarray:
    """Returns an object's pixels, from polygons or either form of run lengths. `size` is (height, width)."""
    mask: Any = entry["segmentation"]
    if isinstance(mask, list):
        mask = run_lengths.merge(run_lengths.frPyObjects(mask, *size))
    elif isinstance(mask["counts"], list):
        mask = run_lengths.frPyObjects(mask, *size)
    return run_lengths.decode(mask).astype(bool)
