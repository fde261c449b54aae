"""PASCAL VOC's annotation files, which both training and evaluation read."""

import math
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from .errors import ClipcodecError
from .text_files import UTF16_MARKS

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""")


class LabelledBox(NamedTuple):
    """One object. `box` is (left, top, right, bottom) in pixels. Scoring ignores a `difficult` one."""

    label: str
    box: tuple[float, float, float, float]
    difficult: bool


class Annotation(NamedTuple):
    """One image's objects, and the width and height that it was labelled at, if the file states them."""

    objects: list[LabelledBox]
    size: tuple[int, int] | None


def read_annotation(path: Path) -> Annotation:
    """Reads one image's XML file.

    VOC counts pixels from 1 and includes the last. Boxes come back as edges, counted from 0.
    """
    try:
        root = ElementTree.fromstring(_decoded(path.read_bytes()).strip())
        if root.tag.rpartition("}")[2] != "annotation":
            raise ValueError(f"it holds <{root.tag}>, not VOC's <annotation>")
        width, height = (round(float(_text(root, f"size/{side}") or 0)) for side in ("width", "height"))
        objects = [_labelled_box(entry) for entry in root.findall("{*}object")]
    except (OSError, ValueError, LookupError, OverflowError, ElementTree.ParseError) as error:
        raise ClipcodecError(f"cannot read the annotation {path}: {error}") from error
    return Annotation(objects, (width, height) if width and height else None)


def _decoded(data: bytes) -> str:
    """ElementTree itself reads no multi-byte encoding but Unicode's."""
    if data.startswith(UTF16_MARKS):
        return data.decode("utf-16")
    declared = _DECLARED_ENCODING.match(data)
    # Labelling tools write folders' names in the system's encoding. A spoilt class name is caught later.
    return data.decode(declared[1].decode() if declared else "utf-8-sig", "replace")


def _text(element: ElementTree.Element, path: str) -> str:
    """In any namespace."""
    return element.findtext("{*}" + path.replace("/", "/{*}"), "").strip()


def _labelled_box(entry: ElementTree.Element) -> LabelledBox:
    left, top, right, bottom = (
        float(_text(entry, f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    if not (math.isfinite(left + top + right + bottom) and left <= right and top <= bottom):
        raise ValueError(f"({left:g}, {top:g}) to ({right:g}, {bottom:g}) is no box")
    difficult = _text(entry, "difficult").lower() in ("1", "1.0", "true")
    return LabelledBox(_text(entry, "name"), (left - 1, top - 1, right, bottom), difficult)
