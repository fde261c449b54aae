"""Reads prices and codes back from files, beside AVIF of the same size: `python tests/legibility.py FONT...`.

Give fonts that no model was trained on. The scenes are drawn here, apart from those that training draws.
"""

import io
import re
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import zxingcpp
from clipcodec.codec import Codec
from clipcodec.evaluation.codecs.conventional import PILLOW_CODECS
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from skimage import data

QUALITIES = 0, 25, 50, 75, 100, None
AVIF = PILLOW_CODECS["avif-ssim"]  # the stronger tune on text
PHOTOS = data.coffee, data.rocket, data.chelsea, data.astronaut


class Scene(NamedTuple):
    """A picture, what it says, and where each price is. Codes have no boxes."""

    image: Image.Image
    says: list[str]
    boxes: list[tuple[float, ...]]


def photo(random, size=(640, 480)):
    return Image.fromarray(PHOTOS[random.integers(len(PHOTOS))]()).resize(size, Image.Resampling.LANCZOS)


def price(random):
    return f"{random.integers(10, 1000)}.{random.integers(100):02}"


def prices(random, font, size, rows=6, columns=4, ink="black", paper="white"):
    image = Image.new("RGB", (size * (5 * columns + 1), size * (2 * rows + 1)), paper)
    scene, pen, face = Scene(image, [], []), ImageDraw.Draw(image), ImageFont.truetype(font, size)
    for row, column in np.ndindex(rows, columns):
        corner, text = (size * (5 * column + 1), size * (2 * row + 1)), price(random)
        pen.text(corner, text, ink, face)
        scene.says.append(text)
        scene.boxes.append(np.add(pen.textbbox(corner, text, face), np.array([-1, -1, 1, 1]) * size * 0.4))
    return scene


def code(random, kind, module):
    text = "".join(map(str, random.integers(10, size=40 if kind == "QRCode" else 12)))
    drawn = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind)).to_image()
    image = Image.fromarray(np.array(drawn)).convert("RGB")
    size = [round(side * module) for side in image.size]
    return Scene(image.resize(np.multiply(image.size, 8).tolist(), 0).resize(size, Image.BOX), [text], [])


def worn(scene, random, blur, noise, shade):
    """A little askew, blurred, unevenly lit and noisy, and saved as a JPEG."""
    image = scene.image.rotate(random.normal(0, 0.5), Image.BICUBIC, fillcolor=scene.image.getpixel((0, 0)))
    values = np.asarray(image.filter(ImageFilter.GaussianBlur(blur)), float)
    values *= np.linspace(1 - shade, 0.97, image.width)[:, None]
    values += random.normal(0, noise, (*values.shape[:2], 1))
    Image.fromarray(values.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=90)
    return scene._replace(image=Image.open(file).convert("RGB"))


def placed(scene, ground, random):
    corner = tuple(random.integers(np.subtract(ground.size, scene.image.size)).tolist())
    ground.paste(scene.image, corner)
    return Scene(ground, scene.says, [np.add(box, corner * 2) for box in scene.boxes])


def screenshot(random, font):
    screen = Image.new("RGB", (800, 500), "#f2f3f7")
    screen.paste("#27408b", (0, 0, 800, 40))
    ImageDraw.Draw(screen).text((12, 10), "File   Edit   Orders", "white", ImageFont.truetype(font, 15))
    screen.paste(photo(random, (380, 420)), (400, 60))
    ink, paper = [("#1a0dab", "white"), ("#d4d4d4", "#1e1e1e"), ("#c00", "#ffe")][random.integers(3)]
    table = prices(random, font, 12, ink=ink, paper=paper)
    screen.paste(table.image, (30, 90))
    return Scene(screen, table.says, [np.add(box, (30, 90) * 2) for box in table.boxes])


def chart(random, font):
    figure, says = Figure((6.4, 4.8), dpi=100), [price(random) for _ in range(10)]
    axes = figure.subplots()
    bars = axes.bar(range(10), list(map(float, says)), color=[f"C{index}" for index in range(10)])
    labels = axes.bar_label(bars, says, padding=5, font=FontProperties(fname=font, size=8))
    figure.savefig(file := io.BytesIO(), format="png")
    edges = (label.get_window_extent().padded(4).extents for label in labels)
    boxes = [(left, 480 - top, right, 480 - bottom) for left, bottom, right, top in edges]
    return Scene(Image.open(file).convert("RGB"), says, boxes)


def scenes(font, random):
    """Yields each kind of scene with its name."""
    for size in (11, 14, 40):
        yield "clean", prices(random, font, size)
    yield "scanned", worn(prices(random, font, 13), random, 0.5, 4, 0.05)
    yield "scanned", worn(prices(random, font, 14, ink="#999", paper="#eee8dc"), random, 0.4, 3, 0.05)
    yield "photographed", worn(prices(random, font, 16, paper="#e8e0d0"), random, 0.9, 5, 0.45)
    for size in (12, 20):
        label = prices(random, font, size, 4, 2, paper="#f4f0e0")
        yield "label in a photo", worn(placed(label, photo(random), random), random, 0.5, 2, 0.2)
    yield "screenshot", screenshot(random, font)
    yield "chart", chart(random, font)
    for name, kind, module in (("bar code", "Code128", 1.9), ("QR code", "QRCode", 2.7)):
        yield name, worn(code(random, kind, module), random, 0.4, 3, 0.1)
        yield name, worn(placed(code(random, kind, module), photo(random), random), random, 0.4, 2, 0.2)


@cache
def _ocr():
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})


def read_prices(image, boxes):
    lines = (_ocr()(image.crop(tuple(box)), use_det=False, use_cls=False).txts for box in boxes)
    return " ".join(line[0] for line in lines if line)


def right_and_wrong(scene, image, read=read_prices):
    """Counts what is read as it was written, and what is read as something else that could be true."""
    if scene.boxes:
        found = Counter(re.findall(r"\d+\.\d\d", read(image, scene.boxes).replace(",", ".")))
    else:
        found = Counter(result.text for result in zxingcpp.read_barcodes(image))
    return np.array([(found & Counter(scene.says)).total(), (found - Counter(scene.says)).total()])


def avif_of_size(image, size):
    """At the highest quality whose payload is no larger, or else at the lowest."""
    fitting = bisect_right(range(1, 101), size, key=lambda quality: AVIF.round_trip(image, quality).counted)
    return AVIF.round_trip(image, fitting).image


def tally(codec, fonts, qualities=QUALITIES, read=read_prices):
    """Returns, by scene and quality: how many there are, our right and wrong, AVIF's, and our bytes."""
    totals, random = defaultdict(int), np.random.default_rng(0)
    for name, scene in (one for font in fonts for one in scenes(font, random)):
        for quality in qualities:
            file = codec.compress(scene.image, quality, exact=False)
            pictures = codec.decompress(file), avif_of_size(scene.image, len(file))
            counts = [right_and_wrong(scene, picture, read) for picture in pictures]
            totals[name, quality] += np.concatenate([[len(scene.says)], *counts, [len(file)]])
    return totals


def show(totals):
    print("Right and wrong for clipcodec / for AVIF, at", *dict.fromkeys(quality for _, quality in totals))
    for name in dict.fromkeys(name for name, _ in totals):
        rows = [row for (scene, _), row in totals.items() if scene == name]
        print(f"| {name}, {rows[0][0]}", *("{1}, {2} / {3}, {4}".format(*row) for row in rows), sep=" | ")


if __name__ == "__main__":
    show(tally(Codec.load(), sys.argv[1:]))
