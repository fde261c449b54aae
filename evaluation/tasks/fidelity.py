"""Closeness in pixels."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..datasets import Sample

HIGHEST_PSNR = 100.0


def psnr(reference: Image.Image, decoded: Image.Image) -> float:
    """Over 8-bit RGB. It is capped, so that one exact image cannot make a mean infinite."""
    error = np.square(np.asarray(reference, np.float32) - np.asarray(decoded)).mean(dtype=np.float64)
    return float(-10 * np.log10(max(error / 255**2, 10 ** (-HIGHEST_PSNR / 10))))


class PSNR:
    name, version = "PSNR (dB)", "8-bit RGB, mean over images"

    def measure(self, samples: Sequence[Sample], decoded: Sequence[Image.Image]) -> list[float]:
        return [psnr(sample.image, image) for sample, image in zip(samples, decoded, strict=True)]
