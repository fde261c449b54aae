"""Random crops from folders of photos."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from ...checkpoints.errors import ClipcodecError
from ..files import files_under
from ..images import IMAGE_SUFFIXES, read_image
from .recipe import Recipe

HELD_OUT = 48
POOL_PHOTOS, CROPS_PER_DECODE = 384, 8
LONGEST_SHORT_SIDE = 1024

log = logging.getLogger(__name__)


def split_photos(folders: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Training and validation photos. A folder that is named twice is drawn from twice as often."""
    photos: list[Path] = []
    for folder in folders:
        if not (found := files_under(folder.resolve(), IMAGE_SUFFIXES)):
            raise ClipcodecError(f"no photos in {folder}")
        photos += found
    distinct = sorted(set(photos), key=lambda path: (zlib.crc32(ascii(path.name).encode()), path))
    if len(distinct) < 2:
        raise ClipcodecError("training needs at least two photos, since one is held out")
    held_out = distinct[: min(HELD_OUT, max(1, len(distinct) // 10))]
    excluded = set(held_out)
    return [path for path in photos if path not in excluded], held_out


class Crops(IterableDataset[Tensor]):
    """Endless uint8 batches, channels last. A decoded photo gives crops to several batches."""

    def __init__(self, photos: Sequence[Path], recipe: Recipe, first_step: int = 0) -> None:
        self.photos, self.recipe, self.first_step = photos, recipe, first_step

    def __iter__(self) -> Iterator[Tensor]:
        worker = get_worker_info()
        random = np.random.default_rng([self.recipe.seed, self.first_step, worker.id if worker else 0])
        photos = self._endless(random)
        pool = [next(photos) for _ in range(min(POOL_PHOTOS, len(self.photos)))]
        while True:
            chosen = random.integers(len(pool), size=self.recipe.batch)
            yield torch.from_numpy(np.stack([self._crop(pool[index], random) for index in chosen]))
            for index in chosen[random.random(len(chosen)) < 1 / CROPS_PER_DECODE]:
                pool[index] = next(photos)

    def one_each(self) -> Tensor:
        """The same crop of every photo at every call, for validation."""
        random = np.random.default_rng(0)
        photos = self._endless(random)
        return torch.from_numpy(np.stack([self._crop(next(photos), random) for _ in self.photos]))

    def _endless(self, random: np.random.Generator) -> Iterator[np.ndarray]:
        usable = list(self.photos)
        while usable:
            for path in [usable[index] for index in random.permutation(len(usable))]:
                try:
                    yield self._downscaled(read_image(path), random)
                except ClipcodecError as error:
                    log.warning("skipping %s: %s", path, error)
                    usable.remove(path)
        raise ClipcodecError("none of the photos can be read")

    def _downscaled(self, image: Image.Image, random: np.random.Generator) -> np.ndarray:
        """Downscaling washes out the photo's own JPEG artefacts. One smaller than a crop is enlarged."""
        short = min(image.size)
        wanted = max(
            self.recipe.crop, min(short, LONGEST_SHORT_SIDE) * random.uniform(*self.recipe.downscale)
        )
        size = round(image.width * wanted / short), round(image.height * wanted / short)
        return np.asarray(image.resize(size, Image.Resampling.BICUBIC))

    def _crop(self, photo: np.ndarray, random: np.random.Generator) -> np.ndarray:
        side = self.recipe.crop
        top, left = (random.integers(length - side + 1) for length in photo.shape[:2])
        return photo[top : top + side, left : left + side]
