"""Fitting ML-CLIPSim's pooling to votes."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional as F

from ...common.atomic_writes import write_atomically
from ...metric import MLCLIPSim
from ...metric.clipsim.pooling import FORMS, BlockPooling, PaperPooling, Pooling
from ..cache import Cache
from ..judges.judge import Runtime
from ..similarity.cached_scores import clip_differences
from .pcmp_layout import read_pairs

PAPER_SHARPNESS = 20.0
# Neighbouring blocks say nearly the same. A pull towards equal weights keeps the choice among them steady.
PULL = 1e-4


def fit_metric(
    folder: Path, form: str, voters: Sequence[str], output: Path, runtime: Runtime, cache: Cache
) -> str:
    """Fits on the training images' pairs, writes the weights, and returns what they were fitted on."""
    pairs = read_pairs(folder, "training", voters)
    metric = MLCLIPSim(FORMS[form](), "paper" if form == "paper" else "whole", runtime.dtype).to(
        runtime.device
    )
    sides = [
        [(pair.reference, pair.first) for pair in pairs],
        [(pair.reference, pair.second) for pair in pairs],
    ]
    first, second = clip_differences(metric, sides[0] + sides[1], runtime, cache).chunk(2)
    pooling = fit_pooling(FORMS[form](), first, second, torch.tensor([pair.vote for pair in pairs]))
    about = {
        "form": form,
        "view": metric.view,
        "photos": len({pair.reference for pair in pairs}),
        "pairs": len(pairs),
        "voters": list(voters) or "all",
    }
    write_atomically(output, save(pooling.state_dict(), {"clipcodec-metric-1": json.dumps(about)}))
    return f"fitted on {about['pairs']:,} pairs from {about['photos']} photos"


def fit_pooling(pooling: Pooling, first: Tensor, second: Tensor, votes: Tensor) -> Pooling:
    """Fits a pooling to votes on pairs, given each side's differences from the reference.

    The loss is the cross-entropy between the votes and the gap in score. The paper fixes how sharp that is,
    and for the other forms we fit it.
    """
    weights = list(pooling.parameters())
    log_sharpness = torch.tensor(PAPER_SHARPNESS).log().requires_grad_(not isinstance(pooling, PaperPooling))
    optimizer = torch.optim.LBFGS([*weights, log_sharpness], max_iter=200, line_search_fn="strong_wolfe")

    def quality(differences: Tensor) -> Tensor:
        # Fitted before its logarithm, the default form carries over better to other voters.
        return -pooling.distortion(differences) if isinstance(pooling, BlockPooling) else pooling(differences)

    def cost() -> Tensor:
        optimizer.zero_grad()
        loss = F.binary_cross_entropy_with_logits(
            log_sharpness.exp() * (quality(first) - quality(second)), votes
        )
        loss = loss + PULL * sum(weight.square().sum() for weight in weights)
        loss.backward()
        return loss

    optimizer.step(cost)
    return pooling
