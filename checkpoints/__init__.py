"""The shipped weights, their manifest, and the recipes that made them."""

import tomllib
from pathlib import Path

from ..common.errors import ClipcodecError, first_line

FOLDER = Path(__file__).parent
DEFAULT_MODEL, FINE_MODEL = "clipsim", "clipsim-fine"
PRINT_FINDER = FOLDER / "finders/print.safetensors"
# The SHA-256 of `clipsim-3`, which the ledgers of 0.4.0 and 0.5.0 record for the default model.
EARLIER_DEFAULT = "2b0c02d27ff684b3b91c75c8e8b1d52655dd06f8167bd682e12a92dab327e030"
HUB = "hf:"


def shipped_models() -> dict[str, str]:
    """Returns each shipped model's identity in hexadecimal, by its name."""
    return tomllib.loads((FOLDER / "manifest.toml").read_text(encoding="utf-8"))


def shipped_name(identity: bytes) -> str | None:
    """Returns the name of the shipped model that has this identity, if one has."""
    return next((name for name, known in shipped_models().items() if known == identity.hex()), None)


def find_model(name_or_path: str | Path) -> Path:
    """Returns a model's file, given a shipped name, a path, or `hf:OWNER/REPOSITORY[@REVISION][/FILE]`."""
    if str(name_or_path).startswith(HUB):
        return _download(str(name_or_path))
    return _find(
        "model", name_or_path, {name: FOLDER / f"models/{name}.safetensors" for name in shipped_models()}
    )


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    parts = name.removeprefix(HUB).split("/", 2)
    repository, _, revision = "/".join(parts[:2]).partition("@")
    file = parts[2] if parts[2:] else "model.safetensors"
    try:
        return Path(hf_hub_download(repository, file, revision=revision or None))
    # A connection that drops raises the HTTP library's own errors, which share no base with the others.
    except Exception as error:
        raise ClipcodecError(
            f"cannot download {name} ({first_line(error)}): "
            f"fetch {file} from {repository} another way, and give its path in place of this name"
        ) from error


def shipped_recipes() -> dict[str, Path]:
    """Returns each shipped recipe's file, by its name."""
    return {path.stem: path for path in sorted(FOLDER.glob("recipes/*.toml"))}


def find_recipe(name_or_path: str | Path) -> Path:
    """Returns a recipe's file, given a shipped name or a path."""
    return _find("recipe", name_or_path, shipped_recipes())


def _find(kind: str, name_or_path: str | Path, shipped: dict[str, Path]) -> Path:
    if name_or_path in shipped:
        return shipped[str(name_or_path)]
    if Path(name_or_path).is_file():
        return Path(name_or_path)
    raise ClipcodecError(f"no {kind} '{name_or_path}': give a file, or one of {', '.join(shipped)}")
