"""The image codecs that a sweep compares."""

from .interface import Coded, ImageCodec, Uncompressed
from .learned import LearnedCodec
from .loading import load_codec
from .standard import PILLOW_CODECS, PillowCodec

__all__ = [
    "PILLOW_CODECS",
    "Coded",
    "ImageCodec",
    "LearnedCodec",
    "PillowCodec",
    "Uncompressed",
    "load_codec",
]
