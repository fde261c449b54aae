"""PASCAL VOC's annotation files, which both training and evaluation read."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..checkpoints.errors import ClipcodecError


class LabelledBox(NamedTuple):
    label: str
    box: tuple[float, float, float, float]
    difficult: bool


def read_boxes(path: Path) -> list[LabelledBox]:
    """VOC counts pixels from 1 and includes the last. Boxes come back as edges, counted from 0."""
    try:
        objects = []
        for entry in ElementTree.parse(path).findall("object"):
            left, top, right, bottom = (
                float(entry.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
            )
            difficult = entry.findtext("difficult", "0").strip() == "1"
            objects.append(
                LabelledBox(entry.findtext("name", ""), (left - 1, top - 1, right, bottom), difficult)
            )
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise ClipcodecError(f"cannot read the annotation {path}: {error}") from error
    return objects
