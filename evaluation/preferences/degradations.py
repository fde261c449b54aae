"""The paper's 66 distortions. Our own models stand in for its two learned codecs."""

import io
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage

from ..codecs import LearnedCodec

Distortion = Callable[[Image.Image, np.random.Generator], Image.Image]

QUALITIES = (10, 15, 20, 25, 30, 40, 50, 70)
LEARNED_QUALITIES = (20, 35, 50, 65, 80, 95)


def all_distortions(learned: Sequence[LearnedCodec]) -> dict[str, Distortion]:
    """Returns each way to degrade a photo, by a name like `jpeg420_10`."""
    families: dict[str, tuple[Callable[..., Image.Image], Sequence[float]]] = {
        "jpeg420": (partial(_saved, format="jpeg", subsampling=2), QUALITIES),
        "jpeg444": (partial(_saved, format="jpeg", subsampling=0), QUALITIES),
        "webp": (partial(_saved, format="webp"), QUALITIES),
        "bilinear": (partial(_rescaled, Image.Resampling.BILINEAR), (0.35, 0.5, 0.75, 0.85)),
        "bicubic": (partial(_rescaled, Image.Resampling.BICUBIC), (0.35, 0.5, 0.75, 0.85)),
        "noise": (_gaussian_noise, (0.01, 0.02, 0.03)),
        "poisson": (_photon_noise, (1, 0.6, 0.4)),
        "blur": (_blurred, (0.8, 1.2, 1.8, 2.4)),
        "motion": (_smeared, (9, 13)),
        "chroma": (_chroma_shifted, (6, 12)),
        "gamma": (_gamma, (0.75, 0.9, 1.1, 1.25)),
        "contrast": (_contrast, (0.7, 0.85, 1.15, 1.25)),
    }
    for codec in learned:
        families[codec.name] = (
            partial(_coded, codec),
            codec.qualities if codec.one_rate else LEARNED_QUALITIES,
        )
    return {
        f"{name}_{level}": partial(apply, level)
        for name, (apply, levels) in families.items()
        for level in levels
    }


def _picture(values: np.ndarray, mode: str = "RGB") -> Image.Image:
    return Image.frombytes(mode, values.shape[1::-1], values.round().clip(0, 255).astype(np.uint8).tobytes())


def _saved(quality: int, image: Image.Image, _: object, format: str, **options: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, format, quality=quality, **options)
    return Image.open(file).convert("RGB")


def _coded(codec: LearnedCodec, quality: int, image: Image.Image, _: object) -> Image.Image:
    return codec.round_trip(image, quality).image


def _rescaled(method: Image.Resampling, scale: float, image: Image.Image, _: object) -> Image.Image:
    small = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(small, method).resize(image.size, method)


def _gaussian_noise(deviation: float, image: Image.Image, random: np.random.Generator) -> Image.Image:
    return _picture(random.normal(np.asarray(image), 255 * deviation))


def _photon_noise(photons: float, image: Image.Image, random: np.random.Generator) -> Image.Image:
    return _picture(random.poisson(np.asarray(image, float) * photons) / photons)


def _blurred(deviation: float, image: Image.Image, _: object) -> Image.Image:
    return _picture(ndimage.gaussian_filter(np.asarray(image, np.float32), deviation, axes=(0, 1)))


def _smeared(length: int, image: Image.Image, _: object) -> Image.Image:
    return _picture(ndimage.uniform_filter1d(np.asarray(image, np.float32), length, axis=1))


def _chroma_shifted(most: float, image: Image.Image, random: np.random.Generator) -> Image.Image:
    shift = np.array([0, *random.uniform(-most, most, 2)])
    return _picture(np.asarray(image.convert("YCbCr")) + shift, "YCbCr").convert("RGB")


def _gamma(power: float, image: Image.Image, _: object) -> Image.Image:
    return _picture(255 * (np.asarray(image) / 255) ** power)


def _contrast(factor: float, image: Image.Image, _: object) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(factor)
