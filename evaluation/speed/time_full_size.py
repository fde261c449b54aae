"""Coding, beside one plain float32 pass of the parts of the full-size MLIC++ that each direction needs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from ...codec.engine.weights import load_model, save_model
from ...codec.images.reading import read_image
from ...codec.networks.checkerboard import Checkerboard
from ...codec.networks.config import STRIDE, NetworkConfig
from ...codec.networks.convolution import MapConv
from ...codec.networks.network import Network
from ...codec.networks.sources import CountingSource
from ...common.devices import choose_device
from ..judges.judge import as_batch
from .contestants import decoding, encoding, ours
from .inputs import Bench
from .race import Runner, Work, race

SIZE, CONFIG = (768, 512), NetworkConfig(full_size=2023)


def benchmark_full_size(bench: Bench) -> Iterator[str]:
    """Yields a table for encoding and one for decoding."""
    full = bench._replace(model=bench.scratch / "full-size.safetensors", quality=None)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_model(Network(CONFIG), Path(full.model))
    (picture,) = bench.pictures(SIZE, 1)
    large, compact, name = bench.scratch / "large.clc", bench.scratch / "compact.clc", "full-size, untrained"

    runners: dict[str, Runner] = {
        "plain full-size pass": partial(_plain_pass, full, picture, decoding=False),
        name: partial(encoding, partial(ours, full), [picture], [large]),
        "the same, as a cold command": full.compress_command(picture, large),
        Path(bench.model).stem: partial(encoding, partial(ours, bench), [picture], [compact]),
    }
    yield race(f"Encoding {SIZE[0]}×{SIZE[1]}", runners, repeats=2)
    runners = {
        "plain full-size pass": partial(_plain_pass, full, picture, decoding=True),
        name: partial(decoding, partial(ours, full), [large]),
        "the same, as a cold command": full.decompress_command(large, large.with_suffix(".png")),
        Path(bench.model).stem: partial(decoding, partial(ours, bench), [compact]),
    }
    yield race(f"Decoding {SIZE[0]}×{SIZE[1]}", runners, repeats=2)


def _plain_convolution(layer: MapConv, x: Tensor) -> Tensor:
    """torch's own, in its default memory layout."""
    return nn.Conv2d.forward(layer, x.permute(0, 3, 1, 2).contiguous()).permute(0, 2, 3, 1)


def _plain_pass(bench: Bench, picture: Path, decoding: bool) -> Work:
    """It writes no bytes."""
    device = choose_device(bench.device)
    network = load_model(bench.model).to(device).requires_grad_(False)
    for layer in network.modules():
        if isinstance(layer, MapConv):
            layer.forward = partial(_plain_convolution, layer)  # pyright: ignore[reportAttributeAccessIssue]
    pixels = as_batch([read_image(picture)]).to(device).permute(0, 2, 3, 1) / 255
    board = Checkerboard.of(pixels.shape[1] // STRIDE, pixels.shape[2] // STRIDE, device)
    quality = torch.zeros(1, device=device)
    analyse = partial(network.analyse, pixels, quality)
    if not decoding:
        return lambda: network.schedule(CountingSource(analyse(), 0.0), quality, board).cpu()
    source = CountingSource(analyse(), 0.0)
    return lambda: network.synthesis(network.schedule(source, quality, board), quality, quality).cpu()
