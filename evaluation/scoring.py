"""Scoring distorted files against their references, and showing where evidence was lost."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from matplotlib import colormaps
from PIL import Image
from torchvision.transforms.v2.functional import to_pil_image
from tqdm import tqdm

from ..checkpoints.errors import ClipcodecError
from ..codec.atomic_writes import write_atomically
from ..codec.images.reading import IMAGE_SUFFIXES
from ..codec.images.writing import image_file
from ..codec.walking import files_under
from ..metric import MLCLIPSim, load_measure
from ..metric.precision import Precision, choose_device
from .preferences.measuring import Compared, read_alike
from .tables import markdown

# One scale for every image, so that maps can be compared.
HOTTEST = 0.4


def match_files(reference: Path, distorted: Path) -> list[Compared]:
    """Two files; a file and a folder of its distortions; or two folders, matched by name less suffix."""
    for path in (reference, distorted):
        if not path.exists():
            raise ClipcodecError(f"{path}: no such file or folder")
    found = files_under(distorted, IMAGE_SUFFIXES) if distorted.is_dir() else [distorted]
    if not found:
        raise ClipcodecError(f"no images in {distorted}")
    if not reference.is_dir():
        return [(reference, path) for path in found]
    references: dict[Path, Path] = {}
    for path in files_under(reference, IMAGE_SUFFIXES):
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
    means = [{"distorted": "mean"} | {name: fmean(row[name] for row in rows) for name in names}] * (
        len(rows) > 1
    )
    return markdown(
        [
            {"image": row["distorted"]} | {name: f"{row[name]:.4f}" for name in names}
            for row in [*rows, *means]
        ]
    )


def heat_map_paths(files: Sequence[Compared], distorted: Path, output: Path) -> list[Path]:
    """`output` itself for one file, or a folder that mirrors `distorted`. None may exist yet."""
    paths = (
        [output / f"{path.relative_to(distorted)}.png" for _, path in files]
        if distorted.is_dir()
        else [output]
    )
    if taken := [path for path in paths if path.exists()]:
        raise ClipcodecError(f"{taken[0]} exists")
    return paths


@torch.no_grad()
def write_heat_maps(
    files: Sequence[Compared], paths: Sequence[Path], device: str | None, precision: Precision
) -> None:
    metric = MLCLIPSim.load(device=device, precision=precision)
    for (reference, distorted), path in zip(files, paths, strict=True):
        images = read_alike(reference, [distorted])
        heat = metric.heat_map(*images.to(choose_device(device)).split(1))[0].cpu().numpy() / HOTTEST
        grey = to_pil_image(images[1]).convert("L").convert("RGB")
        colours = Image.fromarray(colormaps["inferno"](heat, bytes=True)[..., :3]).resize(
            grey.size, Image.Resampling.BICUBIC
        )
        write_atomically(path, image_file(Image.blend(grey, colours, 0.65), path))
