import ast
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["common", "checkpoints", "metric", "codec", "evaluation", "scripts"]
# Within `codec`, too, the lower folders know nothing of the higher ones.
NEVER_IMPORTS = {
    "codec/bitstream": ["torch", "clipcodec.codec.networks"],
    "codec/bulk": ["torch"],
    "codec/networks": ["clipcodec.codec.engine"],
    "codec/engine": ["clipcodec.codec.encoder", "clipcodec.codec.training", "clipcodec.codec.api"],
    "codec/encoder": ["clipcodec.codec.training"],
    "codec/api.py": ["clipcodec.codec.training", "clipcodec.codec.bulk"],
}


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = {path.parent.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    assert set(listed["packages"]) == {".".join(["clipcodec", *folder.parts]) for folder in folders}


def imports(path):
    """The modules that a source file imports, ours by their full names."""
    package = ".".join(["clipcodec", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    forbidden = {folder: list(names) for folder, names in NEVER_IMPORTS.items()}
    forbidden[layer] = [f"clipcodec.{higher}" for higher in LAYERS[LAYERS.index(layer) + 1 :]]
    for path in (ROOT / layer).rglob("*.py"):
        banned = [
            name for folder in forbidden if path.is_relative_to(ROOT / folder) for name in forbidden[folder]
        ]
        for module in imports(path):
            assert not any(f"{module}.".startswith(f"{name}.") for name in banned), f"{path} imports {module}"
