"""What every benchmark is given: the user's settings, and pictures made from the user's photos."""

from collections.abc import Sequence
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from ...codec import Codec
from ...common.precision import Precision
from ..datasets import Dataset

Size = tuple[int, int]
SMALL, CELL = (224, 224), (640, 480)


class Bench(NamedTuple):
    """The user's settings and photos, and a folder for temporary files."""

    photos: Dataset
    scratch: Path
    model: str | Path
    quality: int | None
    device: str | None
    precision: Precision
    threads: int
    """The machine's, which a process that a race has started would not take for itself."""

    def codec(self) -> Codec:
        return Codec.load(self.model, self.device, self.precision, threads=self.threads)

    def command(self, *arguments: object, device: bool = True) -> list[object]:
        """Returns Python's arguments for running a command of ours."""
        options = ["--device", self.device] if device and self.device else []
        return ["-m", "clipcodec.scripts", *arguments, *options]

    def compress_command(self, source: Path, target: Path) -> list[object]:
        quality = [] if self.quality is None else ["--quality", self.quality]
        return self.command("compress", source, "-o", target, "--force", "--model", self.model, *quality)

    def decompress_command(self, source: Path, target: Path) -> list[object]:
        return self.command("decompress", source, "-o", target, "--force", "--model", self.model)

    def pictures(self, size: Size, count: int) -> Sequence[Path]:
        """Makes JPEG files of one size, alone in a folder.

        A large one is a mosaic, since an enlarged photo has no detail.
        """
        folder, photos = self.scratch / f"{count} of {size[0]}x{size[1]}", cycle(self.photos.samples)
        paths = [folder / f"{index}.jpg" for index in range(count)]
        folder.mkdir()
        cell = min(size[0], CELL[0]), min(size[1], CELL[1])
        for path in paths:
            picture = Image.new("RGB", size)
            for left, top in product(*map(range, (0, 0), size, cell)):
                picture.paste(ImageOps.fit(self.photos.image(next(photos)), cell), (left, top))
            picture.save(path, quality=95)
        return paths
