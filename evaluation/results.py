"""A results folder: one JSON file a codec, with every image's rate and values."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from ..checkpoints.errors import ClipcodecError
from ..codec.files import write_atomically

SUFFIX = ".curve.json"
UNCOMPRESSED = "uncompressed"


class Setting(BaseModel):
    """What all the curves of a folder share."""

    dataset: str
    protocol: str
    images: int
    digest: str
    tasks: dict[str, str]


class Point(BaseModel):
    quality: int
    bpp: list[float]
    values: dict[str, list[float]]


class Curve(BaseModel):
    format: Literal[1] = 1
    setting: Setting
    codec: str
    codec_version: str
    ids: list[str]
    points: list[Point]

    def per_image(self, task: str) -> np.ndarray:
        """Shaped (points, 2, images): rates, then values."""
        return np.array([(point.bpp, point.values[task]) for point in self.points])

    def means(self, task: str) -> np.ndarray:
        """Each point's (bpp, score)."""
        return self.per_image(task).mean(-1)


def write_curve(curve: Curve, folder: Path) -> None:
    write_atomically(folder / f"{curve.codec}{SUFFIX}", curve.model_dump_json().encode())


def read_curves(folder: Path) -> dict[str, Curve]:
    curves: dict[str, Curve] = {}
    for path in sorted(folder.glob(f"[!.]*{SUFFIX}")):
        try:
            curve = Curve.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise ClipcodecError(f"{path} is damaged, or is from a newer clipcodec") from error
        if any(curve.setting != other.setting for other in curves.values()):
            raise ClipcodecError(f"{path} was measured on other images or tasks than the files beside it")
        curves[curve.codec] = curve
    return curves
