"""Loading pretrained models by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pickle import UnpicklingError

from safetensors import SafetensorError

from ..checkpoints.errors import ClipcodecError


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turns an unknown name or a failed download into one line."""
    try:
        yield
    except (
        OSError,
        EOFError,
        LookupError,
        RuntimeError,
        ValueError,
        UnpicklingError,
        SafetensorError,
    ) as error:
        raise ClipcodecError(
            f"cannot load the model '{name}': {(str(error) or repr(error)).splitlines()[0]} "
            "(without a connection, copy it into the Hugging Face cache that HF_HOME names)"
        ) from error
