"""Print is stored as AVIF, which has tools for flat colour and repeated letters, and invents nothing."""

import io

import numpy as np
from PIL import AvifImagePlugin, Image

from ...common.errors import ClipcodecError
from ...common.processes import usable_threads
from ..bitstream.container import PIXELS_A_BYTE
from ..bitstream.layout import Patch


def patch_of(pixels: np.ndarray, left: int, top: int, quality: int) -> Patch:
    """Codes uint8 RGB pixels, which lie at this corner, at one of AVIF's own qualities."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    options = {"subsampling": "4:4:4", "speed": 6, "autotiling": False, "advanced": {"tune": "ssim"}}
    image.save(file, "avif", quality=quality, max_threads=usable_threads(), **options)
    if (lacking := image.width * image.height // PIXELS_A_BYTE - file.tell()) > 0:
        file.write((lacking + 8).to_bytes(4) + b"free" + bytes(lacking))
    return Patch(left, top, *image.size, file.getvalue())


def image_of(patch: Patch) -> Image.Image:
    """Decodes a patch to RGB."""
    try:
        image = AvifImagePlugin.AvifImageFile(io.BytesIO(patch.avif))
        if image.size != (patch.width, patch.height):
            raise ValueError("a patch has another size than it claims")
        return image.convert("RGB")
    except (OSError, SyntaxError, ValueError, RuntimeError, EOFError) as error:
        raise ClipcodecError(f"the file is damaged: {error}") from error
