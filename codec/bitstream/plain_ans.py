"""The little of constriction that we use, in plain Python, for platforms that it has no wheel for.

It writes the same bytes, far more slowly. The names are constriction's.
"""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from .tables import TOTAL_COUNT

PRECISION, WORD = 24, 32  # in bits


class Categorical:
    """Gives each code one count more than its weight. The counts must then sum to `TOTAL_COUNT`."""

    def __init__(self, weights: np.ndarray, perfect: bool) -> None:
        self.starts: Sequence[int] = [0, *(weights + 1).astype(np.int64).cumsum().tolist()]


class Uniform:
    """Equal counts, for a power of two of codes."""

    def __init__(self, size: int) -> None:
        self.starts: Sequence[int] = range(0, TOTAL_COUNT + 1, TOTAL_COUNT // size)


class AnsCoder:
    """An rANS stack, as docs/reference/format.md specifies it."""

    def __init__(self, words: np.ndarray | None = None) -> None:
        self._words: list[int] = [] if words is None else words.tolist()
        self._state = 0
        while self._words and not self._state >> WORD:
            self._state = self._state << WORD | self._words.pop()

    def encode_reverse(self, codes: np.ndarray, model: Categorical | Uniform) -> None:
        state, starts = self._state, model.starts
        for code in reversed(codes.tolist()):
            start = starts[code]
            count = starts[code + 1] - start
            if state >> (2 * WORD - PRECISION) >= count:
                self._words.append(state % 2**WORD)
                state >>= WORD
            state = (state // count << PRECISION) + state % count + start
        self._state = state

    def decode(self, model: Categorical | Uniform, amount: int) -> np.ndarray:
        state, starts, codes = self._state, model.starts, []
        for _ in range(amount):
            slot = state % TOTAL_COUNT
            code = bisect_right(starts, slot) - 1
            start = starts[code]
            state = (state >> PRECISION) * (starts[code + 1] - start) + slot - start
            if not state >> WORD and self._words:
                state = state << WORD | self._words.pop()
            codes.append(code)
        self._state = state
        return np.array(codes, np.int32)

    def get_compressed(self) -> np.ndarray:
        return np.trim_zeros(
            np.array([*self._words, self._state % 2**WORD, self._state >> WORD], np.uint32), "b"
        )

    def pos(self) -> tuple[int, int]:
        return len(self._words), self._state

    def is_empty(self) -> bool:
        return not self._state
