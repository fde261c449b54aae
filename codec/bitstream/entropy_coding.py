"""Symbols to bytes and back, with constriction's ANS coder on our integer tables."""

from collections.abc import Callable, Sequence
from typing import Any

import constriction
import numpy as np

from ...common.errors import ClipcodecError
from .tables import TOTAL_COUNT, frequencies

LARGEST_SYMBOL = 2**15 - 1

_stream: Any = constriction.stream  # pyright: ignore[reportAttributeAccessIssue]
_ESCAPED = _stream.model.Uniform(2**16)


class Tables:
    """Numbered tables of counts, each made into a coding model when it is first used."""

    def __init__(self, counts: Callable[[int], np.ndarray]) -> None:
        self.counts, self._models = counts, {}

    def __getitem__(self, table: int) -> tuple[object, int]:
        """The table's coding model and its escape code."""
        if table not in self._models:
            # constriction gives each symbol one count and shares out the rest, so this reproduces the table.
            counts = self.counts(table)
            self._models[table] = _stream.model.Categorical(counts - 1.0, perfect=False), len(counts) - 1
        return self._models[table]


GAUSSIANS = Tables(frequencies)


def _groups(indices: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The places of each table's symbols. The coder takes a whole group in one call."""
    order, ends = np.argsort(indices, kind="stable"), np.bincount(indices).cumsum().tolist()
    spans = enumerate(zip([0, *ends], ends, strict=False))
    return [(table, order[start:end]) for table, (start, end) in spans if end > start]


def _codes(symbols: np.ndarray) -> np.ndarray:
    """The symbols 0, -1, 1, -2, 2, ... have the codes 0, 1, 2, 3, 4, ..."""
    signed = symbols.astype(np.int32)
    return (signed << 1) ^ (signed >> 31)


def information(symbols: np.ndarray, indices: np.ndarray, tables: Tables) -> float:
    """Returns the bits that these symbols are worth, each under its table."""
    codes, bits = _codes(symbols), 0.0
    for table, places in _groups(indices):
        bits -= np.log2(tables.counts(table).take(codes[places], mode="clip") / TOTAL_COUNT).sum()
    return bits


def write_symbols(parts: Sequence[tuple[np.ndarray, np.ndarray, Tables]]) -> bytes:
    """Codes symbols into a payload. A part is flat symbols, each one's table number, and the tables."""
    coder = _stream.stack.AnsCoder()
    # ANS is a stack, so everything is written last to first.
    for symbols, indices, tables in reversed(parts):
        codes = _codes(symbols)
        for table, places in reversed(_groups(indices)):
            (model, escape), group = tables[table], codes[places]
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
        self._coder = _stream.stack.AnsCoder(words.astype(np.uint32))

    def read(self, indices: np.ndarray, tables: Tables) -> np.ndarray:
        """Returns the next part's int16 symbols, one for each table number in `indices`."""
        codes = np.empty(len(indices), np.int32)
        for table, places in _groups(indices):
            model, escape = tables[table]
            group = self._coder.decode(model, len(places))
            escaped = group == escape
            count = np.count_nonzero(escaped)
            if count:
                group[escaped] = self._coder.decode(_ESCAPED, count)
            codes[places] = group
        return ((codes >> 1) ^ -(codes & 1)).astype(np.int16)

    @property
    def words_left(self) -> int:
        """How many 32-bit words have not yet entered the coder's state."""
        return self._coder.pos()[0]

    @property
    def finished(self) -> bool:
        """Whether the payload is used up. Any further symbol would be zero."""
        return self._coder.is_empty()
