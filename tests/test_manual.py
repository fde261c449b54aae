"""The manual's examples run, and its links lead somewhere.

A block after `<!-- not run: REASON -->` is only parsed. Training, effort and `--keep` are cut to one step.
Exporting and the demo take minutes and have tests of their own, so here they are left out.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from clipcodec.codec.engine.weights import save_model
from clipcodec.common.toml_settings import read_settings
from clipcodec.evaluation.sweep.plan import Plan
from clipcodec.scripts.main import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def commands(block):
    return block.replace("\\\n", "").splitlines()


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def readers_files(cli, photo, photos):
    """All that the examples take for granted."""
    small = photo.resize((96, 96))
    for name in ("photo.jpg", "decoded.png", "originals/a.png", "decoded/a.jpg", "street/a.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        small.save(name)
    Path("imagenet/val/n04266014").mkdir(parents=True)
    small.save("imagenet/val/n04266014/a.JPEG")
    labels = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 96, "height": 96}],
        "categories": [{"id": 1, "name": "pedestrian"}, {"id": 2, "name": "forklift"}],
        "annotations": [{"image_id": 1, "category_id": kind, "bbox": [3, 3, 65, 90]} for kind in (1, 2)],
    }
    Path("street/labels.json").write_text(json.dumps(labels))
    Path("my_module.py").write_text("import numpy\ndef predict(image):\n    return numpy.array(image) / 255")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(not skipped for skipped, *_ in blocks(page))], ids=page_name
)
def test_the_examples_run(cli, readers_files, page, monkeypatch):
    def save_without_exporting(network, backbones, _photos, path, *_):
        save_model(network, path, backbones)

    for module in ("run", "export.run"):
        monkeypatch.setattr(f"clipcodec.codec.training.{module}.export_model", save_without_exporting)
    monkeypatch.setattr("clipcodec.scripts.demo.run", lambda _: 0)
    monkeypatch.setattr("clipcodec.codec.encoder.kept_files.EFFORT", 1)
    monkeypatch.setattr("clipcodec.codec.encoder.keeping.LADDER", (50,))
    monkeypatch.setattr("clipcodec.codec.encoder.keeping.SECOND_CHANCES", ())
    for skipped, language, block in blocks(page):
        if skipped or language == "text":
            continue
        if language == "python" and block.startswith("# ") and block.split()[1].endswith(".py"):
            Path(block.split()[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, {})
        elif language == "toml":
            Path(block.split()[1]).write_text(
                block.replace("minutes = 20", "steps = 1\nexport = false"), encoding="utf-8"
            )
        else:
            for line in commands(block):
                line = re.sub(r"--minutes \d+", "--steps 1", line)
                run(cli, re.sub(r"(-steps|--effort) \d+", r"\1 1", line))


def run(cli, line):
    if "|" in line:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True, env=os.environ | {"PATH": path})
    else:
        status, _, errors = cli(*shlex.split(line, comments=True)[1:])
        assert status == 0, errors


def test_the_commands_that_are_not_run_have_known_options(cli):
    lines = [
        line for page in PAGES for skipped, _, block in blocks(page) if skipped for line in commands(block)
    ]
    ours = [found[1] for line in lines if (found := re.search(r"clipcodec(?:\.scripts)? (.*)", line))]
    assert ours and all(build_parser().parse_args(shlex.split(line, comments=True)) for line in ours)
    assert all(read_settings(Plan, path).sets for path in ROOT.glob("docs/*.toml"))


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
