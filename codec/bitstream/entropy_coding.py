"""Symbols to bytes and back, with constriction's ANS coder on our integer tables."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import constriction
import numpy as np

from ...checkpoints.errors import ClipcodecError
from .tables import TABLES, frequencies

LARGEST_SYMBOL = 2**15 - 1

_stream: Any = constriction.stream  # pyright: ignore[reportAttributeAccessIssue]
_ESCAPED = _stream.model.Uniform(2**16)


@cache
def _model(table: int) -> tuple[object, int]:
    """The table's coding model and its escape code."""
    # constriction gives each symbol one count and shares out the rest, so this reproduces the table exactly.
    counts = frequencies(table)
    return _stream.model.Categorical(counts - 1.0, perfect=False), len(counts) - 1


def _groups(tables: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The places of each table's symbols. The coder takes a whole group in one call."""
    order, ends = np.argsort(tables, kind="stable"), np.bincount(tables, minlength=TABLES).cumsum().tolist()
    spans = enumerate(zip([0, *ends], ends, strict=False))
    return [(table, order[start:end]) for table, (start, end) in spans if end > start]


def write_symbols(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> bytes:
    """Each part is flat symbols and their table indices. `SymbolReader` returns them in the same order."""
    coder = _stream.stack.AnsCoder()
    # ANS is a stack, so everything is written last to first.
    for symbols, tables in reversed(parts):
        signed = symbols.astype(np.int32)
        codes = (signed << 1) ^ (signed >> 31)
        for table, places in reversed(_groups(tables)):
            (model, escape), group = _model(table), codes[places]
            if group.max() >= escape:
                coder.encode_reverse(group[group >= escape], _ESCAPED)
                group = np.minimum(group, escape)
            coder.encode_reverse(group, model)
    return coder.get_compressed().astype("<u4").tobytes().rstrip(b"\0")


class SymbolReader:
    def __init__(self, payload: bytes) -> None:
        if payload.endswith(b"\0"):
            raise ClipcodecError("the file is damaged: its coded data is malformed")
        words = np.frombuffer(payload + bytes(-len(payload) % 4), "<u4")
        self._coder = _stream.stack.AnsCoder(words.astype(np.uint32))

    def read(self, tables: np.ndarray) -> np.ndarray:
        codes = np.empty(len(tables), np.int32)
        for table, places in _groups(tables):
            model, escape = _model(table)
            group = self._coder.decode(model, len(places))
            if count := np.count_nonzero(escaped := group == escape):
                group[escaped] = self._coder.decode(_ESCAPED, count)
            codes[places] = group
        return ((codes >> 1) ^ -(codes & 1)).astype(np.int16)

    @property
    def finished(self) -> bool:
        return self._coder.is_empty()
