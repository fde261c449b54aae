"""A results folder: one JSON file a codec, with every image's rate and evidence."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ..checkpoints.errors import ClipcodecError
from ..codec.files import write_atomically

SUFFIX = ".curve.json"
UNCOMPRESSED = "uncompressed"


class Setting(BaseModel):
    """`tasks` gives each score's version: its judge, its protocol and its labels."""

    dataset: str
    protocol: str
    images: int
    digest: str
    tasks: dict[str, str]
    source_bytes: int | None = None

    def has_images_of(self, other: "Setting") -> bool:
        return (self.digest, self.protocol) == (other.digest, other.protocol)


class Point(BaseModel):
    quality: int
    bpp: list[float]
    values: dict[str, list[Any]]
    stored_bytes: int | None = None


class Example(BaseModel):
    """One decoded image with the predictions drawn on, as a base64 WebP."""

    id: str
    bpp: float
    picture: str
    captions: list[str]


class Curve(BaseModel):
    format: Literal[1, 2] = 2
    setting: Setting
    codec: str
    codec_version: str
    trained_through: list[str] = []
    software: dict[str, str] = {}
    ids: list[str]
    points: list[Point]
    examples: list[Example] = []


def curve_path(folder: Path, codec: str) -> Path:
    return folder / f"{codec}{SUFFIX}"


def write_curve(curve: Curve, folder: Path) -> None:
    write_atomically(curve_path(folder, curve.codec), curve.model_dump_json().encode())


def read_curve(path: Path) -> Curve:
    try:
        return Curve.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ClipcodecError(f"{path} is damaged, or is from a newer clipcodec") from error


def read_curves(folder: Path) -> Iterator[Curve]:
    """One at a time, since a large set's are large."""
    first = None
    for path in sorted(folder.glob(f"[!.]*{SUFFIX}")):
        curve = read_curve(path)
        if not curve.setting.has_images_of(first := first or curve.setting):
            raise ClipcodecError(f"{path} was measured on other images than the files beside it")
        yield curve
