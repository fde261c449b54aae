"""Random pictures of print: words, figures, bar codes and charts, as clean, scanned or photographed."""

import io
import string
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONT_SUFFIXES = (".ttf", ".otf", ".ttc")
SIDE = 256
SMALLEST_TYPE, LARGEST_TYPE = 8, 36  # in pixels to the em
# The letters of English, about as often as it has them.
LETTERS = "eeeeetttaaaoooiiinnnssshhrrddllcumwfgypbvk" * 2 + "jxqz"
HAN = 0x4E00, 0x9FA5
Colour = tuple[int, ...]


class Page(NamedTuple):
    """uint8 pixels with channels last, and a map of the same size that is true where there is print."""

    pixels: np.ndarray
    printed: np.ndarray


@lru_cache(256)
def _font(path: Path | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


class _Panel:
    """A rectangle of one kind of print. `scale` is how many of its pixels make one of the finished page's."""

    def __init__(
        self, ground: Image.Image, font: Path | None, scale: int, random: np.random.Generator
    ) -> None:
        self.image, self.marks = ground, Image.new("L", ground.size)
        self._pen, self._marker = ImageDraw.Draw(self.image), ImageDraw.Draw(self.marks)
        self._font, self._scale, self._random = font, scale, random
        self._paper = ground.resize((1, 1), Image.Resampling.BOX).convert("L").getpixel((0, 0))
        self._ink = self._new_ink()

    def lines(self) -> None:
        """Prose, or a table of figures."""
        random, (width, height) = self._random, self.image.size
        size = self._scale * round(SMALLEST_TYPE * (LARGEST_TYPE / SMALLEST_TYPE) ** random.random() ** 1.8)
        figures, gap = random.choice([0.1, 0.5, 1]), " " * random.choice([1, 1, 1, 3, 6])
        leading = round(size * random.uniform(1.1, 2.4))
        rows = range(random.integers(leading // 2), max(height - size, leading), leading)
        is_ruled, is_ragged = random.random(2) < 0.25
        for top in rows[: random.choice([1, 2, 99, 99, 99])]:
            room = width * (random.random() if is_ragged else 1)
            words = [self._word(figures) for _ in range(1 + int(room / size / 2.5))]
            self._write(random.integers(size), top, gap.join(words), size)
            if is_ruled:
                self._pen.line((0, top - size // 8, width, top - size // 8), self._ink, self._scale)
            if random.random() < 0.1:
                self._ink = self._new_ink()

    def bars(self) -> None:
        """A bar code."""
        widths = self._random.choice([1, 1, 2, 2, 3, 4], 90)
        self._modules(np.repeat(np.arange(90) % 2 == 1, widths)[None], self._random.uniform(1, 3.5))

    def squares(self) -> None:
        """Like a QR code."""
        count = self._random.integers(21, 58)
        dark = self._random.random((count, count)) < 0.5
        ring = np.abs(np.mgrid[-4:5, -4:5]).max(0)
        dark[:8, :8] = np.isin(ring, (0, 1, 3))[1:, 1:]
        self._modules(np.rot90(dark, int(self._random.integers(4))), self._random.uniform(1.7, 6))

    def chart(self) -> None:
        """Axes with figures, and curves or columns."""
        random, (width, height), scale = self._random, self.image.size, self._scale
        size = scale * int(random.integers(8, 15))
        left, bottom = 3 * size, max(size, height - 2 * size)
        for y in range(bottom, size, -int(size * random.uniform(2, 4))):
            self._write(0, y - size // 2, str(random.integers(1000)), size)
            self._pen.line(
                (left, y, width if random.random() < 0.5 else left + size // 2, y), self._ink, scale
            )
        self._pen.line([(left, 0), (left, bottom), (width, bottom)], self._ink, scale)
        places = range(left + size, width + 2 * size, int(size * random.uniform(2, 5)))
        for x in places:
            self._write(x, bottom + size // 3, str(random.integers(100)), size)
        for _ in range(random.integers(1, 4)):
            colour, points = self._new_ink(coloured=1), [(x, random.uniform(0, bottom)) for x in places]
            if random.random() < 0.7:
                self._pen.line(points, colour, scale * int(random.integers(1, 4)))
                continue
            for x, y in points:
                self._pen.rectangle((x, y, x + size, bottom), colour)

    def blank(self) -> None:
        """Nothing, so that a plain rectangle is not taken for print."""

    def _word(self, figures: float) -> str:
        random = self._random
        if random.random() < figures:
            number = str(random.integers(10 ** random.integers(1, 6)))
            return number + random.choice(
                [f"{random.choice(list('..,:-/'))}{random.integers(100):02}", "", "%"]
            )
        if self._font and self._font.suffix == ".ttc":
            # Collections are how Chinese fonts come.
            return "".join(map(chr, random.integers(*HAN, 3)))
        word = "".join(LETTERS[index] for index in random.integers(len(LETTERS), size=random.integers(1, 9)))
        ending = random.choice(list(string.punctuation + ",." * 20)) if random.random() < 0.2 else ""
        return random.choice([word, word, word, word.title(), word.upper()]) + ending

    def _new_ink(self, coloured: float = 0.25) -> Colour:
        """Darker or lighter than the paper. A fifth of inks are faded."""
        random = self._random
        assert isinstance(self._paper, int)
        extreme = 0 if self._paper > 110 else 255
        strength = random.uniform(0.2, 0.6) if random.random() < 0.2 else random.uniform(0.7, 1.1)
        tint = random.normal(0, 70 if random.random() < coloured else 3, 3)
        grey = self._paper + strength * (extreme - self._paper)
        return tuple((grey + tint - tint @ [0.3, 0.59, 0.11]).clip(0, 255).astype(int).tolist())

    def _write(self, x: float, y: float, text: str, size: int) -> None:
        font = _font(self._font, size)
        self._pen.text((x, y), text, self._ink, font)
        self._marker.rectangle(self._pen.textbbox((x, y), text, font), 255)

    def _modules(self, dark: np.ndarray, side: float) -> None:
        side = (round(side) if self._scale == 1 else side) * self._scale
        height = len(dark) * side if len(dark) > 1 else self._random.uniform(20, 90) * self._scale
        mask = Image.fromarray(dark).resize((round(dark.shape[1] * side), round(height)))
        corner = 6 * self._scale, 6 * self._scale
        self.image.paste(self._ink, corner, mask)
        self.marks.paste(Image.new("L", mask.size, 255), corner)


CONTENTS = {
    _Panel.lines: 0.64,
    _Panel.bars: 0.07,
    _Panel.squares: 0.07,
    _Panel.chart: 0.1,
    _Panel.blank: 0.12,
}


def random_page(photo: np.ndarray, fonts: Sequence[Path], random: np.random.Generator) -> Page:
    """Returns a square of a few panels, on paper or on a part of `photo`. Without `fonts` it has Pillow's."""
    is_worn = random.random() < 0.6
    # Screens draw type at its own size. Anything else is drawn larger, and shrunk.
    scale = 2 if is_worn or random.random() < 0.3 else 1
    side, on_paper = SIDE * scale, random.random() < 0.6
    part = photo[random.integers(len(photo) // 2) :, random.integers(photo.shape[1] // 2) :][:SIDE, :SIDE]
    image, marks = Image.fromarray(part).resize((side, side)), Image.new("L", (side, side))
    for index in range(random.integers(1, 4)):
        fills_the_page = on_paper and not index
        size = np.full(2, side) if fills_the_page else random.integers([side // 6, side // 12], 4 * side // 5)
        left, top = random.integers(side - size + 1).tolist()
        ground = image.crop((left, top, *np.add(size, (left, top)).tolist()))
        if on_paper or random.random() < 0.6:
            ground.paste(_paper(random), (0, 0, *ground.size))
        panel = _Panel(ground, fonts[int(random.integers(len(fonts)))] if fonts else None, scale, random)
        list(CONTENTS)[random.choice(len(CONTENTS), p=list(CONTENTS.values()))](panel)
        image.paste(panel.image, (left, top))
        marks.paste(panel.marks, (left, top))
    if random.random() < 0.08:
        turn = Image.Transpose(random.integers(Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270 + 1))
        image, marks = image.transpose(turn), marks.transpose(turn)
    if is_worn:
        image, marks = _askew((image, marks), random)
    image, marks = image.reduce(scale), marks.reduce(scale)
    return Page(np.asarray(worn(image, random) if is_worn else image), np.asarray(marks) > 127)


def _paper(random: np.random.Generator) -> Colour:
    """White, off-white, dark, or any colour."""
    greys = 255, random.uniform(150, 250), random.uniform(0, 60), 128
    kind = random.choice(4, p=[0.3, 0.35, 0.15, 0.2])
    return tuple((greys[kind] + random.normal(0, (0, 8, 8, 70)[kind], 3)).clip(0, 255).astype(int).tolist())


def _askew(images: Sequence[Image.Image], random: np.random.Generator) -> list[Image.Image]:
    """Turns and tilts square images alike, and keeps only what lies within them."""
    side, angle = images[0].width, random.normal(0, random.choice([0.01, 0.05, 0.25]))
    turning = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) @ turning + random.normal(0, 0.04, (4, 2))
    corners = (1 + corners / np.abs(corners).max()) * side / 2
    quad = Image.Transform.QUAD, corners.flatten().tolist(), Image.Resampling.BILINEAR
    return [image.transform(image.size, *quad) for image in images]


def worn(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Returns an RGB image as a scanner or a camera leaves it: blurred, unevenly lit, noisy, often a JPEG."""
    values = np.asarray(image.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.9) ** 2 * 1.2)), np.float32)
    light = Image.fromarray(random.normal(0, random.choice([0.02, 0.12]), (3, 3)).astype(np.float32))
    values *= random.uniform(0.7, 1) + np.asarray(light.resize(image.size))[..., None]
    shape = image.height, image.width, random.choice([1, 3])
    values += random.standard_normal(shape, np.float32) * 2 ** random.uniform(-1, 2.8)
    image = Image.fromarray(values.clip(0, 255).round().astype(np.uint8))
    if random.random() < 0.5:
        image.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(60, 96)))
        return Image.open(file)
    return image
