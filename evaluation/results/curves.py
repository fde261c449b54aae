"""A results folder: one JSON file a codec, with every image's rate and evidence."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ...common.atomic_writes import write_atomically
from ...common.errors import ClipcodecError

SUFFIX = ".curve.json"
UNCOMPRESSED = "uncompressed"
# After a codec's name: its best curve over these scales.
BEST, SCALES = "@best", (1, 0.75, 0.5, 0.25)
# The tasks whose scores are in decibels, by the option that asks for each. All others are in percent.
DECIBEL_TASKS = {"psnr": "PSNR (dB)", "ms-ssim": "MS-SSIM (dB)"}


class Setting(BaseModel):
    """What a curve was measured on.

    `tasks` gives each score's version: its judge, its protocol and its labels.

    `disk_bytes` is the room that the images' files take, in whole blocks. `folder` is where they lie, if they
    were coded whole. `latest` names the scores of the last run, which the advice is about.
    """

    dataset: str
    protocol: str
    images: int
    digest: str
    tasks: dict[str, str]
    source_bytes: int | None = None
    disk_bytes: int | None = None
    notes: list[str] = []
    folder: str | None = None
    latest: list[str] = []

    def has_images_of(self, other: "Setting") -> bool:
        """Tells whether both coded the same images in the same way."""
        return (self.digest, self.protocol) == (other.digest, other.protocol)


class Point(BaseModel):
    """One codec at one quality.

    `values` has each image's evidence, for the tasks that were measured at this quality.

    `stored_bytes` is the sum of the coded pictures' files. `disk_bytes` is the room that the compressed set
    would take: in whole blocks, with transparency, and with the images that are stored exactly.
    """

    quality: int | float
    bpp: list[float]
    values: dict[str, list[Any]]
    stored_bytes: int | None = None
    disk_bytes: int | None = None


class Example(BaseModel):
    """One decoded image with the predictions drawn on, as a base64 WebP."""

    id: str
    bpp: float
    picture: str
    captions: list[str]


class Curve(BaseModel):
    """One codec on one set: the contents of a `.curve.json` file.

    With a `short_side`, larger pictures were shrunk, and judged so. `options` are those of `compress`.
    """

    format: Literal[1, 2] = 2
    setting: Setting
    codec: str
    codec_version: str
    trained_through: list[str] = []
    software: dict[str, str] = {}
    ids: list[str]
    points: list[Point]
    examples: list[Example] = []
    short_side: int | None = None
    options: list[str] | None = None

    @property
    def is_conventional(self) -> bool:
        """Whether the codec is one that was not learned. A version starts with its library's name."""
        return self.codec_version.startswith(("Pillow ", "imagecodecs ", "ffmpeg "))


def decides_advice(task: str) -> bool:
    """Tells whether a score must stay within the tolerance.

    Where a classifier is unsure, even an invisible change moves its answer, so only sure ones must stay.
    """
    others = "top-5 (%)", "predictions kept (%)", "top-1 kept (%)"
    return task.endswith("(%)") and not task.endswith(others)


def curve_path(folder: Path, codec: str) -> Path:
    """Returns where a codec's curve lies."""
    return folder / f"{codec}{SUFFIX}"


def write_curve(curve: Curve, folder: Path) -> None:
    """Writes a curve into a results folder, in place of any of the same name."""
    write_atomically(curve_path(folder, curve.codec), curve.model_dump_json().encode())


def read_curve(path: Path) -> Curve:
    """Reads one curve's file, of any release."""
    try:
        return Curve.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ClipcodecError(f"{path} is damaged, or is from a newer clipcodec") from error


def read_curves(folder: Path) -> Iterator[Curve]:
    """Yields a folder's curves one at a time, since a large set's are large."""
    first = None
    for path in sorted(folder.glob(f"[!.]*{SUFFIX}")):
        curve = read_curve(path)
        if first is None:
            first = curve.setting
        if not curve.setting.has_images_of(first):
            raise ClipcodecError(f"{path} was measured on other images than the files beside it")
        yield curve
