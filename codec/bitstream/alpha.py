"""Transparency, kept exactly: each row's difference from the one above, deflated."""

import zlib

import numpy as np

from ...common.errors import ClipcodecError


def write_alpha(alpha: np.ndarray) -> bytes:
    """Codes uint8 opacities, shaped (height, width)."""
    return zlib.compress(np.diff(alpha, axis=0, prepend=np.uint8(0)).tobytes())


def read_alpha(data: bytes, width: int, height: int) -> np.ndarray:
    """Decodes what `write_alpha` wrote. It inflates no more than the image can hold."""
    try:
        differences = zlib.decompressobj().decompress(data, width * height + 1)
        return np.frombuffer(differences, np.uint8).reshape(height, width).cumsum(0, np.uint8)
    except (zlib.error, ValueError) as error:
        raise ClipcodecError("the file is damaged: its transparency is malformed") from error
