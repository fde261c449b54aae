"""The streams of format 3, and the parser that chooses their tables."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch
from clipcodec.codec.bitstream.container import unpack
from clipcodec.codec.bitstream.entropy_coding import LARGEST_SYMBOL
from clipcodec.codec.bitstream.parsed_symbols import Symbols, read_streams, write_streams
from clipcodec.codec.bitstream.parser_layout import loudness, side_features
from clipcodec.codec.engine.parsed_streams import OnnxParser
from clipcodec.codec.engine.sessions import Sessions
from clipcodec.codec.engine.weights import parser_of
from clipcodec.codec.networks.parser import IntegerConv
from hypothesis import given
from hypothesis import strategies as st
from specification import layers_of, parsed_symbols

GOLDEN = Path(__file__).parents[2] / "golden"
sides, seeds = st.integers(1, 9), st.integers(0, 2**32)


@pytest.fixture(scope="module")
def parser(codec):
    return OnnxParser(codec.model, Sessions(codec.model, None))


def random_symbols(seed, count, rows, columns):
    """From all zeros, through a few surprises, to the largest that there are."""
    random = np.random.default_rng(seed)
    share, largest = random.choice([0, 0.002, 0.1, 1]), random.choice([1, 5, 70, LARGEST_SYMBOL])
    shapes = (count, rows, columns, 256), (count, -(-rows // 4), -(-columns // 4), 32)
    maps = (
        random.integers(-largest, largest + 1, shape) * (random.random(shape) < share) for shape in shapes
    )
    return Symbols(*(values.astype(np.int16) for values in maps))


@given(seeds, st.lists(st.integers(0, 100), min_size=1, max_size=3), sides, sides)
def test_any_symbols_round_trip_alone_or_in_a_batch(parser, seed, qualities, rows, columns):
    symbols = random_symbols(seed, len(qualities), rows, columns)
    streams = write_streams(parser, symbols, qualities)
    assert all(map(np.array_equal, symbols, read_streams(parser, streams, qualities, rows, columns)))
    assert write_streams(parser, Symbols(*(maps[-1:] for maps in symbols)), qualities[-1:]) == streams[-1:]


@pytest.mark.parametrize("seed", range(12))
def test_streams_follow_the_specification(codec, parser, seed):
    symbols, quality = random_symbols(seed, 1, rows := 1 + seed % 3, columns := 1 + seed % 5), 9 * seed
    (stream,) = write_streams(parser, symbols, [quality])
    found = parsed_symbols(codec.model, stream, quality, rows, columns)
    assert all(np.array_equal(one, maps[0]) for one, maps in zip(found, symbols, strict=True))


def test_the_golden_files_symbols_never_change(codec, parser):
    file = unpack((GOLDEN / "clipsim.clc").read_bytes())
    size = -(-file.height // 16), -(-file.width // 16)
    symbols = read_streams(parser, file.streams, [file.quality], *size)
    assert np.array_equal(
        symbols.main[0], parsed_symbols(codec.model, file.streams[0], file.quality, *size)[0]
    )
    assert hashlib.sha256(symbols.main.astype("<i2")).hexdigest()[:16] == "a91d9b7362e0fcf2"
    assert write_streams(parser, symbols, [file.quality]) == file.streams


def test_a_stream_of_zeros_still_pays_for_its_area(parser):
    symbols = Symbols(np.zeros((1, 8, 16, 256), np.int16), np.zeros((1, 2, 4, 32), np.int16))
    assert write_streams(parser, symbols, [0]) == [bytes(4)]
    assert not read_streams(parser, [bytes(4)], [0], 8, 16).main.any()


@pytest.mark.parametrize("seed", range(8))
def test_torch_gives_the_tables_that_the_graphs_do(codec, parser, seed):
    symbols = random_symbols(seed, 2, 7, 10)
    side, loud = side_features(symbols.hyper, np.array([3, 90])), loudness(symbols.main)
    with torch.no_grad():
        expected = parser_of(codec.model).double()(*(torch.tensor(x).double() for x in (side, loud))).numpy()
    is_anchor = (np.indices((7, 10)).sum(0) % 2 == 1)[..., None]
    state, heard, tables = parser.start(side)[:, :7, :10], [], []
    for index, group in enumerate(np.split(loud, np.cumsum(parser.groups)[:-1], -1)):
        state, of_anchors = parser.run_pass(2 * index, state, *heard)
        state, of_others = parser.run_pass(2 * index + 1, state, group * is_anchor)
        tables.append(np.where(is_anchor, of_anchors, of_others))
        heard = [group]
    assert np.array_equal(np.concatenate(tables, -1), expected)


def assert_exact(weight, bias, scale):
    """The bounds under which no sum saturates or rounds, whatever the inputs."""
    magnitudes = np.abs(weight.astype(np.int64))
    assert 2 * 255 * magnitudes.max() < 2**15
    assert (255 * magnitudes.sum((1, 2, 3)) + np.abs(bias)).max() <= 2**24
    assert set(np.frexp(scale)[0]) == {0.5} and 2**-14 <= scale.min() <= scale.max() < 1


def test_the_shipped_parser_is_within_the_bounds(codec):
    layers = [one for name in codec.model.graphs if "parser" in name for one in layers_of(codec.model, name)]
    assert len(layers) == 22
    for layer in layers:
        assert_exact(*layer)


@pytest.mark.parametrize("size", [0, 1e-9, 1, 1e9])
def test_no_training_can_leave_the_bounds(size):
    layer = IntegerConv(899, 4)
    for parameter in layer.parameters():
        parameter.data.fill_(size)
    assert_exact(*(part.detach().numpy() for part in layer.integers()))
    with pytest.raises(ValueError, match="at most 899"):
        IntegerConv(100, 4, kernel=3)
