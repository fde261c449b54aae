"""Fitting a parser and its tables to a finished network's symbols. No picture changes."""

import random
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....common.devices import autocast
from ...bitstream.parser_layout import REACH, TABLE_COUNT, loudness, side_features
from ...bitstream.tables import TOTAL_COUNT
from ...networks.parser import RUNGS_BELOW, Parser
from .fitting import Coded, descend

LEARNING_RATE = 2e-3
# Coding a batch costs more than learning from it, so each is kept and drawn several times.
STEPS_A_BATCH, BATCHES_KEPT = 5, 400
SMALLEST_CHANCE = 1 / TOTAL_COUNT


class Symbols(NamedTuple):
    """A batch as the parser sees it, and the magnitudes that it must predict. All are uint8."""

    side: Tensor
    loudness: Tensor
    quality: Tensor
    hyper: Tensor
    main: Tensor

    @classmethod
    def of(cls, batch: Coded) -> "Symbols":
        main, hyper = (symbols.cpu().int().numpy() for symbols in batch.symbols)
        quality = batch.quality.cpu().int().numpy()
        magnitudes = (np.abs(symbols).clip(max=REACH + 1) for symbols in (hyper, main))
        arrays = side_features(hyper, quality), loudness(main), quality, *magnitudes
        return cls(*(torch.from_numpy(array).to(batch.quality.device, torch.uint8) for array in arrays))


def fit_parser(parser: Parser, batches: Iterator[Coded], steps: int, dtype: torch.dtype) -> None:
    """Trains the parser to spend the fewest bits on the batches' symbols."""
    kept, chance = deque[Symbols](maxlen=BATCHES_KEPT), random.Random(0)

    def loss_at(step: int) -> Tensor:
        # At first every batch is new, or a few would be learned by heart.
        if step % STEPS_A_BATCH == 0 or step < BATCHES_KEPT // STEPS_A_BATCH:
            kept.append(Symbols.of(next(batches)))
        batch = chance.choice(kept)
        bits = estimated_bits(parser, batch, dtype)
        # A hundredth of a file matters alike at every quality, and files grow 25 times over the range.
        return (bits / 25 ** (batch.quality / 100)).sum() / batch.main[..., 0].numel() / 10

    descend(parser.train(), loss_at, steps, LEARNING_RATE, "parser")
    parser.eval()


def estimated_bits(parser: Parser, batch: Symbols, dtype: torch.dtype) -> Tensor:
    """Returns each image's bits, apart from the signs and escapes that no table changes."""
    costs = -(parser.ladder() + SMALLEST_CHANCE).log2()
    with autocast(costs.device, dtype):
        tables = parser(batch.side.to(dtype), batch.loudness.to(dtype))
    hyper_tables = parser.hyper_table_numbers(batch.quality.float()).expand(batch.hyper.shape)
    return _bits(tables, batch.main, costs) + _bits(hyper_tables, batch.hyper, costs)


def _bits(tables: Tensor, magnitudes: Tensor, costs: Tensor) -> Tensor:
    """The cost under each nearest table. A table number's gradient is the slope between its neighbours."""
    tables, magnitudes = tables.flatten(1), magnitudes.flatten(1)
    nearest = tables.detach().round().clamp_(-RUNGS_BELOW, TABLE_COUNT - 1)
    places = ((nearest + RUNGS_BELOW) * costs.shape[1] + magnitudes).int()
    counts = torch.stack([row.bincount(minlength=costs.numel()) for row in places])
    (slopes,) = torch.gradient(costs.detach(), dim=0)
    # Nothing is gained beyond the ladder's ends.
    slopes[0].clamp_(max=0)
    slopes[-1].clamp_(min=0)
    pull = (tables * slopes.flatten().index_select(0, places.flatten()).view_as(tables)).sum(1)
    return counts.float() @ costs.flatten() + (pull - pull.detach())
