"""Images to bytes and back."""

from typing import TYPE_CHECKING

from ..common.errors import ClipcodecError

if TYPE_CHECKING:
    from .api import Codec

__all__ = ["ClipcodecError", "Codec"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that reading a file's header does not wait for torch.
    if name == "Codec":
        from .api import Codec

        return Codec
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
