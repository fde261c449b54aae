"""Starting a network from another: a larger one, or one with another range of qualities."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from ...common.errors import ClipcodecError
from ..networks.config import NetworkConfig
from ..networks.layers import QualityCurve, quality_basis
from ..networks.network import Network

STAGE_SIZES = ("widths", "hidden", "analysis_blocks", "synthesis_blocks")
LATENT_TO_PICTURE = "synthesis.stages.0.rescale.weight"


@torch.no_grad()
def stretch_qualities(module: nn.Module, lowest: float, highest: float) -> None:
    """Makes a module do at qualities 0 to 100 what it did at `lowest` to `highest`, which may lie beyond."""
    if (lowest, highest) == (0, 100):
        return
    new, old = (quality_basis(torch.linspace(*ends, 3)) for ends in ((0, 100), (lowest, highest)))
    for curve in module.modules():
        if isinstance(curve, QualityCurve):
            curve.coefficients.copy_(torch.linalg.solve(new, old @ curve.coefficients))


@torch.no_grad()
def grown(small: Network, config: NetworkConfig) -> Network:
    """Builds a network of the sizes in `config` that computes what `small` does.

    New blocks start as the identity, and nothing old reads from a new channel yet. The exception is a new
    slice, which adds its cosine patterns to the picture at once, or it would never come alive.
    """
    if not _can_grow(small.config, config):
        raise ClipcodecError(
            f"[network] may differ from the start model only in larger {', '.join(STAGE_SIZES)}"
            " and finish_blocks, and in more slices"
        )
    large = Network(config)
    targets = large.state_dict()
    for name, weight in small.state_dict().items():
        if name in targets:
            old, new = (_by_channel(name, tensor, large) for tensor in (weight, targets[name]))
            rows = new[:, : old.shape[1]]
            if name.endswith("weight") and name != LATENT_TO_PICTURE:
                rows.zero_()
            rows[:, :, :, : old.shape[3]] = old
    return large


def _can_grow(small: NetworkConfig, large: NetworkConfig) -> bool:
    if len(small.widths) != len(large.widths):
        return False
    sizes = {key: tuple(map(max, getattr(small, key), getattr(large, key))) for key in STAGE_SIZES}
    finish_blocks = max(small.finish_blocks, large.finish_blocks)
    sizes["slices"] = small.slices + large.slices[len(small.slices) :]
    return replace(small, **sizes, finish_blocks=finish_blocks, two_decodings=large.two_decodings) == large


def _by_channel(name: str, tensor: Tensor, network: Network) -> Tensor:
    """Shaped (groups, outputs, groups, inputs, ...), where a layer's channels come in several like groups."""
    outputs = inputs = 1
    if ".expand." in name or ".depthwise." in name or name.endswith("switch_offset"):
        outputs = 2
    elif ".rescale." in name:
        places = network.get_submodule(name.partition(".rescale.")[0]).side ** 2  # pyright: ignore[reportOperatorIssue]
        outputs, inputs = (places, 1) if name.startswith("synthesis") else (1, places)
    elif name == "hyper_analysis.embed.0.weight":
        inputs = 2
    elif name.endswith("coefficients"):
        tensor = tensor.T
    if tensor.ndim == 1:
        tensor, inputs = tensor[:, None], 1
    return tensor.unflatten(1, (inputs, -1)).unflatten(0, (outputs, -1))  # pyright: ignore[reportArgumentType]
