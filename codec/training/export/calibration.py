"""What 8-bit layers must know of their inputs, and how their weights are rounded."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...networks.parser import LARGEST_WEIGHT

DAMPING = 0.001
POSITIONS_A_BATCH = 2000  # for the moments


class Watcher:
    """Watches a convolution of channels-last maps: each channel's peak in and out, and the inputs' moments.

    `moments` is (groups, taps, taps), where a tap is one weight of a filter.
    """

    def __init__(self, layer: nn.Conv2d) -> None:
        self.layer = layer
        self.peak_in = self.peak_out = self.moments = layer.weight.new_tensor(1e-6)
        layer.register_forward_hook(self._note)

    def _note(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        self.peak_in = torch.maximum(self.peak_in, inputs[0].abs().amax((0, 1, 2)))
        self.peak_out = torch.maximum(self.peak_out, output.abs().amax((0, 1, 2)))
        kernel = self.layer.kernel_size[0]
        patches = (
            F.unfold(inputs[0].permute(0, 3, 1, 2), kernel, padding=kernel // 2).transpose(0, 1).flatten(1)
        )
        some = patches[:, torch.randperm(patches.shape[1])[:POSITIONS_A_BATCH]].unflatten(
            0, (self.layer.groups, -1)
        )
        self.moments = self.moments + some @ some.mT

    def integers(self, step_in: Tensor) -> tuple[Tensor, Tensor]:
        """Returns whole weights for inputs in levels of `step_in`, and what one is worth in each output.

        Each tap's rounding error is passed to the later taps that move with it (Frantar et al., arXiv
        2210.17323).
        """
        groups, shape = self.layer.groups, self.layer.weight.shape
        steps = step_in.repeat_interleave(shape[2] * shape[3]).view(groups, 1, -1).double()
        weight = self.layer.weight.reshape(groups, shape[0] // groups, -1) * steps
        scale = weight.abs().amax(-1, keepdim=True).clamp(min=1e-12) / LARGEST_WEIGHT
        moments, identity = self.moments / (steps * steps.mT), torch.eye(steps.shape[-1]).to(steps)
        moments = moments / moments.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] + DAMPING * identity
        spread, weight = torch.linalg.cholesky(moments.inverse(), upper=True), weight / scale
        for tap in range(weight.shape[-1]):
            wanted = weight[..., tap : tap + 1]
            error = wanted - wanted.round().clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)
            weight -= error * spread[:, None, tap] / spread[:, tap, tap, None, None]
        return weight.round().view(shape).to(torch.int8), scale.flatten().float()
