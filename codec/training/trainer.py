"""One optimisation step, and the state that it changes."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from ...checkpoints import shipped_recipes
from ...common import processes
from ...common.devices import autocast, choose_dtype
from ...common.errors import ClipcodecError
from ..engine.model_file import ModelFile
from ..engine.weights import network_of
from ..networks.checkerboard import Checkerboard
from ..networks.config import STRIDE, NetworkConfig
from ..networks.network import Network
from .crops import Batch
from .cuda_graphs import Replayed
from .distortions import backbone_of
from .growing import grown, stretch_qualities
from .objective import Objective
from .optimizers import build_optimizers
from .recipe import Recipe
from .soap import Soap

CLIP_AT, SKIP_AT = 2.0, 10.0  # times the usual gradient norm
VALIDATION_QUALITIES = (0, 25, 50, 75, 100)


def _check_suits(recipe: Recipe, config: NetworkConfig) -> None:
    if recipe.one_rate != config.one_rate:
        raise ClipcodecError("lambdas holds one value for a full-size network, and two for a compact one")
    if recipe.crop % config.multiple:
        raise ClipcodecError(f"this network needs a crop that is a multiple of {config.multiple}")
    if recipe.two_decodings and config.full_size:
        raise ClipcodecError("ugicm needs two decodings, and a full-size network has one")


def _check_was_trained(start: Path) -> None:
    """Some shipped recipes start from the model that another leaves in its default folder."""
    earlier = start.parent.name
    if (
        not start.exists()
        and start == Path("runs", earlier, "model.safetensors")
        and earlier in shipped_recipes()
    ):
        raise ClipcodecError(
            f"run the recipe '{earlier}' first, with `clipcodec train {earlier} --data PHOTOS`, "
            "or name another model with --start-from"
        )


def _starting_network(recipe: Recipe, start: ModelFile | None) -> Network:
    network = network_of(start) if start else None
    config = recipe.network or (network.config if network else NetworkConfig())
    _check_suits(recipe, config)
    config = replace(config, two_decodings=config.two_decodings or recipe.two_decodings)
    if network is None:
        return Network(config)
    return network if config == network.config else grown(network, config)


def _freeze_all_but(network: Network, part: str) -> None:
    try:
        learning = network.get_submodule(part)
    except AttributeError as error:
        raise ClipcodecError(f"only: this network has no part '{part}'") from error
    network.requires_grad_(False)
    learning.requires_grad_(True)


class Trainer:
    """A network with its objective, its optimisers and its counts of steps and seconds."""

    def __init__(self, recipe: Recipe, device: torch.device, start: Path | None = None) -> None:
        """`start` is a model to use in place of the recipe's."""
        torch.manual_seed(recipe.seed)
        self.recipe, self.device, self.dtype = recipe, device, choose_dtype(recipe.precision, device)
        if recipe.start and not start:
            _check_was_trained(Path(recipe.start))
        name = start or recipe.start
        origin = ModelFile(name) if name else None
        network = _starting_network(recipe, origin)
        if origin and not start:
            stretch_qualities(network, *recipe.start_qualities)
        if recipe.only:
            _freeze_all_but(network, recipe.only)
        self.backbones = [backbone for term in recipe.distortion if (backbone := backbone_of(term))]
        if origin:
            self.backbones += origin.trained_through()
        self.network = network.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        if recipe.compile:
            # Not the schedule, which takes minutes to compile and has crashed Triton.
            network.analysis.compile(dynamic=False)
            network.synthesis.compile(dynamic=False)
        if any(
            size % processes.count()
            for size in (recipe.batch, *(term.images or 0 for term in recipe.distortion))
        ):
            raise ClipcodecError(f"batch and images must be multiples of the {processes.count()} processes")
        self._estimate = (
            DistributedDataParallel(network, broadcast_buffers=False) if processes.count() > 1 else network
        )
        self.objective = Objective(recipe, device)
        self.board = Checkerboard.of(recipe.crop // STRIDE, recipe.crop // STRIDE, device)
        self.optimizers = build_optimizers(network, recipe.optimizer)
        self._keep_rates_on_device()
        self.step, self.skipped, self.seconds, self.usual_norm = 0, 0, 0.0, 0.0

        # A replayed step reads its inputs from these.
        self._crops = torch.empty(recipe.batch, recipe.crop, recipe.crop, 3, dtype=torch.uint8, device=device)
        self._boxes = torch.empty(recipe.batch, 4, device=device)
        self._softness, self._largest_norm = (torch.zeros((), device=device) for _ in range(2))
        self._find_gradients = self._backward if processes.count() > 1 else Replayed(self._backward, device)
        self._update = Replayed(self._descend, device)

    def _keep_rates_on_device(self) -> None:
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group.update(lr=torch.zeros((), device=self.device), capturable=self.device.type == "cuda")

    @property
    def progress(self) -> float:
        return self.recipe.progress(self.step, self.seconds)

    def learn(self, batch: Batch) -> float:
        """Takes one step, and returns its loss."""
        limit = self.usual_norm or math.inf
        self._crops.copy_(batch.crops, non_blocking=True)
        self._boxes.copy_(batch.boxes, non_blocking=True)
        self._softness.fill_(self.progress < self.recipe.noise_until)
        self._largest_norm.fill_(self.recipe.largest_gradient or CLIP_AT * limit)
        loss_and_norm, bpp, quality = self._find_gradients()
        loss, norm = loss_and_norm.tolist()
        self.step += 1

        if math.isfinite(norm):
            self.usual_norm = 0.95 * (self.usual_norm or norm) + 0.05 * min(norm, CLIP_AT * limit)
        if not norm < SKIP_AT * limit:
            self.skipped += 1
            return loss
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"].fill_(group["pace"] * self.recipe.learning_rate_at(self.progress))
            if isinstance(optimizer, Soap):
                optimizer.prepare()
        self._update()
        if self.progress > self.recipe.warmup:
            self.objective.steer(bpp, quality)
        return loss

    def _backward(self) -> tuple[Tensor, Tensor, Tensor]:
        images, count = self._images(self._crops), self.recipe.batch
        # One quality from each stretch of the range, in random order.
        order, offsets = torch.rand(2, count, device=self.device)
        quality = (order.argsort() + offsets) * (100 / count)
        # The crops that UG-ICM's terms see are decoded for machines, and the rest for people.
        machines = next((term.images for term in self.recipe.distortion if term.name == "ugicm"), None)
        for_machines = (torch.arange(count, device=self.device) < (machines or count)).float()
        # Every process draws the whole batch, so that a run does not depend on how many there are.
        images, boxes, quality, for_machines = map(
            processes.own_share, (images, self._boxes, quality, for_machines)
        )
        self.network.zero_grad()
        with autocast(self.device, self.dtype):
            estimate = self._estimate(images, quality, self.board, self._softness, for_machines)
            loss = self.objective(images, boxes, estimate, quality)
        loss.backward()
        gradients = [weight.grad for weight in self.network.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        torch._foreach_mul_(gradients, (self._largest_norm / norm).clamp(max=1))
        return torch.stack([loss.detach(), norm]), estimate.bpp.detach(), quality

    def _descend(self) -> None:
        # A GPU has TF32 for SOAP's rotations, which needs no casts.
        with autocast(self.device, self.dtype if self.device.type == "cpu" else torch.float32):
            for optimizer in self.optimizers:
                optimizer.step()

    @torch.no_grad()
    @torch.compiler.set_stance("force_eager")
    def validate(self, crops: Tensor) -> list[dict[str, float]]:
        """Returns the mean estimated rate and PSNR of uint8 crops at a few qualities, and the λ in force."""
        images, rows = self._images(crops), []
        levels = VALIDATION_QUALITIES[:1] if self.recipe.one_rate else VALIDATION_QUALITIES
        for level in levels:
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
        """Returns what `checkpoint.pt` holds, apart from the recipe."""
        return {
            "parts": [part.state_dict() for part in (self.network, self.objective, *self.optimizers)],
            "counters": (self.step, self.skipped, self.seconds, self.usual_norm),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restores what `state_dict` returned."""
        for part, saved in zip((self.network, self.objective, *self.optimizers), state["parts"], strict=True):
            part.load_state_dict(saved)
        self.step, self.skipped, self.seconds, self.usual_norm = state["counters"]
        self._keep_rates_on_device()
        torch.manual_seed(self.recipe.seed + self.step)
