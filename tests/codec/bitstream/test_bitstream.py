import hashlib
import zlib

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.bitstream import entropy_coding, plain_ans, tables
from clipcodec.codec.bitstream.container import OVERHEAD, TILE_SIDE, Contents, pack, unpack
from clipcodec.codec.bitstream.entropy_coding import (
    GAUSSIANS,
    LARGEST_SYMBOL,
    SymbolReader,
    Tables,
    write_symbols,
)
from hypothesis import given
from hypothesis import strategies as st
from specification import Payload

STREAM = bytes(range(1, 30))
symbols = st.integers(-3, 3) | st.integers(-LARGEST_SYMBOL, LARGEST_SYMBOL)
parts = st.lists(
    st.lists(st.tuples(symbols, st.integers(0, tables.TABLES - 1)), max_size=40), max_size=4
).map(
    lambda lists: [
        (np.array([s for s, _ in part], np.int16), np.array([t for _, t in part], np.uint8)) for part in lists
    ]
)


@given(
    st.integers(1, 65535), st.integers(1, 3000), st.integers(0, 100), st.binary(), st.binary(), st.booleans()
)
def test_container_round_trip(width, height, quality, stream, alpha, parsed):
    stream, tiles = stream.ljust(512), -width // TILE_SIDE * (-height // TILE_SIDE)
    tiled = Contents(b"abc", width, height, quality, [stream] * tiles, alpha, parsed)
    assert unpack(pack(tiled)) == tiled and (tiled.version == 3) == parsed
    # Only format 1 holds any size in one stream.
    whole = Contents(b"abc", width, height, quality, [stream], parsed=parsed and tiles == 1)
    assert unpack(pack(whole)) == whole and len(pack(whole)) - len(stream) <= OVERHEAD == 17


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
        (Contents(b"abc", 2049, 1, 50, [STREAM], parsed=True), "lacks a tile"),
        (Contents(b"abc", 5, 5, 255, [STREAM], parsed=True), "no quality"),
        (Contents(b"abc", 30 * 8192 // 128, 128, 50, [STREAM], parsed=True), "claims more pixels"),
        (Contents(b"abc", 4096, 2048, 50, [bytes(9000), bytes(511)], parsed=True), "claims more pixels"),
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


@given(parts)
def test_payloads_follow_the_specification(parts):
    decoder = Payload(write_symbols([(*part, GAUSSIANS) for part in parts]))
    for symbols, indices in parts:
        assert decoder.part(indices.tolist(), tables.frequencies) == symbols.tolist()
    assert (decoder.state, decoder.words) == (0, [])


@given(parts)
def test_the_plain_coder_writes_and_reads_constrictions_bytes(parts):
    payload = write_symbols([(*part, GAUSSIANS) for part in parts])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(entropy_coding, "AnsCoder", plain_ans.AnsCoder)
        patch.setattr(entropy_coding, "Categorical", plain_ans.Categorical)
        patch.setattr(entropy_coding, "_ESCAPED", plain_ans.Uniform(2**16))
        gaussians, reader = Tables(tables.frequencies), SymbolReader(payload)
        assert write_symbols([(*part, gaussians) for part in parts]) == payload
        for symbols, indices in parts:
            assert reader.read(indices, gaussians).tolist() == symbols.tolist()
        assert reader.finished and not reader.words_left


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
