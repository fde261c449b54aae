"""One optimisation step, and the state that it changes."""

import math
from typing import Any

import torch
from torch import Tensor

from ...metric.precision import autocast, choose_dtype
from ..model_file import load_model
from ..networks.checkerboard import Checkerboard
from ..networks.config import STRIDE, NetworkConfig
from ..networks.network import Network
from .objective import Objective
from .recipe import Recipe
from .soap import Soap

CLIP_AT, SKIP_AT = 2.0, 10.0  # times the usual gradient norm
VALIDATION_QUALITIES = (0, 25, 50, 75, 100)


def _optimizers(network: Network) -> list[torch.optim.Optimizer]:
    """Each group's `pace` multiplies the recipe's learning rate."""
    rescalings, matrices, curves, rest = [], [], [], []
    for name, parameter in network.named_parameters():
        if name.endswith("rescale.weight"):
            rescalings.append(parameter)
        elif name.endswith("coefficients"):
            curves.append(parameter)
        elif name.endswith("weight") and parameter.shape[1] > 1:
            matrices.append(parameter)
        else:
            rest.append(parameter)
    # The whole signal passes through the rescalings, so noise in them costs most.
    return [
        Soap([{"params": matrices, "pace": 1}, {"params": rescalings, "pace": 0.15}]),
        torch.optim.Adam(
            [{"params": rest, "pace": 1}, {"params": curves, "pace": 3}], betas=(0.9, 0.99), fused=True
        ),
    ]


class Trainer:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.device, self.dtype = recipe, device, choose_dtype(recipe.precision, device)
        network = load_model(recipe.start) if recipe.start else Network(recipe.network or NetworkConfig())
        self.network = network.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self.forward = torch.compile(network, dynamic=False) if recipe.compile else network
        self.objective = Objective(recipe, device)
        self.board = Checkerboard(recipe.crop // STRIDE, recipe.crop // STRIDE, device)
        self.optimizers = _optimizers(network)
        self.step, self.skipped, self.seconds, self.usual_norm = 0, 0, 0.0, 0.0

    @property
    def progress(self) -> float:
        return self.recipe.progress(self.step, self.seconds)

    def learn(self, crops: Tensor) -> float:
        """Takes one step on a uint8 batch, and returns its loss."""
        images = self._images(crops)
        # One quality from each stretch of the range, in random order.
        count = len(images)
        quality = ((torch.randperm(count) + torch.rand(count)) * (100 / count)).to(self.device)
        softness = images.new_tensor(self.progress < self.recipe.noise_until)
        self.network.zero_grad()
        with autocast(self.device, self.dtype):
            estimate = self.forward(images, quality, self.board, softness)
            loss = self.objective(images, estimate, quality)
        loss.backward()
        self.step += 1

        limit = self.usual_norm or math.inf
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), CLIP_AT * limit, foreach=True).item()
        if math.isfinite(norm):
            self.usual_norm = 0.95 * (self.usual_norm or norm) + 0.05 * min(norm, CLIP_AT * limit)
        if not norm < SKIP_AT * limit:
            self.skipped += 1
            return loss.item()
        with autocast(self.device, self.dtype):
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = group["pace"] * self.recipe.learning_rate_at(self.progress)
                optimizer.step()
        if self.progress > self.recipe.warmup:
            self.objective.steer(estimate.bpp, quality)
        return loss.item()

    @torch.no_grad()
    def validate(self, crops: Tensor) -> list[dict[str, float]]:
        """Mean estimated rate and PSNR at a few qualities, with the λ in force."""
        images, rows = self._images(crops), []
        for level in VALIDATION_QUALITIES:
            quality = torch.full((len(images),), float(level), device=self.device)
            with autocast(self.device, self.dtype):
                estimate = self.network(images, quality, self.board)
            error = (estimate.images.clamp(0, 1) - images).square().mean((1, 2, 3))
            columns = {
                "bpp": estimate.bpp,
                "psnr": -10 * error.log10(),
                "lambda": self.objective.lambdas(quality),
            }
            rows.append({"quality": level} | {key: round(x.mean().item(), 4) for key, x in columns.items()})
        return rows

    def _images(self, crops: Tensor) -> Tensor:
        return crops.to(self.device, non_blocking=True).permute(0, 3, 1, 2) / 255

    def state_dict(self) -> dict[str, Any]:
        return {
            "parts": [part.state_dict() for part in (self.network, self.objective, *self.optimizers)],
            "counters": (self.step, self.skipped, self.seconds, self.usual_norm),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, saved in zip((self.network, self.objective, *self.optimizers), state["parts"], strict=True):
            part.load_state_dict(saved)
        self.step, self.skipped, self.seconds, self.usual_norm = state["counters"]
        torch.manual_seed(self.recipe.seed + self.step)
