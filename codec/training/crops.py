"""Random crops from folders of photos."""

import logging
import math
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from ...common.errors import ClipcodecError
from ...common.voc_annotations import read_annotation
from ...common.walking import files_under
from ..images.frames import labelled_frame
from ..images.reading import images_under, read_image
from .drawings import random_drawing
from .pages import FONT_SUFFIXES, SIDE, random_page
from .recipe import Recipe

HELD_OUT = 48
POOL_PHOTOS, CROPS_PER_DECODE = 384, 8
LONGEST_SHORT_SIDE = 1024
SMALLEST_OBJECT = 24  # pixels a side

log = logging.getLogger(__name__)


def split_photos(folders: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Returns the training and the validation photos.

    A folder that is named twice is drawn twice as often.
    """
    photos: list[Path] = []
    for folder in folders:
        if not (found := images_under(folder.resolve())) and not fonts_in([folder]):
            raise ClipcodecError(f"no photos in {folder}")
        photos += found
    distinct = sorted(set(photos), key=lambda path: (zlib.crc32(ascii(path.name).encode()), path))
    if len(distinct) < 2:
        raise ClipcodecError("training needs at least two photos, since one is held out")
    held_out = distinct[: min(HELD_OUT, max(1, len(distinct) // 10))]
    excluded = set(held_out)
    return [path for path in photos if path not in excluded], held_out


def fonts_in(folders: Sequence[Path]) -> list[Path]:
    """Lists the fonts that lie among the photos, for drawing pages."""
    return [font for folder in folders for font in files_under(folder.resolve(), FONT_SUFFIXES)]


class Photo(NamedTuple):
    """uint8 pixels with channels last, and its objects' boxes as (objects, 4) edges in pixels."""

    pixels: np.ndarray
    boxes: np.ndarray


class Batch(NamedTuple):
    """uint8 crops, channels last. Each has one object's box, as shares of its side, or zeros."""

    crops: Tensor
    boxes: Tensor


class Cropping(NamedTuple):
    """Those of a recipe's keys that say how to crop."""

    crop: int
    batch: int
    downscale: tuple[float, float]
    drawings: float
    pages: float = 0
    seed: int = 0


class Crops(IterableDataset[Batch]):
    """Endless batches. A decoded photo gives crops to several of them."""

    def __init__(
        self,
        photos: Sequence[Path],
        recipe: Recipe | Cropping,
        first_step: int = 0,
        fonts: Sequence[Path] = (),
    ) -> None:
        self.photos, self.recipe, self.first_step, self.fonts = photos, recipe, first_step, fonts

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        random = np.random.default_rng([self.recipe.seed, self.first_step, worker.id if worker else 0])
        photos = (self._sometimes_drawn(photo, random) for photo in self._endless(random))
        size = min(POOL_PHOTOS, len(self.photos))
        pool = [next(photos) for _ in range(max(size, self.recipe.batch))]
        while True:
            chosen = random.choice(len(pool), self.recipe.batch, replace=False)
            yield self._batch([pool[index] for index in chosen], random)
            for index in chosen[random.random(len(chosen)) < 1 / CROPS_PER_DECODE]:
                pool[index] = next(photos)

    def one_each(self) -> Tensor:
        """Returns the same crop of every photo at every call, for validation."""
        random = np.random.default_rng(0)
        photos = self._endless(random)
        return self._batch([next(photos) for _ in self.photos], random).crops

    def _endless(self, random: np.random.Generator) -> Iterator[Photo]:
        usable = list(self.photos)
        while usable:
            for path in [usable[index] for index in random.permutation(len(usable))]:
                try:
                    yield self._varied(*_read_with_boxes(path), random)
                except ClipcodecError as error:
                    log.warning("skipping %s", error)
                    usable.remove(path)
        raise ClipcodecError("none of the photos can be read")

    def _varied(self, image: Image.Image, boxes: np.ndarray, random: np.random.Generator) -> Photo:
        """Downscaling washes out the photo's own JPEG artefacts. One smaller than a crop is enlarged."""
        short = min(image.size)
        wanted = max(
            self.recipe.crop, min(short, LONGEST_SHORT_SIDE) * random.uniform(*self.recipe.downscale)
        )
        size = round(image.width * wanted / short), round(image.height * wanted / short)
        image, boxes = image.resize(size, Image.Resampling.BICUBIC), boxes * wanted / short
        if random.random() < 0.5:
            image = ImageOps.mirror(image)
            boxes[:, [0, 2]] = image.width - boxes[:, [2, 0]]
        return Photo(np.asarray(image), boxes)

    def _sometimes_drawn(self, photo: Photo, random: np.random.Generator) -> Photo:
        chance = random.random()
        if chance < self.recipe.drawings:
            return Photo(random_drawing(photo.pixels, random), photo.boxes[:0])
        if chance < self.recipe.drawings + self.recipe.pages:
            page = random_page(photo.pixels, self.fonts, random).pixels
            repeats = math.ceil(self.recipe.crop / SIDE)
            return Photo(np.tile(page, (repeats, repeats, 1)), photo.boxes[:0])
        return photo

    def _batch(self, photos: Sequence[Photo], random: np.random.Generator) -> Batch:
        side, crops, objects = self.recipe.crop, [], np.zeros((len(photos), 4), np.float32)
        for index, (pixels, boxes) in enumerate(photos):
            top, left = (random.integers(length - side + 1) for length in pixels.shape[:2])
            crops.append(pixels[top : top + side, left : left + side])
            inside = (boxes - [left, top, left, top]).clip(0, side)
            visible = inside[(inside[:, 2:] - inside[:, :2] >= SMALLEST_OBJECT).all(1)]
            if len(visible):
                objects[index] = random.choice(visible) / side
        return Batch(torch.from_numpy(np.stack(crops)), torch.from_numpy(objects))


def _read_with_boxes(photo: Path) -> tuple[Image.Image, np.ndarray]:
    """A photo in VOC's layout has its boxes, and is in their frame. Any other has none."""
    path = photo.parent.parent / "Annotations" / f"{photo.stem}.xml"
    if photo.parent.name != "JPEGImages" or not path.exists():
        return read_image(photo), np.empty((0, 4))
    annotation = read_annotation(path)
    upright = not annotation.objects or labelled_frame(photo, annotation.size) == "upright"
    return read_image(photo, upright), np.array([entry.box for entry in annotation.objects]).reshape(-1, 4)
