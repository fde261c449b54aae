"""Telling users what to install. The base install has no torch."""

from importlib.util import find_spec

from .errors import ClipcodecError


def require_torch(for_what: str) -> None:
    """Raises an error that gives the install command, unless torch is there."""
    if find_spec("torch") is None:
        raise ClipcodecError(f"{for_what} needs PyTorch: run `pip install torch`")
