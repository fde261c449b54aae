"""Pictures of where a distorted image lost what CLIP saw in its reference."""

from collections.abc import Sequence
from pathlib import Path

import torch
from matplotlib import colormaps
from PIL import Image
from torchvision.transforms.v2.functional import to_pil_image

from ...codec.images.writing import image_file
from ...common.atomic_writes import write_atomically
from ...common.devices import choose_device
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ...metric import MLCLIPSim
from .cached_scores import Compared, read_alike

# One scale for every image, so that maps can be compared.
HOTTEST = 0.4


def heat_map_paths(files: Sequence[Compared], distorted: Path, output: Path) -> list[Path]:
    """Returns `output` itself for one file, or paths in it that mirror `distorted`. None may exist yet."""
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
    """Writes each distorted image in grey, with ML-CLIPSim's loss at each patch in colour over it."""
    metric = MLCLIPSim.load(device=device, precision=precision)
    for (reference, distorted), path in zip(files, paths, strict=True):
        images = read_alike(reference, [distorted])
        heat = metric.heat_map(*images.to(choose_device(device)).split(1))[0].cpu().numpy() / HOTTEST
        grey = to_pil_image(images[1]).convert("L").convert("RGB")
        colours = Image.fromarray(colormaps["inferno"](heat, bytes=True)[..., :3]).resize(
            grey.size, Image.Resampling.BICUBIC
        )
        write_atomically(path, image_file(Image.blend(grey, colours, 0.65), path))
