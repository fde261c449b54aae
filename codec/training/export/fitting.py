"""What the fits after training share: crops as the finished network codes them, and a plain loop."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from tqdm import trange

from ....common.devices import autocast
from ...networks.checkerboard import Checkerboard
from ...networks.config import STRIDE
from ...networks.network import Network
from ...networks.sources import Latents, RoundingSource
from ..crops import Batch
from ..optimizers import build_optimizers
from ..soap import Soap

WARMUP_STEPS, DECAY = 100, 0.8  # the rate falls over this share of the steps


class Coded(NamedTuple):
    """A batch's pixels in [0, 1] and its qualities, with the symbols and the latent that they decode to."""

    pixels: Tensor
    quality: Tensor
    symbols: Latents
    latent: Tensor


def coded(network: Network, batches: Iterable[Batch], dtype: torch.dtype) -> Iterator[Coded]:
    """Codes each batch, with one quality from each stretch of the range."""
    device = next(network.parameters()).device
    for crops, _ in batches:
        pixels, count = crops.to(device) / 255, len(crops)
        quality = ((torch.randperm(count) + torch.rand(count)) * 101 / count).floor().to(device)
        with torch.no_grad():
            with autocast(device, dtype):
                source = RoundingSource(network.analyse(pixels, quality))
            board = Checkerboard.of(pixels.shape[1] // STRIDE, pixels.shape[2] // STRIDE, device)
            latent = network.schedule(source, quality, board)
        yield Coded(pixels, quality, source.joined(board), latent)


def descend(module: nn.Module, loss_at: Callable[[int], Tensor], steps: int, rate: float, name: str) -> None:
    """Trains `module` on the loss that `loss_at` gives for each step."""
    optimizers = build_optimizers(module, "soap")
    for step in trange(steps, desc=name, leave=False, disable=None):
        module.zero_grad()
        loss_at(step).backward()
        if not nn.utils.clip_grad_norm_(module.parameters(), 1.0).isfinite():
            continue
        share = min((step + 1) / WARMUP_STEPS, 1, (1 - step / steps) / DECAY)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["pace"] * rate * share
            if isinstance(optimizer, Soap):
                optimizer.prepare()
            optimizer.step()
