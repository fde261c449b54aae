"""SOAP (Vyas et al., arXiv 2409.11321): Adam, run in the eigenbasis of each weight's gradient covariance."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

MOMENTUM, VARIANCE_DECAY, COVARIANCE_DECAY = 0.9, 0.99, 0.95
COVARIANCE_EVERY, BASIS_EVERY = 4, 60


def _as_matrix(weight: Tensor) -> Tensor:
    """A view as (outputs, taps × inputs). Convolution weights must be channels-last."""
    return weight.movedim(1, -1).view(len(weight), -1)


def _rotate(matrix: Tensor, outputs: Tensor, inputs: Tensor) -> Tensor:
    """Changes the basis of both channel axes. All taps of a convolution share the inputs' basis."""
    return ((outputs.T @ matrix).view(-1, len(inputs)) @ inputs).view_as(matrix).float()


class Soap(torch.optim.Optimizer):
    """For linear and convolution weights. Under autocast its rotations run in reduced precision."""

    def __init__(self, weights: ParamsT, lr: float = 1e-3) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for group in self.param_groups:
            for weight in group["params"]:
                _as_matrix(weight).sub_(self._direction(weight), alpha=group["lr"])

    def _direction(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        gradient, state = _as_matrix(weight.grad), self.state[weight]
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), variance=torch.zeros_like(gradient))
            state["covariances"] = [gradient.new_zeros(size, size) for size in weight.shape[:2]]
            state["bases"] = [torch.eye(size, device=weight.device) for size in weight.shape[:2]]
        step = state["step"] = state["step"] + 1
        rotated = _rotate(gradient, *state["bases"])
        state["mean"].lerp_(rotated, 1 - MOMENTUM)
        state["variance"].lerp_(rotated.square_(), 1 - VARIANCE_DECAY)
        correction = (1 - VARIANCE_DECAY**step) ** 0.5 / (1 - MOMENTUM**step)
        normalised = state["variance"].add(1e-20).rsqrt_().mul_(state["mean"]).mul_(correction)
        direction = _rotate(normalised, *(basis.T for basis in state["bases"]))
        with torch.autocast(weight.device.type, enabled=False):
            if step % COVARIANCE_EVERY == 0:
                sides = gradient, gradient.view(-1, weight.shape[1]).T
                for covariance, side in zip(state["covariances"], sides, strict=True):
                    covariance.addmm_(side, side.T, beta=COVARIANCE_DECAY)
            if step % BASIS_EVERY == 2 * COVARIANCE_EVERY:
                _refresh_bases(state)
        return direction


def _refresh_bases(state: dict[str, Any]) -> None:
    """Moves to the current eigenbases, and carries both moments along."""
    bases = [
        torch.linalg.eigh((covariance / (covariance.trace() + 1e-30)).double()).eigenvectors.float()
        for covariance in state["covariances"]
    ]
    changes = [old.T @ new for old, new in zip(state["bases"], bases, strict=True)]
    state["mean"] = _rotate(state["mean"], *changes)
    state["variance"] = _rotate(state["variance"], *(change.square() for change in changes))
    state["bases"] = bases
