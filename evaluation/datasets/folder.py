"""Any folder of images, coded at their own size."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from PIL import Image

from ...checkpoints.errors import ClipcodecError
from ...codec.files import files_under
from ...codec.images import IMAGE_SUFFIXES, read_image


class Sample(NamedTuple):
    id: str
    image: Image.Image
    target: int | None


class Dataset(Protocol):
    name: str
    protocol: str
    labelled: bool

    @cached_property
    def digest(self) -> str:
        """Changes whenever an image or a target does."""
        ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Sample]: ...


class ImageFolder:
    protocol = "coded at their own size"
    labelled = False

    def __init__(self, root: Path) -> None:
        self.root, self.name = root, root.resolve().name
        self.ids = [path.relative_to(root).as_posix() for path in files_under(root, IMAGE_SUFFIXES)]
        if not self.ids:
            raise ClipcodecError(f"no images in {root}")

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(ascii(self.ids).encode())
        for image_id in self.ids:
            digest.update((self.root / image_id).read_bytes())
        return digest.hexdigest()

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Sample]:
        for image_id in self.ids:
            try:
                yield self._sample(image_id, read_image(self.root / image_id))
            except ClipcodecError as error:
                raise ClipcodecError(f"{self.root / image_id}: {error}") from error

    def _sample(self, image_id: str, image: Image.Image) -> Sample:
        return Sample(image_id, image, None)
