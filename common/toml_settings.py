"""Reading a TOML file into a checked model, with faults in one line."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import ClipcodecError
from .text_files import read_text

Settings = TypeVar("Settings", bound=BaseModel)


def read_settings(kind: type[Settings], path: Path, overrides: dict[str, Any] | None = None) -> Settings:
    """Reads a TOML file into a pydantic model. `overrides` replace its top-level keys."""
    try:
        return checked(kind, tomllib.loads(read_text(path)) | (overrides or {}), f"{path}: ")
    except tomllib.TOMLDecodeError as error:
        raise ClipcodecError(f"{path} is not TOML: {error}") from error


def checked(kind: type[Settings], values: dict[str, Any], where: str = "") -> Settings:
    """Builds a pydantic model from `values`. An error lists every fault in one line, after `where`."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = (
            ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
            for fault in error.errors()
        )
        raise ClipcodecError(where + "; ".join(faults)) from error
