"""The image codecs that a sweep compares."""

from .by_name import load_codec
from .conventional import PILLOW_CODECS, PillowCodec
from .interface import CodecError, Coded, ImageCodec, Uncompressed
from .learned import LearnedCodec

__all__ = [
    "PILLOW_CODECS",
    "CodecError",
    "Coded",
    "ImageCodec",
    "LearnedCodec",
    "PillowCodec",
    "Uncompressed",
    "load_codec",
]
