"""YOLO's text labels, as ultralytics, Roboflow, CVAT and Label Studio write them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...codec.bitstream.layout import QUARTER_TURNS
from ...codec.images.reading import images_under, read_frame
from ...common.errors import ClipcodecError, first_line
from ...common.text_files import read_lines, read_text
from .dataset import Dataset, Sample, check_listed

DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.txt")
SPLITS = ("val", "validation", "Validation", "test", "Test", "train", "Train")
EMPTY = (None, "", "null", "~", [])
SLACK = 0.01  # exports round, so a share may pass 1 by this much


def find_yolo(folder: Path) -> Path | None:
    """Returns the file that names a YOLO set's classes, if there is one."""
    return next((folder / name for name in DESCRIPTIONS if (folder / name).is_file()), None)


def yolo(description: Path) -> Dataset:
    """Builds a dataset of objects in COCO's form. An image without a file of labels has no object."""
    root, notes, has_keypoints = description.parent, [], False
    if description.suffix in (".yaml", ".yml"):
        try:
            # The base loader makes no booleans of classes like "no" and "on".
            settings = yaml.load(read_text(description), yaml.BaseLoader)
            listed = settings["names"]
            names = (
                dict(enumerate(listed))
                if isinstance(listed, list)
                else {int(k): v for k, v in listed.items()}
            )
            split = next(split for split in SPLITS if settings.get(split) not in EMPTY)
        except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError, StopIteration) as error:
            raise ClipcodecError(f"{description} needs `names` and `val`: {first_line(error)}") from error
        places = settings[split] if isinstance(settings[split], list) else [settings[split]]
        images = [
            image for place in places for image in _images(root, str(settings.get("path") or "."), str(place))
        ]
        has_keypoints = "kpt_shape" in settings
        if not split.lower().startswith("val"):
            notes.append(f"{description} names no val images, so those under {split} were taken")
    else:
        names, images = dict(enumerate(read_lines(description))), images_under(root)
    if not any(_labels_of(image).is_file() for image in images):
        raise ClipcodecError(f"none of the images of {description} has a file of labels")
    samples = [_sample(root, image, names, has_keypoints) for image in sorted(set(images))]
    classes = sorted({entry["label"] for sample in samples for entry in sample.target["objects"]})
    return Dataset(f"YOLO {root.resolve().name}", samples, "coco-objects", classes=classes, notes=notes)


def _images(root: Path, base: str, place: str) -> list[Path]:
    found = _located(root, base, place)
    if found.is_dir():
        return images_under(found)
    return [_located(found.parent, ".", line) for line in read_lines(found)]


def _located(root: Path, base: str, place: str) -> Path:
    """Exports name places as they were elsewhere, like `../valid/images`, so their last parts count too."""
    parts = Path(place.replace("\\", "/")).parts
    within = [root.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] != ".."]
    # A set's own folder comes first, since `../valid` may be another set's.
    for path in (*within[:1], root / base / place, *within[1:]):
        if path.exists():
            return path
    raise ClipcodecError(f"{root / place} is listed, but missing")


def _labels_of(image: Path) -> Path:
    """In `labels` in place of the last `images`, or else beside the image."""
    parts = list(image.with_suffix(".txt").parts)
    if "images" in parts and not image.with_suffix(".txt").is_file():
        parts[-1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _sample(root: Path, image: Path, names: dict[Any, str], has_keypoints: bool) -> Sample:
    check_listed(image)
    size, orientation = read_frame(image)
    # ultralytics turns a photo upright as it reads it.
    width, height = size[::-1] if orientation in QUARTER_TURNS else size
    file, objects = _labels_of(image), []
    for line in read_lines(file) if file.is_file() else []:
        try:
            kind, *shares = map(float, line.split())
            objects.append(
                {"label": names[kind]} | _object(shares[:4] if has_keypoints else shares, width, height)
            )
        except (ValueError, KeyError) as error:
            raise ClipcodecError(
                f"{file}: '{line:.40}' is not a known class's number and a box or a polygon, "
                "in shares of the image"
            ) from error
    name = image.relative_to(root) if image.is_relative_to(root) else image
    return Sample(name.as_posix(), image, {"size": [height, width], "objects": objects})


def _object(shares: list[float], width: int, height: int) -> dict[str, Any]:
    if len(shares) < 4 or not all(math.isfinite(share) and -SLACK <= share <= 1 + SLACK for share in shares):
        raise ValueError
    points = np.reshape(shares, (-1, 2)) * (width, height)
    if len(points) == 2:
        centre, extent = points
        return {"bbox": [*(centre - extent / 2).tolist(), *extent.tolist()], "iscrowd": 0, "segmentation": []}
    box = [*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()]
    return {"bbox": box, "iscrowd": 0, "segmentation": [points.ravel().tolist()]}
