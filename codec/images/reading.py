"""Any still image as a `Raster`: upright, with all that its file declares applied or refused by name."""

import io
import os
import re
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from ...common.errors import ClipcodecError
from ...common.walking import files_under
from ..bitstream.container import MOST_PIXELS, SUFFIX, check_size, is_clc_data
from ..bitstream.layout import QUARTER_TURNS
from . import jpeg, png, tiff
from .colour import ADOBE_RGB, ColourSpace, from_code_points, is_grey
from .raster import Raster, shrunk_size

# JPEG XL is listed so that a folder's photos in it fail by name.
_SUFFIXES = (
    "apng avif bmp clc gif heic heif hif j2k jfif jif jp2 jpe jpeg jpg jpx jxl mpo "
    "pbm pfm pgm png pnm ppm qoi tga tif tiff webp"
)
IMAGE_SUFFIXES = frozenset(f".{name}" for name in _SUFFIXES.split())
register_heic = cache(register_heif_opener)

# What turns an image upright, by its EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Modes that no file keeps, and the ordinary ones that hold the same.
_ORDINARY_MODES = {"La": "LA", "RGBa": "RGBA", "RGBX": "RGB", "PA": "RGBA"}
# Pillow has no one error for a malformed file.
_MALFORMED = (OSError, SyntaxError, ValueError, TypeError, LookupError, EOFError, RuntimeError, struct.error)


def allow_large_images() -> None:
    """Sets Pillow up for a process of our own."""
    # Pillow's own guard is below our limit, which is checked before any pixel is read.
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)
    # Pillow warns of damaged metadata, which we do without.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def is_image_name(path: str) -> bool:
    """Tells whether a path has an image's suffix, and is not hidden."""
    name = path.rpartition("/")[2]
    return not name.startswith(".") and name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def has_image_signature(data: bytes) -> bool:
    """Tells whether bytes that have no name begin as a photo's file does."""
    is_in_boxes = data[4:8] == b"ftyp" and data[8:12] in (b"avif", b"heic", b"heix", b"mif1")
    is_webp = data.startswith(b"RIFF") and data[8:12] == b"WEBP"
    is_plain = data.startswith((jpeg.SIGNATURE, png.SIGNATURE, *tiff.SIGNATURES))
    return is_plain or is_in_boxes or is_webp or is_clc_data(data)


def holds_clc(path: Path) -> bool:
    """Tells a `.clc` file by its contents, whatever it is called."""
    with suppress(OSError), path.open("rb") as file:
        return is_clc_data(file.read(4))
    return False


def images_under(folder: Path) -> list[Path]:
    """Lists the images in a tree, but not a `.clc` file that lies beside its original."""
    paths = files_under(folder, IMAGE_SUFFIXES)
    twins = compressed_twins(map(str, paths))
    return [path for path in paths if str(path) not in twins]


def compressed_twins(paths: Iterable[str]) -> set[str]:
    """Returns those `.clc` files among `paths` whose names `compress` gives to the outputs of the others."""
    compressed, others = set(), []
    for path in paths:
        if path.endswith(SUFFIX):
            compressed.add(path)
        else:
            others.append(path)
    return compressed.intersection(
        stem + SUFFIX for path in others for stem in (path, path.rpartition(".")[0])
    )


def read_image(path: Path, upright: bool = True, short_side: int | None = None) -> Image.Image:
    """Reads a file's picture as RGB, on white. Errors name the file. `short_side` is as for `read_raster`."""
    with naming(path):
        return read_raster(path.read_bytes(), upright, short_side).picture()


def read_raster(data: bytes, upright: bool = True, short_side: int | None = None) -> Raster:
    """Decodes the bytes of an image file. With `short_side`, a JPEG photo comes shrunk, which is quicker."""
    with _as_our_errors():
        raster = _raster(_open(data), data, upright, short_side)
        # Data is never shrunk.
        return _raster(_open(data), data, upright) if raster.original and raster.is_data else raster


def raster_of(image: Image.Image, short_side: int | None = None) -> Raster:
    """Takes a caller's Pillow image, and consults its file if that is still at hand."""
    with _as_our_errors():
        data = _file_behind(image)
        is_unread = data.startswith(jpeg.SIGNATURE) and getattr(image, "tile", None) and not image.tell()
        if short_side and is_unread and _open(data).size == image.size:
            return read_raster(data, short_side=short_side)
        return _raster(image, data, upright=True)


def read_frame(path: Path) -> tuple[tuple[int, int], int]:
    """Returns the size that `read_image(path, upright=False)` has, and the orientation that it leaves out."""
    with naming(path), _as_our_errors():
        image = _open(path.read_bytes())
        # Pillow turns a TIFF file itself.
        return image.size, 1 if image.format == "TIFF" else _orientation(image)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts a file's name before the errors about it."""
    try:
        yield
    except (ClipcodecError, OSError) as error:
        raise ClipcodecError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise ClipcodecError("not an image in a format that Pillow reads") from None
    except ClipcodecError:
        raise
    except (*_MALFORMED, Image.DecompressionBombError) as error:
        raise ClipcodecError(f"cannot read the image: {error}") from error


def _open(data: bytes) -> Image.Image:
    register_heic()
    if is_clc_data(data):
        # Not at the top, since the plugin needs the codec, which needs this.
        from ..pillow_plugin import ClcImageFile

        return ClcImageFile(io.BytesIO(data))
    if data.startswith(png.SIGNATURE):
        data = png.without_bad_metadata(data)
    try:
        return Image.open(io.BytesIO(data))
    except (UnidentifiedImageError, ValueError):
        if data.startswith(jpeg.SIGNATURE):
            return Image.open(io.BytesIO(jpeg.without_bad_metadata(data)))
        if data[4:12] == b"ftypavif":
            # Its EXIF item gets a type that no reader knows. AVIF keeps the orientation elsewhere.
            return Image.open(io.BytesIO(re.sub(rb"(?s)(infe.{8})Exif", rb"\1none", data, count=1)))
        if data.startswith(tiff.SIGNATURES):
            tiff.main_page(data)
            raise ClipcodecError("Pillow does not read this TIFF file's kind of bands or samples") from None
        raise


def _file_behind(image: Image.Image) -> bytes:
    if image.format not in ("PNG", "JPEG", "MPO", "TIFF", "AVIF"):
        return b""
    if (file := getattr(image, "fp", None)) and not getattr(file, "closed", False):
        file.seek(0)
        return file.read()
    path = Path(os.fsdecode(getattr(image, "filename", "")))
    return path.read_bytes() if path.is_file() else b""


def _raster(image: Image.Image, data: bytes, upright: bool, short_side: int | None = None) -> Raster:
    """`data` is the image's file, or empty."""
    _choose_frame(image, data)
    check_size(*image.size)
    rounded = _has_deep_colour(image, data)
    whole, small = image.size, shrunk_size(image.size, short_side)
    # Only JPEG can be read at a half, a quarter or an eighth of its size.
    drafted = image.draft(None, small) if small != whole and data.startswith(jpeg.SIGNATURE) else None
    image = _loaded(image, data)
    # The caller's image is left as it was.
    values = image.convert(_ORDINARY_MODES[image.mode]) if image.mode in _ORDINARY_MODES else image.copy()
    original = None
    if drafted and image.size != whole:
        values, original = values.resize(small, Image.Resampling.LANCZOS, drafted[1]), whole
    values.info = {}
    if image.format == "TIFF" and image.mode.startswith("I;16"):
        values = tiff.in_declared_tone(values, _tiff_tags(image))
    key = image.info.get("transparency")
    if isinstance(key, int | tuple | bytes):
        if rounded:
            values.putalpha(png.keyed_alpha(image, data))
        else:
            values.info["transparency"] = key
    space = _declared_space(image, data)
    profile = space.profile(is_grey(values)) if space else image.info.get("icc_profile")
    if isinstance(profile, bytes):
        values.info["icc_profile"] = profile
    if (orientation := _orientation(image) if upright else 1) in TURNS:
        values = values.transpose(TURNS[orientation])
    if original and orientation in QUARTER_TURNS:
        original = original[1], original[0]
    return Raster(values, rounded, orientation, original)


def _choose_frame(image: Image.Image, data: bytes) -> None:
    if image.format == "TIFF" and data:
        image.seek(tiff.main_page(data))
        return
    # A phone's JPEG may embed a second view, and a Photoshop file's frames are its layers.
    if getattr(image, "n_frames", 1) > 1 and image.format not in ("MPO", "PSD") and not _is_stereo(image):
        raise ClipcodecError("animations and multi-page images are not supported")


def _is_stereo(image: Image.Image) -> bool:
    """Whether a HEIC file's other images are only the views for each eye."""
    groups = image.info.get("entity_groups", [])
    views = {view for group in groups if group["type"] == "ster" for view in group["images"]}
    return {image.tell(), *views} >= set(range(getattr(image, "n_frames", 1)))


def _has_deep_colour(image: Image.Image, data: bytes) -> bool:
    if data.startswith(png.SIGNATURE):
        return png.has_deep_colour(data)
    if len(image.getbands()) == 1:
        return False
    if image.format == "PPM":
        tiles = getattr(image, "tile", [])
        return any(tile.codec_name != "raw" and tile.args[-1] > 255 for tile in tiles)
    return image.format == "TIFF" and tiff.bits(_tiff_tags(image)) > 8


def _loaded(image: Image.Image, data: bytes) -> Image.Image:
    is_png, is_jpeg = data.startswith(png.SIGNATURE), data.startswith(jpeg.SIGNATURE)
    if (is_png and len(data) < png.fewest_bytes(data)) or (is_jpeg and len(data) < jpeg.fewest_bytes(image)):
        raise ClipcodecError(f"the file is truncated: it cannot hold {image.width}x{image.height} pixels")
    try:
        image.load()
    except (OSError, ValueError, SyntaxError):
        if is_jpeg:
            return jpeg.load_unterminated(data)
        if not is_png:
            raise
        # A caller's image trips over the metadata that follows its pixels.
        image = _open(data)
        image.load()
    return image


def _declared_space(image: Image.Image, data: bytes) -> ColourSpace | None:
    """None where the image's own ICC profile holds, or sRGB if it has none."""
    if image.format == "PNG" or "gamma" in image.info or "chromaticity" in image.info:
        return png.declared_space(image, data)
    if image.info.get("icc_profile"):
        return None
    if codes := image.info.get("nclx_profile"):
        return from_code_points(codes["color_primaries"], codes["transfer_characteristics"])
    # Pillow does not pass on this box, which comes before the pixels.
    if image.format == "AVIF" and (box := re.search(rb"(?s)colrnclx(....)", data.partition(b"mdat")[0])):
        return from_code_points(*struct.unpack(">HH", box[1]))
    # How cameras mark Adobe RGB, by the DCF standard.
    rule = _exif_value(image, ExifTags.Interop.InteropIndex, ExifTags.IFD.Interop)
    return ADOBE_RGB if image.mode == "RGB" and rule == "R03" else None


def _orientation(image: Image.Image) -> int:
    orientation = _exif_value(image, ExifTags.Base.Orientation)
    return int(orientation) if orientation in TURNS else 1


def _exif_value(image: Image.Image, tag: int, directory: int | None = None) -> Any:
    """None if the tag is absent, or too damaged to read."""
    try:
        exif = image.getexif()
        return (exif.get_ifd(directory) if directory else exif).get(tag)
    except (*_MALFORMED, AttributeError):
        return None


def _tiff_tags(image: Any) -> tiff.Tags:
    return image.tag_v2
