"""Class maps: images whose indices or colours stand for classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...codec.images.reading import naming, read_raster
from ...common.errors import ClipcodecError
from ...common.text_files import read_lines
from .class_names import VOC_CLASSES

IGNORED = -1
VOID_INDEX, VOID_COLOUR = 255, (224, 224, 192)
CVAT_FILE, LABELME_FILE = "labelmap.txt", "class_names.txt"

Colour = tuple[int, ...]


def voc_colour(index: int) -> Colour:
    """Returns an index's colour in VOC's palette, which deals its bits out to red, green and blue."""
    return tuple(
        sum((index >> (3 * place + channel) & 1) << (7 - place) for place in range(3)) for channel in range(3)
    )


@dataclass
class Legend:
    """The classes in the order of their indices, and their colours if those are not VOC's."""

    names: Sequence[str] = VOC_CLASSES
    colours: Mapping[Colour, int] = field(default_factory=dict)
    file: Path | None = None

    def read(self, path: Path) -> np.ndarray:
        """Reads a class map, and returns each pixel's index into `names`, or `IGNORED`."""
        with naming(path):
            image = read_raster(path.read_bytes()).image
            if len(image.getbands()) > 1 or (image.mode == "P" and self.colours):
                return self._from_colours(np.asarray(image.convert("RGB")))
            return self._from_indices(np.asarray(image).astype(np.int32))

    def _from_indices(self, indices: np.ndarray) -> np.ndarray:
        if len(self.names) <= VOID_INDEX:
            indices[indices == VOID_INDEX] = IGNORED
        if (highest := indices.max()) >= len(self.names):
            raise self._unknown(f"the index {highest}")
        return indices.clip(min=IGNORED)

    def _from_colours(self, pixels: np.ndarray) -> np.ndarray:
        known = self.colours or {voc_colour(index): index for index in range(len(self.names))}
        known = {VOID_COLOUR: IGNORED, **known}
        packed, places = np.unique(pixels @ np.array([1 << 16, 1 << 8, 1]), return_inverse=True)
        colours = [tuple(value.to_bytes(3)) for value in packed.tolist()]
        if unknown := [colour for colour in colours if colour not in known]:
            raise self._unknown(f"the colour {unknown[0]}")
        return np.array([known[colour] for colour in colours], np.int32)[places].reshape(pixels.shape[:2])

    def _unknown(self, what: str) -> ClipcodecError:
        if self.file:
            return ClipcodecError(f"it holds {what}, which is no class in {self.file}")
        return ClipcodecError(
            f"it holds {what}, which is none of VOC's classes: list yours in {LABELME_FILE} or {CVAT_FILE}"
        )


def find_legend(root: Path) -> Legend:
    """Reads the list of classes that CVAT or labelme leaves in a set's folder.

    Without one, they are VOC's.
    """
    if (file := root / CVAT_FILE).exists():
        rows = [line.split(":") for line in read_lines(file) if not line.startswith("#")]
        try:
            colours = {tuple(map(int, row[1].split(","))): index for index, row in enumerate(rows)}
        except (IndexError, ValueError) as error:
            raise ClipcodecError(f"{file} needs a line like 'person:192,128,128::' for each class") from error
        if len(colours) < len(rows):
            raise ClipcodecError(f"{file} gives two classes one colour")
        return Legend([row[0] for row in rows], colours, file)
    if (file := root / LABELME_FILE).exists():
        return Legend([name for name in read_lines(file) if name != "__ignore__"], file=file)
    return Legend()
