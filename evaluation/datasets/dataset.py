"""A set of images to code, with their targets. Only paths and labels are held in memory."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from PIL import Image

from ...checkpoints.errors import ClipcodecError
from ...codec.files import files_under
from ...codec.images import IMAGE_SUFFIXES, read_image
from ..cache import content_key, file_digest

Labels = Literal["none", "classes", "voc-boxes", "coco-objects", "class-maps", "questions"]
OWN_SIZE = "coded at their own size"


class Sample(NamedTuple):
    """A target is plain JSON, or the path of a file that holds it."""

    id: str
    path: Path
    target: Any = None

    def target_digest(self) -> str:
        return file_digest(self.target) if isinstance(self.target, Path) else content_key(self.target)


@dataclass
class Dataset:
    name: str
    samples: Sequence[Sample]
    labels: Labels = "none"
    protocol: str = OWN_SIZE
    view: Callable[[Image.Image], Image.Image] | None = None
    eleven_point: bool = False

    def __post_init__(self) -> None:
        if not self.samples:
            raise ClipcodecError(f"no images in {self.name}")
        for sample in self.samples:
            for path in (sample.path, sample.target):
                if isinstance(path, Path) and not path.is_file():
                    raise ClipcodecError(f"{path} is listed, but missing")

    def image(self, sample: Sample) -> Image.Image:
        """What is coded. Boxes and masks refer to the pixels as stored, so those are not turned upright."""
        try:
            image = read_image(sample.path, upright=self.labels in ("none", "classes", "questions"))
        except ClipcodecError as error:
            raise ClipcodecError(f"{sample.path}: {error}") from error
        return self.view(image) if self.view else image

    @cached_property
    def digest(self) -> str:
        """Changes whenever an image does."""
        digest = hashlib.sha256(ascii([sample.id for sample in self.samples]).encode())
        for sample in self.samples:
            digest.update(sample.path.read_bytes())
        return digest.hexdigest()


def image_folder(root: Path) -> Dataset:
    paths = files_under(root, IMAGE_SUFFIXES)
    if not paths:
        raise ClipcodecError(f"no images in {root}")
    return Dataset(root.resolve().name, [Sample(path.relative_to(root).as_posix(), path) for path in paths])
