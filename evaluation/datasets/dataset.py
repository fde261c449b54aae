"""A set of images to code, with their targets. Only paths and labels are held in memory."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from PIL import Image

from ...codec.images.frames import Frame
from ...codec.images.raster import shrunk
from ...codec.images.reading import images_under, read_image
from ...common.errors import ClipcodecError, some_of
from ..cache import content_key, file_digest
from .class_maps import Legend

Labels = Literal[
    "none", "classes", "folders", "voc-boxes", "coco-objects", "class-maps", "questions", "texts"
]
OWN_SIZE = "coded at their own size"

_FRAME_NOTES = {
    "upright": "were taken upright, since their labels have that size",
    "stored": "were taken as stored, not turned, since their labels have that size",
    "unknown": "were taken as stored, not turned: their labels' size does not tell which was meant",
}


class Sample(NamedTuple):
    """One image. Its target is plain JSON, or the path of a file. `frame` is that of its boxes or masks."""

    id: str
    path: Path
    target: Any = None
    frame: Frame = "plain"

    def target_digest(self) -> str:
        """Returns a hash that changes whenever the target does."""
        return file_digest(self.target) if isinstance(self.target, Path) else content_key(self.target)


@dataclass
class Dataset:
    """Images with targets of the kind that `labels` names.

    `view` makes what is coded of each image. `notes` tell the user what was assumed or left out.

    `classes` are those that its boxes or masks hold, and `legend` says how to read its class maps.
    """

    name: str
    samples: Sequence[Sample]
    labels: Labels = "none"
    protocol: str = OWN_SIZE
    view: Callable[[Image.Image], Image.Image] | None = None
    eleven_point: bool = False
    classes: Sequence[str] = ()
    legend: Legend = field(default_factory=Legend)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.samples:
            raise ClipcodecError(f"no images in {self.name}")
        for sample in self.samples:
            check_listed(sample.path)
        for frame, note in _FRAME_NOTES.items():
            if turned := [sample.id for sample in self.samples if sample.frame == frame]:
                self.notes.append(f"images with an EXIF orientation ({some_of(turned)}) {note}")

    def image(self, sample: Sample, short_side: int | None = None) -> Image.Image:
        """Reads what is coded of a sample, as RGB in the frame of its labels.

        With `short_side`, these are the pixels that `compress --short-side` codes.
        """
        upright = sample.frame in ("plain", "upright")
        image = read_image(sample.path, upright, None if self.view else short_side)
        return shrunk(self.view(image) if self.view else image, short_side)

    @cached_property
    def digest(self) -> str:
        """A hash that changes whenever an image does."""
        digest = hashlib.sha256(ascii([sample.id for sample in self.samples]).encode())
        for sample in self.samples:
            digest.update(sample.path.read_bytes())
        return digest.hexdigest()


def image_folder(root: Path) -> Dataset:
    """Builds a dataset without labels, from every image under `root`."""
    paths = images_under(root)
    if not paths:
        raise ClipcodecError(f"no images in {root}")
    return Dataset(root.resolve().name, [Sample(path.relative_to(root).as_posix(), path) for path in paths])


def check_listed(path: Path) -> None:
    """Raises an error if a file that the labels name is missing."""
    if not path.is_file():
        raise ClipcodecError(f"{path} is listed, but missing")
