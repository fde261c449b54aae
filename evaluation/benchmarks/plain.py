"""Coding with a full-size model, beside one plain float32 pass of the parts that each direction needs."""

from functools import partial
from pathlib import Path

import torch
from PIL import ImageOps
from torch import Tensor, nn

from ...codec import Codec
from ...codec.model_file import load_model
from ...codec.networks.checkerboard import Checkerboard
from ...codec.networks.config import STRIDE
from ...codec.networks.convolution import MapConv
from ...codec.networks.sources import CountingSource
from ..datasets import Dataset
from ..models.model import as_batch
from .timing import warm_seconds

WIDTH, HEIGHT = 768, 512


def _plain_convolution(layer: MapConv, x: Tensor) -> Tensor:
    """torch's own, in its default memory layout."""
    return nn.Conv2d.forward(layer, x.permute(0, 3, 1, 2).contiguous()).permute(0, 2, 3, 1)


@torch.no_grad()
def benchmark_plain(codec: Codec, model: str | Path, dataset: Dataset) -> str:
    image, network = ImageOps.fit(dataset.image(dataset.samples[0]), (WIDTH, HEIGHT)), load_model(model)
    for layer in network.to(codec.device).modules():
        if isinstance(layer, MapConv):
            layer.forward = partial(_plain_convolution, layer)  # pyright: ignore[reportAttributeAccessIssue]
    pixels, quality = (
        as_batch([image]).to(codec.device).permute(0, 2, 3, 1) / 255,
        torch.zeros(1).to(codec.device),
    )
    board, latents = (
        Checkerboard(HEIGHT // STRIDE, WIDTH // STRIDE, codec.device),
        network.analyse(pixels, quality),
    )
    data = codec.compress(image)

    def plain_encode() -> Tensor:
        return network.schedule(CountingSource(network.analyse(pixels, quality), 0.0), quality, board).cpu()

    def plain_decode() -> Tensor:
        latent = network.schedule(CountingSource(latents, 0.0), quality, board)
        return network.synthesis(latent, quality, quality).cpu()

    lines = [f"{WIDTH}×{HEIGHT}, beside a plain float32 pass that writes no bytes"]
    for name, work, plain in (
        ("encode", partial(codec.compress, image), plain_encode),
        ("decode", partial(codec.decompress, data), plain_decode),
    ):
        ours, theirs = warm_seconds({"ours": work, "plain": plain}).values()
        lines.append(f"{name}{ours:7.2f} s, plain{theirs:7.2f} s: {theirs / ours:.1f}×")
    return "\n".join(lines)
