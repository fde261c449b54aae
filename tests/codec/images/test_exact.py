"""What is data comes back as it was."""

import io
import zlib
from pathlib import Path

import clipcodec.codec.pillow_plugin  # noqa: F401
import numpy as np
import pytest
import torch
from clipcodec.codec import ClipcodecError
from clipcodec.codec.bitstream.container import Contents, pack, unpack
from clipcodec.codec.images.colour import ColourSpace
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(21, size=(24, 40), dtype=np.uint8)
DEEP = RANDOM.integers(4096, size=(24, 40), dtype=np.uint16)


def class_map(colours=21, **info):
    image = Image.fromarray(CLASSES)
    image.putpalette(bytes(range(3 * colours)))
    image.info = info
    return image


DATA = {
    "indices": Image.fromarray(CLASSES),
    "palette": class_map(),
    "palette with a transparent index": class_map(transparency=3),
    "one bit": Image.fromarray(CLASSES > 9),
    "two levels": Image.fromarray(CLASSES > 9).convert("L"),
    "colours": class_map().convert("RGB"),
    "colours with alpha": class_map(transparency=3).convert("RGBA"),
    "ink": class_map().convert("RGB").convert("CMYK"),
    "12 bits in 16": Image.fromarray(DEEP),
    "big-endian": Image.fromarray(DEEP.astype(">u2")),
    "16 bits in 32": Image.fromarray(DEEP.astype(np.int32)),
    "signed": Image.fromarray(DEEP.astype(np.int32) * -1000),
    "depth": Image.fromarray(DEEP.astype(np.float32) / 7),
}


def facts(image):
    return image.mode, image.size, image.tobytes(), image.getpalette(), image.info.get("transparency")


@pytest.mark.parametrize("name", DATA)
def test_the_api_and_the_plugin_keep_mode_values_and_palette(codec, name):
    image = DATA[name]
    data = codec.compress(image, quality=0)
    assert facts(codec.decompress(data)) == facts(image)
    image.save(file := io.BytesIO(), "clc")
    assert file.getvalue() == data and facts(Image.open(file)) == facts(image)


def test_the_commands_keep_every_value_and_say_so(cli, photo):
    Path("in").mkdir()
    photo.resize((40, 24)).save("in/photo.png")
    for name, image in DATA.items():
        image.save(f"in/{name}.png" if image.mode in ("1", "L", "P", "RGB", "RGBA") else f"in/{name}.tif")
    assert f"exact, {len(DATA)} of them" in cli("compress", "in", "-o", "small")[1]
    assert "quality: exact" in cli("info", "small/palette.clc")[1]
    assert "quality: exact" not in cli("info", "small/photo.clc")[1]
    assert cli("decompress", "small", "-o", "back")[0] == 0
    for name, image in DATA.items():
        (path,) = Path("back").glob(f"{name}.*")
        back = Image.open(path)
        assert np.array_equal(back, image) and back.getpalette() == image.getpalette()
        assert (path.suffix == ".tif") == (name in ("ink", "signed", "depth"))
    assert f"{len(DATA) + 1} were up to date" in cli("decompress", "small", "-o", "back")[1]


@given(arrays(st.sampled_from([bool, np.uint16, np.int16, np.int32]), array_shapes(min_dims=2, max_dims=2)))
def test_arrays_of_one_channel_round_trip(codec, values):
    (tensor,) = codec.decompress_to_tensors([codec.compress(values)])
    assert np.array_equal(tensor[0], values)


def test_floats_are_exact_unless_they_are_a_picture(codec, photo):
    depth = torch.rand(1, 20, 30, generator=torch.Generator().manual_seed(0))
    assert torch.equal(codec.decompress_to_tensors([codec.compress(depth)])[0], depth)
    assert not unpack(codec.compress(depth, exact=False)).exact
    assert not unpack(codec.compress(np.asarray(photo.convert("L").resize((40, 40))) / 255)).exact


def test_indices_past_the_palette_are_kept(codec):
    assert np.array_equal(codec.decompress(codec.compress(class_map(colours=2))), CLASSES)


@pytest.mark.parametrize(("values", "exact"), [(64, True), (65, False)])
def test_the_limit_is_64_values(codec, values, exact):
    ramp = np.arange(values, dtype=np.uint8)[None].repeat(8, 0)
    assert bool(unpack(codec.compress(ramp)).exact) == exact


def test_one_option_forces_either(cli, photo):
    (small := photo.resize((40, 24))).save("photo.bmp")
    DATA["indices"].save("mask.png")
    assert "exact" in cli("compress", "photo.bmp", "--exact")[1]
    assert "exact" not in cli("compress", "mask.png", "--no-exact")[1]
    assert Image.open("photo.clc").tobytes() == small.tobytes() and Image.open("mask.clc").mode == "RGB"


def test_a_batch_of_both_kinds_keeps_its_order(codec, photo):
    images = [DATA["palette"], photo.resize((40, 24)), DATA["one bit"], photo.resize((40, 24))]
    decoded = codec.decompress_batch(codec.compress_batch(images))
    assert [image.mode for image in decoded] == ["P", "RGB", "1", "RGB"]


def test_a_budget_that_cannot_be_met_is_an_error(codec):
    size = len(codec.compress(DATA["indices"]))
    assert len(codec.compress(DATA["indices"], max_bytes=size)) == size
    with pytest.raises(ClipcodecError, match=f"exactly, this image takes {size}"):
        codec.compress(DATA["indices"], max_bytes=size - 1)


def test_narrow_values_are_never_made_black(codec):
    for image in (DEEP, np.dstack([DEEP] * 3)):
        with pytest.raises(ClipcodecError, match="black or flat"):
            codec.compress(image, exact=False)
    with pytest.raises(ClipcodecError, match="cannot be stored exactly"):
        codec.compress(np.dstack([DEEP * 16] * 3), exact=True)


def test_the_colour_space_is_kept_and_no_other_metadata(codec):
    profile = ColourSpace(gamma=1.0).profile(grey=False)
    data = codec.compress(class_map(icc_profile=profile, comment="secret", exif=b"secret"))
    assert codec.decompress(data).info == {"icc_profile": profile} and b"secret" not in data


@pytest.mark.parametrize("suffix", ["jpg", "avif", "gif", "webp"])
def test_no_format_may_change_an_exact_image(cli, suffix):
    DATA["12 bits in 16"].save("a.clc")
    status, _, errors = cli("decompress", "a.clc", "-o", f"b.{suffix}")
    assert status == 1 and "unchanged" in errors and not Path(f"b.{suffix}").exists()


def test_a_stored_exact_file_still_opens(codec):
    image = codec.decompress((Path(__file__).parents[2] / "golden/exact/palette.clc").read_bytes())
    assert (image.mode, image.tobytes(), image.getpalette()) == ("P", bytes(range(12)), list(range(36)))


def test_an_exact_file_that_claims_too_much_is_refused_unread(codec):
    png = bytearray(unpack(codec.compress(DATA["colours"])).exact.png)
    png[16:24] = (14000).to_bytes(4) * 2
    png[29:33] = zlib.crc32(png[12:29]).to_bytes(4)
    for side in (14000, 5):
        with pytest.raises(ClipcodecError, match="another size"):
            codec.decompress(pack(Contents.of_exact(side, side, "RGB", bytes(png))))


@given(st.lists(st.tuples(st.integers(3, 300), st.integers(0, 255)), min_size=1, max_size=3))
def test_only_our_error_comes_of_damage(codec, changes):
    body = bytearray(codec.compress(DATA["palette"])[:-4])
    for place, value in changes:
        body[place] = value
    try:
        assert codec.decompress(body + zlib.crc32(body).to_bytes(4, "little")).size == (40, 24)
    except ClipcodecError as error:
        assert "\n" not in str(error)
