"""Which optimiser moves which weights, and how fast."""

import torch
from torch import nn

from .soap import Soap


def build_optimizers(network: nn.Module, kind: str) -> list[torch.optim.Optimizer]:
    """Builds the optimisers of every weight that learns. Each group's `pace` multiplies the learning rate."""
    learning = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    if kind == "adam":
        return [torch.optim.Adam([{"params": learning.values(), "pace": 1}], fused=True)]
    rescalings, matrices, curves, rest = [], [], [], []
    for name, parameter in learning.items():
        if name.endswith("rescale.weight"):
            rescalings.append(parameter)
        elif name.endswith("coefficients"):
            curves.append(parameter)
        elif name.endswith("weight") and parameter.ndim > 1 and parameter.shape[1] > 1:
            matrices.append(parameter)
        else:
            rest.append(parameter)
    # The whole signal passes through the rescalings, so noise in them costs most.
    for_soap = [{"params": matrices, "pace": 1}, {"params": rescalings, "pace": 0.15}]
    for_adam = [{"params": rest, "pace": 1}, {"params": curves, "pace": 3}]
    return [Soap(for_soap), torch.optim.Adam(for_adam, betas=(0.9, 0.99), fused=True)]
