"""Loading the user's own Python objects by name."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import ClipcodecError


def import_named(name: str) -> tuple[ModuleType, Any]:
    """Imports `module:name`, and returns the module and the object. Every such name is resolved here."""
    module_name, _, attribute = name.partition(":")
    # As `python -m` does, so that a file in the working folder can be named.
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = import_module(module_name)
        return module, getattr(module, attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise ClipcodecError(f"cannot load '{name}', which should be module:name: {error}") from error
