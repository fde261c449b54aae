"""Compressing with `keep`: what the judge is shown, and what becomes of an image that no quality keeps."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from PIL import Image, ImageOps

from ...common.errors import ClipcodecError
from ..images.arrays import AnyImage, as_raster
from ..images.exact import exact_file
from ..images.raster import Raster
from .encoder import Encoder
from .keeping import Decode, smallest_keeping
from .pictures import picture_or_exact_file
from .settings import Settings

PIXELS_AT_ONCE = 2_000_000
EFFORT, LARGEST_FOR_EFFORT = 4, 512 * 512


def kept_files(
    encoder: Encoder, decodings: Sequence[Decode], images: Iterable[AnyImage], settings: Settings
) -> list[bytes]:
    """Returns each image's smallest file that keeps the whole original's answer, or else an exact one."""
    rasters = (as_raster(image, settings.exact) for image in images)
    return [file for group in _groups(rasters) for file in _files(encoder, decodings, group, settings)]


def with_effort(settings: Settings, pixels: int) -> Settings:
    """Aims some effort at a judge that allows it, unless the caller has chosen one or it would take long."""
    through = settings.keep and settings.keep.through
    if settings.effort or not through or pixels > LARGEST_FOR_EFFORT:
        return settings
    return settings._replace(effort=EFFORT, through=through)


def _groups(rasters: Iterable[Raster]) -> Iterator[list[Raster]]:
    group, pixels = [], 0
    for raster in rasters:
        group.append(raster)
        if (pixels := pixels + raster.image.width * raster.image.height) >= PIXELS_AT_ONCE:
            yield group
            group, pixels = [], 0
    yield group


def _files(
    encoder: Encoder, decodings: Sequence[Decode], rasters: list[Raster], settings: Settings
) -> list[bytes]:
    assert settings.keep
    pictures = [picture_or_exact_file(raster, settings) for raster in rasters]
    pictures = [
        one if isinstance(one, bytes) else one._replace(found=encoder.print_in(one, settings))
        for one in pictures
    ]
    lossy = [index for index, picture in enumerate(pictures) if not isinstance(picture, bytes)]
    efforts = [
        with_effort(settings, one.pixels[..., 0].size) for one in pictures if not isinstance(one, bytes)
    ]

    def encode(indices: list[int], quality: int) -> list[bytes]:
        files = {}
        for chosen in dict.fromkeys(efforts[index] for index in indices):
            some = [index for index in indices if efforts[index] == chosen]
            coded = encoder.files(
                (pictures[lossy[index]] for index in some), chosen._replace(quality=quality)
            )
            files.update(zip(some, coded, strict=True))
        return [files[index] for index in indices]

    def as_shown(decode: Decode, files: list[bytes]) -> list[Image.Image]:
        return [Raster(_upright(image)).picture() for image in decode(files)]

    originals = [rasters[index].picture() for index in lossy]
    found = iter(
        smallest_keeping(settings.keep, originals, encode, [partial(as_shown, one) for one in decodings])
    )
    return [
        picture if isinstance(picture, bytes) else next(found) or _without_loss(raster, settings)
        for raster, picture in zip(rasters, pictures, strict=True)
    ]


def _upright(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _without_loss(raster: Raster, settings: Settings) -> bytes:
    if settings.drop_in and raster.orientation > 1:
        raise ClipcodecError("no quality keeps its answer, and an exact file would lose its orientation tag")
    picture = raster.picture(keep_alpha=True)
    return exact_file(picture.convert(raster.image.mode) if settings.drop_in else picture)
