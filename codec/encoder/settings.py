"""What a caller can ask of the encoder."""

import math
from numbers import Integral
from typing import Any, NamedTuple

from ...common.errors import ClipcodecError
from ..networks.config import NetworkConfig
from .keeping import Keeper

MOST_EFFORT = 100
ONE_RATE = "this model has one rate, so it takes no quality or size: choose another model for another rate"


class Settings(NamedTuple):
    """The arguments of `Codec.compress`, which explains them."""

    quality: int | None = None
    bpp: float | None = None
    max_bytes: int | None = None
    effort: int = 0
    exact: bool | None = None
    short_side: int | None = None
    drop_in: bool = False
    keep_print: bool = True
    keep: Keeper | None = None
    through: Any = None

    @property
    def has_budget(self) -> bool:
        return bool(self.bpp or self.max_bytes)

    def check(self, config: NetworkConfig) -> None:
        """Raises an error unless a model of this kind can follow them."""
        given = [value for value in (self.quality, self.bpp, self.max_bytes) if value is not None]
        if self.keep is not None and not isinstance(self.keep, Keeper):
            raise ClipcodecError(f"keep is a clipcodec.evaluation.keeping.Keep, not {self.keep!r}")
        if (given or self.keep) and config.one_rate:
            raise ClipcodecError(ONE_RATE)
        if len(given) > 1 or (given and self.keep):
            raise ClipcodecError("give only one of quality, bpp, max_bytes and keep")
        if self.quality is not None and self.quality not in range(101):
            raise ClipcodecError(f"quality is a whole number from 0 to 100, not {self.quality!r}")
        if given and self.quality is None and not 0 < given[0] < math.inf:
            raise ClipcodecError(f"bpp and max_bytes are above 0, not {given[0]!r}")
        if self.effort not in range(MOST_EFFORT + 1):
            raise ClipcodecError(f"effort is a whole number from 0 to {MOST_EFFORT}, not {self.effort!r}")
        if self.through is not None and not self.effort:
            raise ClipcodecError("through names what effort aims at, so give an effort too: try 8")
        if self.effort and config.one_rate:
            raise ClipcodecError("a full-size model takes no effort")
        if self.short_side is not None and not (
            isinstance(self.short_side, Integral) and self.short_side > 0
        ):
            raise ClipcodecError(f"short_side is a whole number above 0, not {self.short_side!r}")
        if self.exact and (self.short_side or self.drop_in):
            raise ClipcodecError(
                "an exact image is stored as it is: leave out exact, or short_side and drop_in"
            )
