"""Carrying files' bytes through a `DataLoader`, and decoding each batch where it is trained on."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from ..common.errors import ClipcodecError
from .api import Codec
from .bitstream.container import is_clc_data, unpack
from .images.reading import read_raster

Transform = Callable[[Tensor], Tensor]


def read_bytes(path: str | Path) -> bytes:
    """Reads a file without decoding it. It is for `ImageFolder(loader=...)`."""
    return Path(path).read_bytes()


@cache
def _codec(device: torch.device) -> Codec:
    return Codec.load(device=device)


class EncodedBatch:
    """A batch of files. Those that are not `.clc`, such as a drop-in tree's copies, are left to Pillow."""

    def __init__(
        self, files: Sequence[bytes], transform: Transform | None = None, fast: bool = False
    ) -> None:
        self.files, self._transform, self._fast = files, transform, fast

    def __len__(self) -> int:
        return len(self.files)

    def decode(self, device: str | torch.device) -> list[Tensor]:
        """Returns each image on the device, as uint8 RGB of (3, height, width) before any transform."""
        device = torch.device(device)
        ours = iter(_codec(device).decompress_to_tensors(filter(_is_picture, self.files), fast=self._fast))
        images = [
            _as_rgb(next(ours)) if _is_picture(data) else _by_pillow(data).to(device) for data in self.files
        ]
        return list(map(self._transform, images)) if self._transform else images

    def to(self, device: str | torch.device, non_blocking: bool = False) -> Tensor:
        """Decodes the images and stacks them, so a loop's `images.to(device)` stays as it is."""
        images = self.decode(device)
        if len({image.shape for image in images}) > 1:
            raise ClipcodecError(
                "these images differ in size: give Collate a transform, or call decode for a list"
            )
        return torch.stack(images)


class Collate:
    """A `collate_fn` that gathers bytes into an `EncodedBatch`, and all else as torch does."""

    def __init__(self, transform: Transform | None = None, fast: bool = False) -> None:
        self._transform, self._fast = transform, fast

    def __call__(self, samples: list) -> Any:
        def encoded(files: Sequence[bytes], **_: object) -> EncodedBatch:
            return EncodedBatch(files, self._transform, self._fast)

        return collate(samples, collate_fn_map={**default_collate_fn_map, bytes: encoded})


def _is_picture(data: bytes) -> bool:
    return is_clc_data(data) and not unpack(data).exact


def _as_rgb(picture: Tensor) -> Tensor:
    return picture.expand(3, -1, -1) if len(picture) == 1 else picture[:3]


def _by_pillow(data: bytes) -> Tensor:
    """As torchvision's own loader has it: in the stored frame."""
    return torch.from_numpy(np.array(read_raster(data, upright=False).image.convert("RGB"))).movedim(-1, 0)
