"""Every measure, by name."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from ..common.devices import choose_device, choose_dtype
from ..common.errors import ClipcodecError
from ..common.precision import Precision
from .clipsim.pooling import EmbeddingPooling, load_pooling
from .clipsim.similarity import MLCLIPSim
from .measure import Measure
from .rivals import vgg
from .rivals.patch_cosine import DINO, ConvolutionalSimilarity, DinoSimilarity
from .rivals.pixels import MSSSIM, PSNR


class Entry(NamedTuple):
    """How to build a measure for a number type, and the network that it looks through, if any."""

    build: Callable[[torch.dtype], Measure]
    backbone: str | None = None


def _convolutional(backbone: str, stages: int) -> Entry:
    return Entry(lambda _: ConvolutionalSimilarity(backbone, stages), backbone)


MEASURES = {
    "clipsim": Entry(lambda dtype: MLCLIPSim(load_pooling("default"), "whole", dtype), "clip"),
    "clipsim-fast": Entry(lambda dtype: MLCLIPSim(load_pooling("fast"), "whole", dtype), "clip"),
    "clipsim-paper": Entry(lambda dtype: MLCLIPSim(load_pooling("paper"), "paper", dtype), "clip"),
    "clip": Entry(lambda dtype: MLCLIPSim(EmbeddingPooling(), "whole", dtype), "clip"),
    "psnr": Entry(lambda _: PSNR()),
    "ms-ssim": Entry(lambda _: MSSSIM()),
    "lpips": Entry(vgg.LPIPS, vgg.BACKBONE),
    "dists": Entry(vgg.DISTS, vgg.BACKBONE),
    "resnet18": _convolutional("resnet18.a1_in1k", stages=3),
    "resnet34": _convolutional("resnet34.a1_in1k", stages=4),
    "efficientnet": _convolutional("efficientnet_b0.ra_in1k", stages=4),
    "mobilenet": _convolutional("mobilenetv2_100.ra_in1k", stages=4),
    "dino": Entry(lambda _: DinoSimilarity(), DINO),
}


def load_measure(
    name: str, device: str | torch.device | None = "cpu", precision: Precision = "auto"
) -> Measure:
    """Builds the measure of this name, or ML-CLIPSim with the weights in a file of this name."""
    if name not in MEASURES:
        if Path(name).is_file():
            return MLCLIPSim.load(device=device, precision=precision, weights=name)
        raise ClipcodecError(f"no measure '{name}': give a file, or one of {', '.join(MEASURES)}")
    device = choose_device(device)
    return MEASURES[name].build(choose_dtype(precision, device)).to(device).eval()
