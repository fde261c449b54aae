import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["checkpoints", "metric", "codec", "evaluation", "scripts"]


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    for path in (ROOT / layer).rglob("*.py"):
        package = ".".join(["clipcodec", *path.relative_to(ROOT).parent.parts])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                imported = resolve_name("." * node.level + (node.module or ""), package).split(".")[1]
                assert LAYERS.index(imported) <= LAYERS.index(layer), path
