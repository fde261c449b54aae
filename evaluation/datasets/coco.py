"""COCO's instance annotations."""

from pathlib import Path
from typing import Any

from ...checkpoints.errors import ClipcodecError
from .dataset import Dataset, Sample

ANNOTATIONS = "annotations/instances_val2017.json"


def coco(images: Path, contents: dict[str, Any], name: str) -> Dataset:
    """A target has the image's `size` and its `objects`, each with a `label` in place of ids."""
    labels = {category["id"]: category["name"] for category in contents["categories"]}
    objects: dict[int, list[dict[str, Any]]] = {image["id"]: [] for image in contents["images"]}
    for entry in contents["annotations"]:
        if entry["image_id"] not in objects:
            raise ClipcodecError(f"{name} annotates the image {entry['image_id']}, but does not list it")
        facts = {
            "bbox": entry["bbox"],
            "iscrowd": entry.get("iscrowd", 0),
            "segmentation": entry.get("segmentation"),
        }
        objects[entry["image_id"]].append({"label": labels[entry["category_id"]]} | facts)
    samples = [
        Sample(
            image["file_name"],
            images / image["file_name"],
            {"size": [image["height"], image["width"]], "objects": objects[image["id"]]},
        )
        for image in sorted(contents["images"], key=lambda image: image["id"])
    ]
    return Dataset(f"COCO {name.removeprefix('instances_')}", samples, "coco-objects")
