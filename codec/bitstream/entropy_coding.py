"""Symbols to bytes and back, with constriction's ANS coder on our integer tables."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np

from ...common.errors import ClipcodecError
from .tables import TOTAL_COUNT, frequencies

if find_spec("constriction"):
    from constriction import stream  # pyright: ignore[reportAttributeAccessIssue]

    AnsCoder, Categorical, Uniform = stream.stack.AnsCoder, stream.model.Categorical, stream.model.Uniform
else:
    from .plain_ans import AnsCoder, Categorical, Uniform

LARGEST_SYMBOL = 2**15 - 1
WRONG_SYMBOLS = "the file is damaged: it does not decode to the symbols that were written"

_ESCAPED = Uniform(2**16)


class Tables:
    """Numbered tables of counts, each made into a coding model when it is first used."""

    def __init__(self, counts: Callable[[int], np.ndarray]) -> None:
        self.counts, self._models = counts, {}

    def __getitem__(self, table: int) -> tuple[Any, int]:
        """The table's coding model and its escape code."""
        if table not in self._models:
            # constriction gives each symbol one count and shares out the rest, so this reproduces the table.
            counts = self.counts(table)
            self._models[table] = Categorical(counts - 1.0, perfect=False), len(counts) - 1
        return self._models[table]


GAUSSIANS = Tables(frequencies)


def as_int16(symbols: np.ndarray) -> np.ndarray:
    """Turns a network's rounded floats into symbols, if they can be coded."""
    if not (symbols.min(initial=0) >= -LARGEST_SYMBOL and symbols.max(initial=0) <= LARGEST_SYMBOL):
        raise ClipcodecError("the model produced a value too large to code")
    return symbols.astype(np.int16)


def _groups(indices: np.ndarray) -> tuple[np.ndarray, list[tuple[int, slice]]]:
    """The order that sorts symbols by table, and each table's span in it, which is coded in one call."""
    ends = np.bincount(indices).cumsum().tolist()
    spans = (slice(start, end) for start, end in pairwise([0, *ends]))
    used = [(table, span) for table, span in enumerate(spans) if span.stop > span.start]
    return np.argsort(indices, kind="stable"), used


def _codes(symbols: np.ndarray) -> np.ndarray:
    """The symbols 0, -1, 1, -2, 2, ... have the codes 0, 1, 2, 3, 4, ..."""
    signed = symbols.astype(np.int32)
    return (signed << 1) ^ (signed >> 31)


def information(symbols: np.ndarray, indices: np.ndarray, tables: Tables) -> float:
    """Returns the bits that these symbols are worth, each under its table."""
    order, spans = _groups(indices)
    codes, bits = _codes(symbols.take(order)), 0.0
    for table, span in spans:
        bits -= np.log2(tables.counts(table).take(codes[span], mode="clip") / TOTAL_COUNT).sum()
    return bits


def write_symbols(parts: Sequence[tuple[np.ndarray, np.ndarray, Tables]]) -> bytes:
    """Codes symbols into a payload. A part is flat symbols, each one's table number, and the tables."""
    coder = AnsCoder()
    # ANS is a stack, so everything is written last to first.
    for symbols, indices, tables in reversed(parts):
        order, spans = _groups(indices)
        codes = _codes(symbols.take(order))
        for table, span in reversed(spans):
            (model, escape), group = tables[table], codes[span]
            if group.max() >= escape:
                coder.encode_reverse(group[group >= escape], _ESCAPED)
                group = np.minimum(group, escape)
            coder.encode_reverse(group, model)
    return coder.get_compressed().astype("<u4").tobytes().rstrip(b"\0")


class SymbolReader:
    """Reads a payload's parts, in the order that `write_symbols` was given them."""

    def __init__(self, payload: bytes) -> None:
        if payload.endswith(b"\0"):
            raise ClipcodecError("the file is damaged: its coded data is malformed")
        words = np.frombuffer(payload + bytes(-len(payload) % 4), "<u4")
        self._coder = AnsCoder(words.astype(np.uint32))

    def read(self, indices: np.ndarray, tables: Tables) -> np.ndarray:
        """Returns the next part's int16 symbols, one for each table number in `indices`."""
        (order, spans), codes = _groups(indices), np.empty(len(indices), np.int32)
        for table, span in spans:
            model, escape = tables[table]
            codes[span] = group = self._coder.decode(model, span.stop - span.start)
            if count := np.count_nonzero(escaped := group == escape):
                codes[span][escaped] = self._coder.decode(_ESCAPED, int(count))
        symbols = np.empty(len(indices), np.int16)
        symbols[order] = (codes >> 1) ^ -(codes & 1)
        return symbols

    @property
    def words_left(self) -> int:
        """How many 32-bit words have not yet entered the coder's state."""
        return self._coder.pos()[0]

    @property
    def finished(self) -> bool:
        """Whether the payload is used up. Any further symbol would be zero."""
        return self._coder.is_empty()
