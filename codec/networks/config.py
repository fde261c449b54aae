"""The sizes of a network."""

import math
from dataclasses import dataclass, fields
from typing import Literal

from ..bitstream.parser_layout import HYPER_STRIDE

STRIDE, FINISH_SIDE = 16, 2
FULL_SIZE_LATENT = 320


@dataclass(frozen=True)
class NetworkConfig:
    """Stored in every model file.

    The transforms work in stages, each at half the scale of the one before, and the last is the latent's, at
    1/16. `hidden`, `kernels` and the block counts have an entry for every stage; `widths` leaves out the
    last, whose width is the sum of `slices`. `finish_blocks` then correct the picture at half scale. With
    `two_decodings`, a switch turns the synthesis from a picture for people to one for machines. `full_size`
    chooses a published variant in place of all sizes.
    """

    widths: tuple[int, ...] = (32, 128)
    hidden: tuple[int, ...] = (32, 128, 192)
    kernels: tuple[int, ...] = (3, 1, 1)
    analysis_blocks: tuple[int, ...] = (1, 2, 2)
    synthesis_blocks: tuple[int, ...] = (1, 3, 3)
    finish_blocks: int = 0
    slices: tuple[int, ...] = (16, 32, 64, 144)
    hyper_channels: int = 32
    hyper_width: int = 96
    context_width: int = 64
    attention_width: int = 16
    head_width: int = 128
    two_decodings: bool = False
    full_size: Literal[2023, 2024] | None = None

    @property
    def one_rate(self) -> bool:
        return self.full_size is not None

    @property
    def multiple(self) -> int:
        """Images are padded to a multiple of this."""
        return STRIDE * HYPER_STRIDE if self.full_size else STRIDE

    @property
    def reach(self) -> int:
        """How many latent positions away a transform can look."""
        if self.full_size:
            return 7
        positions = self.finish_blocks * FINISH_SIDE / STRIDE
        stages = list(zip(self.kernels, self.analysis_blocks, self.synthesis_blocks, strict=True))
        # Each stage before the latent's is at twice the scale, so its blocks reach half as far.
        for depth, (kernel, *blocks) in enumerate(reversed(stages)):
            positions += max(blocks) * max(1, kernel // 2) / 2**depth
        return math.ceil(positions)

    @property
    def latent_channels(self) -> int:
        return FULL_SIZE_LATENT if self.full_size else sum(self.slices)

    @property
    def largest_size(self) -> int:
        counts = (*self.widths, *self.hidden, *self.kernels, *self.analysis_blocks, *self.synthesis_blocks)
        widths = self.hyper_width, self.context_width, self.attention_width, self.head_width
        return max(*counts, *widths, *self.slices, self.finish_blocks, self.hyper_channels)

    def __post_init__(self) -> None:
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        if self.full_size and len(changed) > 1:
            raise ValueError(f"a full-size network has no choice of {changed[0]}")
        stages = len(self.widths) + 1
        per_stage = (self.hidden, self.kernels, self.analysis_blocks, self.synthesis_blocks)
        if stages > 4 or any(len(sizes) != stages for sizes in per_stage):
            raise ValueError("hidden, kernels and the block counts need an entry for every stage, up to four")
        for halvings, width in enumerate(reversed((*self.widths, self.latent_channels))):
            if not 0 < width <= (values := 3 * (STRIDE >> halvings) ** 2):
                raise ValueError(f"the stage at 1/{STRIDE >> halvings} scale has at most {values} channels")


@dataclass(frozen=True)
class ParserConfig:
    """`groups` cuts the latent's channels into those that are read together. `width` is the state's."""

    groups: tuple[int, ...]
    width: int = 64

    def __post_init__(self) -> None:
        if not all(isinstance(size, int) and size > 0 for size in (*self.groups, self.width)):
            raise ValueError("a parser's sizes are whole numbers above 0")
