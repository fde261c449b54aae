"""Telling users what to install. The base install has no torch."""

from importlib.util import find_spec

from .errors import ClipcodecError


def require(package: str, for_what: str) -> None:
    """Raises an error that gives the install command, unless the package is there."""
    if find_spec(package) is None:
        raise ClipcodecError(f"{for_what} needs {package}: run `pip install {package}`")
