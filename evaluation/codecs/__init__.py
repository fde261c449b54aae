"""The image codecs that a sweep compares."""

from .by_name import load_codec
from .conventional import PILLOW_CODECS, PillowCodec
from .interface import Coded, ImageCodec, Uncompressed
from .learned import LearnedCodec

__all__ = [
    "PILLOW_CODECS",
    "Coded",
    "ImageCodec",
    "LearnedCodec",
    "PillowCodec",
    "Uncompressed",
    "load_codec",
]
