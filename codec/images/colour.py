"""What files declare about tone and colour. Each kind of declaration is turned into an ICC profile."""

import io
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageCms

from ...common.errors import ClipcodecError

# The x and y of white, red, green and blue.
Primaries = tuple[float, ...]
SRGB = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)

# By their codes in ITU-T H.273. 2 is "unspecified". Like browsers, we show video's usual curve as sRGB's.
_PRIMARIES = {
    1: SRGB,
    2: SRGB,
    5: (0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_GAMMAS = {1: None, 2: None, 4: 2.2, 5: 2.8, 6: None, 8: 1.0, 13: None, 14: None, 15: None}
_HDR = {16: "PQ", 18: "HLG"}

_D50 = np.array([0.9642, 1, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


class ColourSpace(NamedTuple):
    """An RGB space. Light is a value to the power `gamma`, and None stands for sRGB's curve."""

    primaries: Primaries = SRGB
    gamma: float | None = None

    def profile(self, grey: bool) -> bytes | None:
        """Returns an ICC profile for a grey or a colour image, or None for sRGB, which needs none."""
        if self.gamma is None and (grey or np.allclose(self.primaries, SRGB, atol=0.002)):
            return None
        if self.gamma is None:
            curve = b"para" + struct.pack(">4xH2x", 3) + _fixed_point(_SRGB_CURVE)
        else:
            curve = b"para" + struct.pack(">4xH2x", 0) + _fixed_point([self.gamma])
        if grey:
            return _icc_profile(b"GRAY", {b"kTRC": curve})
        tags = {}
        for name, colour in zip((b"r", b"g", b"b"), _colorants(self.primaries).T, strict=True):
            tags[name + b"XYZ"] = b"XYZ \0\0\0\0" + _fixed_point(colour)
            tags[name + b"TRC"] = curve
        return _icc_profile(b"RGB ", tags)


ADOBE_RGB = ColourSpace((0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 2.2)


def from_code_points(primaries: int, transfer: int) -> ColourSpace:
    """Returns the space that PNG's `cICP` chunk, or the `nclx` box of AVIF and HEIC, names."""
    if transfer in _HDR:
        raise ClipcodecError(f"it is an HDR image ({_HDR[transfer]}): export it as an ordinary one first")
    if primaries not in _PRIMARIES or transfer not in _GAMMAS:
        raise ClipcodecError(
            f"its colour space (primaries {primaries}, transfer {transfer}) is unknown: export it as sRGB"
        )
    return ColourSpace(_PRIMARIES[primaries], _GAMMAS[transfer])


def spans_a_gamut(primaries: Primaries) -> bool:
    """Tells sound primaries from damaged ones: a white with no luminance, or three colours on a line."""
    corners = np.column_stack([np.reshape(primaries[2:], (3, 2)), np.ones(3)])
    return primaries[1] > 0 and abs(np.linalg.det(corners)) > 0.01


def is_grey(image: Image.Image) -> bool:
    """Tells whether an image has one channel, apart from any transparency."""
    return Image.getmodebase(image.mode) == "L"


def in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """Converts an image from its ICC profile to sRGB.

    Like viewers, it ignores a profile that is damaged or is for another colour space.
    """
    try:
        if is_grey(image):
            # LittleCMS's shortcut is coarse in a grey profile's shadows, so each level takes the long way.
            ramp = Image.frombytes("L", (256, 1), bytes(range(256)))
            levels = _converted(ramp, profile, ImageCms.Flags.NOOPTIMIZE).getchannel("G")
            return image.convert("L").point(levels.tobytes())
        return _converted(
            image if image.mode == "CMYK" else image.convert("RGB"), profile, ImageCms.Flags.NONE
        )
    except ImageCms.PyCMSError:
        return image


def _converted(image: Image.Image, profile: bytes, flags: ImageCms.Flags) -> Image.Image:
    srgb = ImageCms.createProfile("sRGB")
    converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB", flags=flags)
    assert converted is not None
    return converted


def _colorants(primaries: Primaries) -> np.ndarray:
    """The matrix from linear RGB to XYZ, adapted to the white that ICC profiles use."""
    x, y = np.reshape(primaries, (4, 2)).T
    chromaticities = np.stack([x, y, 1 - x - y])
    white, colours = chromaticities[:, 0] / y[0], chromaticities[:, 1:]
    to_xyz = colours * np.linalg.solve(colours, white)
    gains = (_BRADFORD @ _D50) / (_BRADFORD @ white)
    return np.linalg.solve(_BRADFORD, gains[:, None] * _BRADFORD @ to_xyz)


def _fixed_point(values: ArrayLike) -> bytes:
    return (65536 * np.asarray(values)).round().astype(">i4").tobytes()


def _icc_profile(space: bytes, tags: dict[bytes, bytes]) -> bytes:
    """A display profile of version 4: a header of 128 bytes, a table of the tags, and their contents."""
    tags = tags | {b"wtpt": b"XYZ \0\0\0\0" + _fixed_point(_D50)}
    table, offset = len(tags).to_bytes(4), 132 + 12 * len(tags)
    for name, contents in tags.items():
        table += struct.pack(">4sII", name, offset, len(contents))
        offset += len(contents)
    fields = offset, 4, b"mntr", space, b"XYZ ", b"acsp", _fixed_point(_D50)
    return struct.pack(">I4xB3x4s4s4s12x4s28x12s48x", *fields) + table + b"".join(tags.values())
