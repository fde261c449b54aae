import hashlib
import zlib

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.bitstream import tables
from clipcodec.codec.bitstream.container import OVERHEAD, TILE_SIDE, Contents, Stream, pack, unpack
from clipcodec.codec.bitstream.entropy_coding import GAUSSIANS, LARGEST_SYMBOL, SymbolReader, write_symbols
from hypothesis import given
from hypothesis import strategies as st

streams = st.builds(Stream, st.integers(0, 255), st.integers(0, 65535), st.binary())
STREAM = Stream(0, 7, bytes(range(1, 30)))
symbols = st.integers(-3, 3) | st.integers(-LARGEST_SYMBOL, LARGEST_SYMBOL)
parts = st.lists(
    st.lists(st.tuples(symbols, st.integers(0, tables.TABLES - 1)), max_size=40), max_size=4
).map(
    lambda lists: [
        (np.array([s for s, _ in part], np.int16), np.array([t for _, t in part], np.uint8)) for part in lists
    ]
)


@given(st.integers(1, 65535), st.integers(1, 3000), st.integers(0, 100), streams, st.binary())
def test_container_round_trip(width, height, quality, stream, alpha):
    whole = Contents(b"abc", width, height, quality, [stream])
    tiled = whole._replace(streams=[stream] * (-width // TILE_SIDE * (-height // TILE_SIDE)), alpha=alpha)
    assert unpack(pack(whole)) == whole and unpack(pack(tiled)) == tiled
    assert len(pack(whole)) - len(stream.payload) == OVERHEAD <= 20


def test_every_cut_and_every_flipped_bit_is_refused():
    data = pack(Contents(b"abc", 640, 480, 50, [STREAM]))
    cuts = [data[:length] for length in range(len(data))]
    flips = [(int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data))]
    for damaged in [*cuts, *flips, data + b"\0"]:
        with pytest.raises(ClipcodecError):
            unpack(damaged)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (Contents(b"abc", 0, 5, 50, [STREAM]), "limits"),
        (Contents(b"abc", 65535, 65535, 50, [STREAM]), "limits"),
        (Contents(b"abc", 5, 5, 101, [STREAM]), "quality"),
        (Contents(b"abc", 9000, 9000, 50, [STREAM] * 2), "lacks a tile"),
    ],
)
def test_impossible_headers_are_refused(header, message):
    with pytest.raises(ClipcodecError, match=message):
        unpack(pack(header))


def test_a_later_version_asks_for_an_upgrade():
    body = b"CLC\4" + bytes(20)
    with pytest.raises(ClipcodecError, match="version 4"):
        unpack(body + zlib.crc32(body).to_bytes(4, "little"))


@given(parts)
def test_symbols_round_trip(parts):
    reader = SymbolReader(write_symbols([(*part, GAUSSIANS) for part in parts]))
    for symbols, indices in parts:
        assert reader.read(indices, GAUSSIANS).tolist() == symbols.tolist()
    assert reader.finished


class SpecifiedDecoder:
    """The decoder of docs/reference/format.md, without constriction."""

    def __init__(self, payload):
        self.words = [int.from_bytes(payload[i : i + 4], "little") for i in range(0, len(payload), 4)]
        self.state = 0
        self.refill()
        self.refill()

    def refill(self):
        if self.state < 2**32 and self.words:
            self.state = self.state << 32 | self.words.pop()

    def code(self, counts):
        ends, slot = np.cumsum(counts), self.state % 2**24
        code = int(np.searchsorted(ends, slot, side="right"))
        self.state = (self.state >> 24) * int(counts[code]) + slot - int(ends[code] - counts[code])
        self.refill()
        return code

    def part(self, indices):
        codes = {}
        for table in sorted(set(indices)):
            counts, places = tables.frequencies(table), np.flatnonzero(np.equal(indices, table))
            codes |= {place: self.code(counts) for place in places}
            codes |= {place: self.code([256] * 65536) for place in places if codes[place] == len(counts) - 1}
        return [code // 2 if code % 2 == 0 else -(code + 1) // 2 for _, code in sorted(codes.items())]


@given(parts)
def test_payloads_follow_the_specification(parts):
    decoder = SpecifiedDecoder(write_symbols([(*part, GAUSSIANS) for part in parts]))
    for symbols, indices in parts:
        assert decoder.part(indices.tolist()) == symbols.tolist()
    assert (decoder.state, decoder.words) == (0, [])


def test_tables_never_change():
    counts = [tables.frequencies(table) for table in range(tables.TABLES)]
    assert all(table.sum() == tables.TOTAL_COUNT and table.min() >= 1 for table in counts)
    assert hashlib.sha256(np.concatenate(counts).astype("<i4")).hexdigest()[:16] == "6f63642c0f950afe"


def test_no_maths_library_could_round_the_tables_differently():
    shares = np.concatenate([tables.exact_shares(table) for table in range(tables.TABLES)])
    assert np.abs(shares % 1 - 0.5).min() > 1e-5


def test_a_scale_on_a_border_moves_the_borders():
    positions = np.array([3.3, 7.0, 9.0 - tables.SHIFT_UNIT])
    shift = tables.choose_shift([positions])
    assert shift == 2
    for drift in (-tables.GUARD / 2, tables.GUARD / 2):
        assert tables.table_indices(positions + drift, shift).tolist() == [3, 7, 9]


def test_a_scale_as_near_a_border_as_machines_differ_moves_the_borders():
    # They have been seen to differ by 1e-11.
    assert tables.choose_shift([np.array([7 + 1e-10])]) == tables.choose_shift([np.array([7 - 1e-10])]) == 1
