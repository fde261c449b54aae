"""Files as people have them: each gives its picture, or a refusal that names the cause."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from clipcodec.codec import ClipcodecError
from clipcodec.codec.images.reading import raster_of, read_raster
from clipcodec.evaluation.tasks.fidelity import psnr
from hypothesis import given
from hypothesis import strategies as st
from imagecodecs import avif_encode, png_encode
from PIL import ExifTags, Image
from pillow_heif import from_pillow

# From the standards' own tables.
SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
SRGB_TO_ADOBE = np.array([[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]])


@pytest.fixture(scope="module")
def small(photo):
    return photo.resize((64, 48))


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def with_chunk(png, whole, last=False):
    place = -12 if last else 33
    return png[:place] + whole + png[place:]


def picture(data):
    """A file and a Pillow image of it give the same."""
    shown = read_raster(data).picture(keep_alpha=True)
    assert raster_of(Image.open(io.BytesIO(data))).picture(keep_alpha=True) == shown
    return shown


def light(image):
    values = np.asarray(image) / 255
    return np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def with_srgb_curve(values):
    return np.where(values < 0.0031308, 12.92 * values, 1.055 * values ** (1 / 2.4) - 0.055)


def eight_bit(values):
    return Image.fromarray((255 * values).round().astype(np.uint8))


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_gamma_is_applied(small, mode):
    linear = saved(eight_bit(light(small.convert(mode))), "png")
    shown = picture(with_chunk(linear, chunk(b"gAMA", (100000).to_bytes(4))))
    assert psnr(small.convert(mode).convert("RGB"), shown) > 42


def test_the_usual_gamma_changes_nothing(small):
    assert picture(with_chunk(saved(small, "png"), chunk(b"gAMA", (45455).to_bytes(4)))) == small


def test_wide_gamuts_are_applied(small):
    p3 = eight_bit(with_srgb_curve(light(small) @ SRGB_TO_P3.T))
    corners = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    from_pillow(p3).save(heic := io.BytesIO(), quality=-1, chroma=444, color_primaries=12)
    files = [
        with_chunk(saved(p3, "png"), chunk(b"cICP", bytes([12, 13, 0, 1]))),
        with_chunk(saved(p3, "png"), chunk(b"cHRM", corners)),
        avif_encode(np.asarray(p3), 100, primaries=12, transfer=13),
        heic.getvalue(),
    ]
    assert psnr(small, p3) < 38
    for data in files:
        assert psnr(small, picture(data)) > 45


def test_a_cameras_adobe_rgb_is_applied(small):
    adobe, exif = eight_bit((light(small) @ SRGB_TO_ADOBE.T) ** (1 / 2.2)), Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: "R03"}}
    data = saved(adobe, "jpeg", quality=100, subsampling=0, exif=exif)
    assert psnr(small, adobe) < 36 and psnr(small, picture(data)) > 43


def test_hdr_is_refused_by_name(small):
    for data in (
        with_chunk(saved(small, "png"), chunk(b"cICP", bytes([9, 16, 0, 1]))),
        avif_encode(np.asarray(small), primaries=9, transfer=16),
    ):
        with pytest.raises(ClipcodecError, match="HDR"):
            read_raster(data)


def test_a_transparent_colour_of_16_bits(small):
    values, key = np.asarray(small) * np.uint16(257), (0x1234, 0x5678, 0x9ABC)
    values[:5], values[5] = key, np.add(key, 1)
    alpha = np.asarray(picture(with_chunk(png_encode(values), chunk(b"tRNS", struct.pack(">3H", *key)))))[
        ..., 3
    ]
    assert (alpha[:5] == 0).all() and (alpha[5:] == 255).all()


def test_tiffs_in_their_declared_tone(small):
    grey = np.asarray(small.convert("L"))
    twelve = (grey * (4095 / 255)).round().astype(np.uint16)
    packed = np.packbits(np.unpackbits(twelve.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:])
    declared = bytearray(tiff(packed.reshape(48, 96)))
    with tifffile.TiffFile(file := io.BytesIO(declared), mode="r+") as editing:
        editing.pages[0].tags["ImageWidth"].overwrite(64)
        editing.pages[0].tags["BitsPerSample"].overwrite(12)
    files = [
        file.getvalue(),
        tiff(65535 - grey * np.uint16(257), photometric="miniswhite"),
        tiff(np.rot90(grey), extratags=[(274, "H", 1, 6)]),
    ]
    for data in files:
        assert np.array_equal(picture(data).getchannel(0), grey)
    planes = np.moveaxis(np.asarray(small) * np.uint16(257), -1, 0)
    assert picture(tiff(planes, photometric="rgb", planarconfig="separate")) == small


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((8, 8, 4), {"photometric": "rgb", "extrasamples": [0]}),
        ((8, 8, 3), {"photometric": "minisblack", "planarconfig": "contig"}),
        ((3, 8, 8), {"photometric": "minisblack", "planarconfig": "separate", "compression": "zlib"}),
        ((8, 8, 13), {"photometric": "minisblack", "planarconfig": "contig"}),
    ],
)
def test_bands_are_never_dropped(shape, options):
    (bands,) = set(shape) - {8}
    with pytest.raises(ClipcodecError, match=f"{bands} bands"):
        read_raster(tiff(np.zeros(shape, np.uint8), **options))


@pytest.mark.parametrize(("kinds", "readable"), [((0, 1, 1), True), ((1, 0), True), ((0, 1, 0), False)])
def test_overviews_are_not_pages(small, kinds, readable):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for kind in kinds:
            writer.write(np.asarray(small.reduce(1 + kind)), subfiletype=kind)
    if readable:
        assert picture(file.getvalue()) == small
    else:
        with pytest.raises(ClipcodecError, match="multi-page"):
            read_raster(file.getvalue())


def test_a_second_view_is_not_a_page(small):
    assert picture(saved(small, "mpo", save_all=True, append_images=[small.rotate(90)])).size == small.size
    (views := from_pillow(small)).add_from_pillow(small.rotate(90))
    views.save(file := io.BytesIO(), quality=90)
    with pytest.raises(ClipcodecError, match="multi-page"):
        read_raster(data := file.getvalue())
    # The same two images, grouped as a stereo pair. The longer `meta` box goes last, so that no offset moves.
    start = data.index(b"meta") - 4
    meta = data[start + 8 : start + int.from_bytes(data[start : start + 4])]
    group = struct.pack(">I4sI4s5I", 36, b"grpl", 28, b"ster", 0, 9, 2, 1, 2)
    stereo = data.replace(b"meta", b"free", 1) + (len(meta + group) + 8).to_bytes(4) + b"meta" + meta + group
    assert psnr(small, read_raster(stereo).picture()) > 28


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "bad",
    [
        chunk(b"zTXt", b"workflow\0\0" + zlib.compress(bytes(2**21))),
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(bytes(2**21))),
        chunk(b"iCCP", b"large\0\0" + zlib.compress(bytes(2**21))),
        chunk(b"iCCP", b"wrong\0\0" + zlib.compress(b"no profile")),
        chunk(b"eXIf", b"no EXIF"),
        chunk(b"tEXt", b"transparency\0yes"),
        chunk(b"tEXt", b"Raw profile type exif\0\n\n\nnot hexadecimal"),
        chunk(b"gAMA", bytes(4)),
        chunk(b"cHRM", bytes(32)),
        chunk(b"cHRM", (30000).to_bytes(4) * 8),
        chunk(b"pHYs", b""),
        chunk(b"tEXt", b"a\0b")[:-1] + b"?",
    ],
    ids=range(12),
)
def test_a_bad_png_chunk_costs_only_itself(small, bad, last):
    assert read_raster(with_chunk(saved(small, "png"), bad, last)).picture() == small


def test_a_mistyped_tag_does_not_stop_the_turn(small):
    # The orientation, and a resolution that is text.
    tags = struct.pack("<HHHIIHHI4sI", 2, 274, 3, 1, 6, 282, 2, 4, b"abc\0", 0)
    data = saved(small.transpose(Image.Transpose.ROTATE_90), "jpeg", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)
    assert psnr(small, picture(data)) > 20


@given(
    st.sampled_from(
        [
            (0xE0, b"JFIF"),
            (0xE1, b"Exif\0\0"),
            (0xE1, b"Exif\0\0II*\0\x08\0\0\0"),
            (0xE2, b"ICC_PROFILE\0"),
            (0xE2, b"MPF\0"),
            (0xED, b"Photoshop 3.0\08BIM"),
        ]
    ),
    st.binary(max_size=2) | st.binary(max_size=40),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_bad_jpeg_segment_costs_only_itself(small, segment, junk):
    clean, (marker, start) = saved(small, "jpeg"), segment
    bad = bytes([0xFF, marker]) + (len(start + junk) + 2).to_bytes(2) + start + junk
    assert read_raster(clean[:2] + bad + clean[2:]).picture() == read_raster(clean).picture()


@pytest.mark.parametrize("kind", ["webp", "avif", "heif"])
def test_bad_exif_costs_only_itself_in_other_formats(small, kind):
    read_raster(saved(small, "png"))
    (exif := Image.Exif())[ExifTags.Base.Make] = "someone"
    data = saved(small, kind, exif=exif.tobytes())
    assert read_raster(data.replace(b"MM\0*", b"XX\0*")).picture() == read_raster(data).picture()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(small, options):
    data = saved(small, "jpeg", **options)
    whole = picture(data)
    assert picture(data[:-2]) == picture(data[:-1]) == whole
    for length in range(600, len(data) - 2):
        try:
            assert read_raster(data[:length]).picture() == whole
        except ClipcodecError as error:
            assert "truncated" in str(error).lower() or "not an image" in str(error)


def test_a_truncated_image_gets_our_error_through_the_api(codec, small):
    for kind in ("jpeg", "png", "bmp"):
        with pytest.raises(ClipcodecError, match="truncated"):
            codec.compress(Image.open(io.BytesIO(saved(small, kind)[:-300])))


def test_a_header_that_claims_more_than_the_file_can_hold(small):
    png, jpeg = saved(small, "png"), saved(small, "jpeg")
    files = [
        png[:8] + chunk(b"IHDR", (9000).to_bytes(4) * 2 + png[24:29]) + png[33:],
        jpeg.replace(struct.pack(">BHH", 8, 48, 64), struct.pack(">BHH", 8, 9000, 9000)),
    ]
    for data in files:
        with pytest.raises(ClipcodecError, match="cannot hold 9000x9000"):
            read_raster(data)


def test_the_plugin_sees_what_the_file_declares(codec, small, tmp_path):
    import clipcodec.codec.pillow_plugin  # noqa: F401

    data = with_chunk(saved(small, "png"), chunk(b"cICP", bytes([12, 13, 0, 1])))
    (tmp_path / "a.png").write_bytes(data)
    Image.open(tmp_path / "a.png").save(tmp_path / "a.clc")
    assert (tmp_path / "a.clc").read_bytes() == codec.compress(read_raster(data)) != codec.compress(small)
