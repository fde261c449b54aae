"""What a TIFF file's tags say and Pillow does not heed."""

import io
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from ...common.errors import ClipcodecError

SIGNATURES = tuple(TiffImagePlugin.PREFIXES)

Tags = TiffImagePlugin.ImageFileDirectory_v2
_REDUCED, _MASK = 1, 4  # bits of NewSubfileType
_COLOUR_BANDS = {2: 3, 5: 4, 6: 3, 8: 3}  # by PhotometricInterpretation. The others have one.
_WHITE_IS_ZERO, _UNSPECIFIED = 0, 0


def _directories(data: bytes) -> Iterator[Tags]:
    is_big = 43 in data[2:4]
    header, file, seen = data[: 16 if is_big else 8], io.BytesIO(data), set()
    offset = Tags(header).next
    while 0 < offset < len(data) and offset not in seen:
        seen.add(offset)
        file.seek(offset)
        tags = Tags(header)
        tags.load(file)
        yield tags
        offset = tags.next


def main_page(data: bytes) -> int:
    """Returns the frame that holds the image, among its thumbnails and overviews.

    Refuses what would be lost.
    """
    pages = []
    for frame, tags in enumerate(_directories(data)):
        kind = tags.get(ExifTags.Base.NewSubfileType, 0)
        if kind & _MASK:
            raise ClipcodecError("its transparency is a separate mask page: save it as an alpha band")
        if not kind & _REDUCED:
            _check_bands(tags)
            pages.append(frame)
        if len(pages) > 1:
            raise ClipcodecError("animations and multi-page images are not supported")
    if not pages:
        raise ClipcodecError("it has no full-size page: it is cut short, or is a camera's raw file")
    return pages[0]


def _check_bands(tags: Tags) -> None:
    bands = tags.get(ExifTags.Base.SamplesPerPixel, 1)
    colours = _COLOUR_BANDS.get(tags.get(ExifTags.Base.PhotometricInterpretation, 0), 1)
    if bands > colours + 1 or _UNSPECIFIED in tags.get(ExifTags.Base.ExtraSamples, ()):
        raise ClipcodecError(
            f"it has {bands} bands, and some are neither colour nor transparency: "
            "save each band as a file of its own"
        )


def bits(tags: Tags) -> int:
    """Returns the bits of a sample."""
    return max(tags.get(ExifTags.Base.BitsPerSample, (1,)))


def in_declared_tone(image: Image.Image, tags: Tags) -> Image.Image:
    """Returns deep grey with black at 0 and white at 65,535. Both changes can be undone exactly."""
    if bits(tags) == 12:
        return Image.fromarray((np.asarray(image) * (65535 / 4095)).round().astype(np.uint16))
    if bits(tags) == 16 and tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        return Image.fromarray(65535 - np.asarray(image))
    return image
