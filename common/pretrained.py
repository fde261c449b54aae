"""Loading pretrained models by name."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import ClipcodecError, first_line


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns an unknown name or a failed download into one line."""
    try:
        yield
    except (ClipcodecError, ModuleNotFoundError):
        raise
    # Each library has errors of its own, and a connection that drops has the HTTP library's.
    except Exception as error:
        raise ClipcodecError(
            f"cannot load the model '{name}': {first_line(error)} "
            "(without a connection, copy it into the Hugging Face cache that HF_HOME names)"
        ) from error
