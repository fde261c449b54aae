import io

import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.bitstream.container import Contents, pack, unpack
from clipcodec.codec.bitstream.layout import FRAME_MODES, Frame, Layout, Patch, read_layout, write_layout
from hypothesis import given
from hypothesis import strategies as st

sides = st.integers(1, 65535)
sizes = st.none() | st.tuples(sides, sides)
patches = st.builds(Patch, sides, sides, sides, sides, st.binary(max_size=20))
frames = st.none() | st.builds(Frame, st.integers(1, 8), st.sampled_from(FRAME_MODES))


@given(sizes, st.lists(patches, max_size=3).map(tuple), sizes, frames, st.data())
def test_a_layout_round_trips_and_a_cut_one_is_refused(canvas, patches, original, frame, data):
    layout = Layout(canvas, patches, original, frame)
    written = write_layout(layout)
    assert read_layout(layout.flags, io.BytesIO(written)) == layout
    if written:
        with pytest.raises(ClipcodecError, match="damaged"):
            read_layout(layout.flags, io.BytesIO(written[: data.draw(st.integers(0, len(written) - 1))]))


@pytest.mark.parametrize(
    "layout",
    [
        Layout(canvas=(65, 32)),
        Layout(original=(65535, 65535)),
        Layout(None, [Patch(17, 0, 16, 16, b"x")]),
        Layout(None, [Patch(0, 0, 0, 16, b"x")]),
        Layout(None, [Patch(0, 0, 32, 32, b"x")] * 2),
    ],
)
def test_an_impossible_layout_is_refused_unread(layout):
    with pytest.raises(ClipcodecError, match=r"impossible|limits"):
        unpack(pack(Contents(b"abc", 32, 32, 50, [b"x"], parsed=True, layout=layout)))


def test_a_page_must_be_covered_by_bytes_enough():
    for side, message in ((16, "impossible"), (2048, "more pixels than its bytes")):
        page = Contents.of_page(2048, 2048, 50, b"", Layout(None, [Patch(0, 0, side, side, b"x")]))
        with pytest.raises(ClipcodecError, match=message):
            unpack(pack(page))
