"""Matching distorted files with their references, and scoring each pair."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from ...codec.images.reading import images_under
from ...common.devices import choose_device
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ...metric import load_measure
from ..text_tables import markdown
from .cached_scores import Compared, read_alike


def match_files(reference: Path, distorted: Path) -> list[Compared]:
    """Pairs up two files, a file and a folder of its distortions, or two folders, by name less suffix."""
    for path in (reference, distorted):
        if not path.exists():
            raise ClipcodecError(f"{path}: no such file or folder")
    found = images_under(distorted) if distorted.is_dir() else [distorted]
    if not found:
        raise ClipcodecError(f"no images in {distorted}")
    if not reference.is_dir():
        return [(reference, path) for path in found]
    references: dict[Path, Path] = {}
    for path in images_under(reference):
        if (first := references.setdefault(path.relative_to(reference).with_suffix(""), path)) != path:
            raise ClipcodecError(f"{first} and {path} have one name, so either could be the reference")
    names = [
        path.relative_to(distorted if distorted.is_dir() else distorted.parent).with_suffix("")
        for path in found
    ]
    if lonely := [path for path, name in zip(found, names, strict=True) if name not in references]:
        raise ClipcodecError(f"{lonely[0]} has no reference in {reference}")
    if distorted.is_dir() and (unmatched := sorted(references.keys() - set(names))):
        raise ClipcodecError(f"{references[unmatched[0]]} has no counterpart in {distorted}")
    return [(references[name], path) for path, name in zip(found, names, strict=True)]


@torch.no_grad()
def score_files(
    files: Sequence[Compared], names: Sequence[str], device: str | None, precision: Precision
) -> list[dict[str, Any]]:
    """Returns a row for each pair of files, with their paths and each named measure's value."""
    measures, chosen = {name: load_measure(name, device, precision) for name in names}, choose_device(device)
    rows = []
    for reference, distorted in tqdm(files, unit="image", leave=False, delay=1, disable=None):
        images = read_alike(reference, [distorted]).to(chosen).split(1)
        rows.append(
            {"reference": str(reference), "distorted": str(distorted)}
            | {name: measure(*images).item() for name, measure in measures.items()}
        )
    return rows


def as_table(rows: Sequence[dict[str, Any]], names: Sequence[str]) -> str:
    """Lays out what `score_files` returned as Markdown, with the means if there are several rows."""
    lines = [{"image": row["distorted"]} | {name: f"{row[name]:.4f}" for name in names} for row in rows]
    if len(rows) > 1:
        lines.append({"image": "mean"} | {name: f"{fmean(row[name] for row in rows):.4f}" for name in names})
    return markdown(lines)
