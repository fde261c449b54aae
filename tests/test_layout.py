import ast
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["checkpoints", "metric", "codec", "evaluation", "scripts"]


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = {path.parent.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    assert set(listed["packages"]) == {".".join(["clipcodec", *folder.parts]) for folder in folders}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    for path in (ROOT / layer).rglob("*.py"):
        package = ".".join(["clipcodec", *path.relative_to(ROOT).parent.parts])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                imported = resolve_name("." * node.level + (node.module or ""), package).split(".")[1]
                assert LAYERS.index(imported) <= LAYERS.index(layer), path
