"""SOAP (Vyas et al., arXiv 2409.11321): Adam, run in the eigenbasis of each weight's gradient covariance."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

MOMENTUM, VARIANCE_DECAY, COVARIANCE_DECAY = 0.9, 0.99, 0.95
COVARIANCE_EVERY, BASIS_EVERY = 4, 100
# Eigenbases are found on the CPU while training goes on, and are adopted a fixed number of steps later.
BASIS_DELAY = 72


def _as_matrix(weight: Tensor) -> Tensor:
    """A view as (outputs, taps × inputs). Convolution weights must be channels-last."""
    return weight.movedim(1, -1).view(len(weight), -1)


def _rotate(matrix: Tensor, outputs: Tensor, inputs: Tensor) -> Tensor:
    """Changes the basis of both channel axes. All taps of a convolution share the inputs' basis."""
    return ((outputs.T @ matrix).view(-1, len(inputs)) @ inputs).view_as(matrix).float()


class Soap(torch.optim.Optimizer):
    """For linear and convolution weights. Call `prepare` before each `step`. CUDA can replay `step`."""

    def __init__(self, weights: ParamsT, lr: float = 1e-3) -> None:
        super().__init__(weights, {"lr": lr})
        self._weights: list[Tensor] = [weight for group in self.param_groups for weight in group["params"]]
        self._correction = self._weights[0].new_ones(())
        self._pool = ThreadPoolExecutor(4)
        self._next_bases: dict[Tensor, Future[list[Tensor]]] = {}

    @torch.no_grad()
    def prepare(self) -> None:
        """Counts the step, and keeps the covariances and their eigenbases up to date."""
        step = 0
        for weight in self._weights:
            state = self.state[weight] = self.state[weight] or _first_state(weight)
            step = state["step"] = state["step"] + 1
            if step % COVARIANCE_EVERY == 0:
                gradient = _gradient(weight)
                sides = gradient, gradient.view(-1, weight.shape[1]).T
                for covariance, side in zip(state["covariances"], sides, strict=True):
                    covariance.addmm_(side, side.T, beta=COVARIANCE_DECAY)
            if step % BASIS_EVERY == 2 * COVARIANCE_EVERY:
                copies = [covariance.cpu().double() for covariance in state["covariances"]]
                self._next_bases[weight] = self._pool.submit(_eigenbases, copies)
            elif step % BASIS_EVERY == 2 * COVARIANCE_EVERY + BASIS_DELAY and weight in self._next_bases:
                _adopt(state, [basis.to(weight.device) for basis in self._next_bases.pop(weight).result()])
        self._correction.fill_((1 - VARIANCE_DECAY**step) ** 0.5 / (1 - MOMENTUM**step))

    @torch.no_grad()
    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for group in self.param_groups:
            if not (weights := group["params"]):
                continue
            means, variances, bases = (
                [self.state[weight][key] for weight in weights] for key in ("mean", "variance", "bases")
            )
            rotated = [_rotate(_gradient(weight), *both) for weight, both in zip(weights, bases, strict=True)]
            torch._foreach_lerp_(means, rotated, 1 - MOMENTUM)
            torch._foreach_mul_(rotated, rotated)
            torch._foreach_lerp_(variances, rotated, 1 - VARIANCE_DECAY)
            moves = torch._foreach_add(variances, 1e-20)
            torch._foreach_rsqrt_(moves)
            torch._foreach_mul_(moves, means)
            torch._foreach_mul_(moves, self._correction * group["lr"])
            moves = [
                _rotate(move, outputs.T, inputs.T)
                for move, (outputs, inputs) in zip(moves, bases, strict=True)
            ]
            torch._foreach_sub_([_as_matrix(weight) for weight in weights], moves)


def _gradient(weight: Tensor) -> Tensor:
    assert weight.grad is not None
    return _as_matrix(weight.grad)


def _first_state(weight: Tensor) -> dict[str, Any]:
    return {
        "step": 0,
        "mean": torch.zeros_like(_as_matrix(weight)),
        "variance": torch.zeros_like(_as_matrix(weight)),
        "covariances": [weight.new_zeros(size, size) for size in weight.shape[:2]],
        "bases": [torch.eye(size, device=weight.device) for size in weight.shape[:2]],
    }


def _eigenbases(covariances: list[Tensor]) -> list[Tensor]:
    # The ridge keeps the solver converging where a channel has had no gradient.
    scaled = (each / (each.trace() + 1e-30) + 1e-12 * torch.eye(len(each)) for each in covariances)
    return [torch.linalg.eigh(each).eigenvectors.float() for each in scaled]


def _adopt(state: dict[str, Any], bases: list[Tensor]) -> None:
    """Moves to new eigenbases, in place, and carries both moments along."""
    changes = [old.T @ new for old, new in zip(state["bases"], bases, strict=True)]
    state["mean"].copy_(_rotate(state["mean"], *changes))
    state["variance"].copy_(_rotate(state["variance"], *(change.square() for change in changes)))
    torch._foreach_copy_(state["bases"], bases)
