"""Random pictures of what photos lack: flat colour, text, line art, noise, and very dark or bright scenes."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

MOST_SHAPES = {"text": 0, "flat": 1, "few shapes": 4, "many shapes": 24}
KINDS = ("dark or bright", "noise", *MOST_SHAPES)


def random_drawing(photo: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns uint8 pixels in the shape of `photo`, which some kinds of drawing start from."""
    kind = KINDS[random.integers(len(KINDS))]
    if kind == "dark or bright":
        dimmed = photo * random.uniform(0.02, 0.3)
        return (dimmed if random.random() < 0.5 else 255 - dimmed).round().astype(np.uint8)
    if kind == "noise":
        noise = random.normal(0, 2 ** random.uniform(1, 6), (*photo.shape[:2], random.choice([1, 3])))
        return (noise + (photo if random.random() < 0.5 else _colour(random))).clip(0, 255).astype(np.uint8)
    # Drawn at twice the size, so that shrinking smooths the edges.
    height, width = photo.shape[:2]
    canvas = Image.new("RGB", (2 * width, 2 * height), _colour(random))
    pen, ink = ImageDraw.Draw(canvas), _colour(random)
    if kind == "text":
        size = int(random.integers(20, 90))
        font = ImageFont.load_default(size)
        letters = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20)
        for top in range(0, canvas.height, round(size * random.uniform(1.2, 2.5))):
            pen.text((0, top), "".join(random.choice(letters, 2 * canvas.width // size)), ink, font)
    for _ in range(random.integers(MOST_SHAPES[kind] + 1)):
        corners = np.sort(random.random((2, 2)) * canvas.size, axis=0).flatten().tolist()
        shape = (pen.rectangle, pen.ellipse)[random.integers(2)]
        shape(corners, _colour(random) if random.random() < 0.5 else None, ink, int(random.integers(1, 7)))
        pen.line((random.random((2, 2)) * canvas.size).flatten().tolist(), ink, int(random.integers(1, 7)))
    return np.asarray(canvas.reduce(2))


def _colour(random: np.random.Generator) -> tuple[int, ...]:
    """Often black, white or saturated."""
    return tuple(np.resize(random.integers(-100, 356, random.choice([1, 3, 3])).clip(0, 255), 3).tolist())
