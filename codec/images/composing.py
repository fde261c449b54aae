"""Carrying out a file's layout on its decoded pixels."""

from PIL import ExifTags, Image

from ..bitstream.alpha import read_alpha
from ..bitstream.container import Contents
from .patches import image_of
from .reading import TURNS

# Every other turn undoes itself.
UNDOING = {6: 8, 8: 6}


def page_image(file: Contents) -> Image.Image:
    """Returns the image that a file of patches alone opens as."""
    return composed(file, Image.new("RGB", (file.width, file.height)))


def composed(file: Contents, image: Image.Image) -> Image.Image:
    """Returns the image that a file opens as, given the RGB picture that its streams decode to."""
    layout = file.layout
    if layout.canvas:
        image = image.resize(layout.canvas, Image.Resampling.LANCZOS)
    for patch in layout.patches:
        image.paste(image_of(patch), (patch.left, patch.top))
    if file.alpha:
        image.putalpha(Image.fromarray(read_alpha(file.alpha, *image.size)))
    if layout.frame:
        orientation = layout.frame.orientation
        if orientation in TURNS:
            image = image.transpose(TURNS[UNDOING.get(orientation, orientation)])
        image = image.convert(file.mode).resize(file.size, Image.Resampling.BICUBIC)
    image.info = info_of(file)
    return image


def info_of(file: Contents) -> dict:
    """Returns the `info` of a picture's image."""
    info = {}
    if file.original_size:
        info["original_size"] = file.original_size
    if file.layout.frame and file.layout.frame.orientation in TURNS:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = file.layout.frame.orientation
        info["exif"] = exif.tobytes()
    return info
