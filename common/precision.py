"""The number formats that a user can ask for, and the range that float pixels may have."""

from typing import Literal, get_args

from .errors import ClipcodecError

Precision = Literal["auto", "float32", "bfloat16"]
# Resizing overshoots [0, 1], and a decoder more so. Past these, an image is on another scale, such as 0-255.
WIDEST_REFERENCE, WIDEST_DISTORTED = (-0.25, 1.25), (-0.5, 1.5)


def check_precision(precision: str) -> None:
    """Raises an error unless it is a `Precision`."""
    if precision not in get_args(Precision):
        raise ClipcodecError(f"precision is 'auto', 'float32' or 'bfloat16', not {precision!r}")
