"""PASCAL VOC's boxes and class maps."""

from pathlib import Path

import numpy as np
from PIL import Image

from ...checkpoints.errors import ClipcodecError
from ...codec.files import read_lines
from ...codec.voc_boxes import read_boxes
from .dataset import Dataset, Sample

VOID = 255


def find_voc(folder: Path) -> Path | None:
    """The year's folder, given it, `VOCdevkit`, or the folder above that."""
    years = [
        path.parent for above in ("", "VOC*/", "VOCdevkit/VOC*/") for path in folder.glob(f"{above}ImageSets")
    ]
    if len(years) > 1:
        raise ClipcodecError(f"{folder} holds several years of VOC: name one, such as {years[0]}")
    return years[0] if years else None


def _ids(listing: Path) -> list[str]:
    return [line.split()[0] for line in read_lines(listing)]


def voc_boxes(root: Path, listing: Path | None = None) -> Dataset:
    """2007 is scored on its test images with 11-point AP. Later years publish no test labels, so on val."""
    is_2007 = "2007" in root.resolve().name
    listing = listing or root / "ImageSets/Main" / ("test.txt" if is_2007 else "val.txt")
    samples = [
        Sample(name, root / f"JPEGImages/{name}.jpg", read_boxes(root / f"Annotations/{name}.xml"))
        for name in _ids(listing)
    ]
    return Dataset(f"{root.resolve().name} {listing.stem}", samples, "voc-boxes", eleven_point=is_2007)


def voc_class_maps(root: Path, listing: Path | None = None) -> Dataset:
    listing = listing or root / "ImageSets/Segmentation/val.txt"
    samples = [
        Sample(name, root / f"JPEGImages/{name}.jpg", root / f"SegmentationClass/{name}.png")
        for name in _ids(listing)
    ]
    return Dataset(f"{root.resolve().name} segmentation {listing.stem}", samples, "class-maps")


def read_class_map(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        if image.mode not in ("P", "L"):
            raise ClipcodecError(f"{path} holds colours, and a class map holds indices")
        return np.array(image)
