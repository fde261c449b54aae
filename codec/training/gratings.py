"""Fences, cages, grilles and blinds, drawn over photos. Unlike a bar code's, their bars are evenly spaced."""

import numpy as np

NARROWEST_PERIOD, WIDEST_PERIOD = 2.5, 24  # in pixels


def with_grating(grey: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns a uint8 grey square with bars or a lattice over a part of it."""
    side, angle = len(grey), random.normal(0, random.choice([0.02, 0.1, 1]))
    cover = _bars(side, angle, random)
    if random.random() < 0.4:
        cover = np.maximum(cover, _bars(side, angle + random.normal(np.pi / 2, 0.15), random))
    top, left = random.integers(-side // 2, side // 2, 2).clip(0)
    height, width = random.integers(side // 4, 3 * side // 2, 2)
    part = np.s_[top : top + height, left : left + width]
    values, bar, gap = grey.astype(np.float32), *random.uniform(0, 255, 2)
    # The photo shows through a fence, but hardly through a grille.
    values[part] += random.choice([0, 0.5, 0.9]) * (gap - values[part])
    values[part] += random.uniform(0.5, 1) * cover[part] * (bar - values[part])
    return np.rot90(values, random.integers(4)).round().astype(np.uint8)


def _bars(side: int, angle: float, random: np.random.Generator) -> np.ndarray:
    """How much of each pixel is covered, by parallel bars that are seen in perspective."""
    rows, columns = np.mgrid[:side, :side].astype(np.float32) / side - 0.5
    tilt = random.normal(0, 0.15, 2).clip(-0.5, 0.5)
    across = (
        side * (columns * np.cos(angle) + rows * np.sin(angle)) / (1 + tilt[0] * rows + tilt[1] * columns)
    )
    period = NARROWEST_PERIOD * (WIDEST_PERIOD / NARROWEST_PERIOD) ** random.random()
    from_the_middle = np.abs(across % period - period / 2)
    half_width, blur = period * random.uniform(0.05, 0.3), random.uniform(1, 2)
    return (0.5 + (half_width - from_the_middle) / blur).clip(0, 1)
