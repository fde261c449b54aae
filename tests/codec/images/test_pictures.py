import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.images.raster import Raster
from clipcodec.codec.images.reading import raster_of, read_image, read_raster
from clipcodec.codec.training.crops import Crops
from clipcodec.codec.training.recipe import load_recipe
from clipcodec.evaluation.results.curves import read_curve
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import ExifTags, Image
from pillow_heif import from_pillow


def as_shown(image, keep_alpha=False):
    return raster_of(image).picture(keep_alpha)


def test_rotation_is_applied_and_metadata_dropped(photo, tmp_path):
    upright, exif = photo.crop((0, 0, 60, 40)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    shown = read_image(tmp_path / "a.png")
    assert (shown.size, shown.tobytes(), shown.info) == (upright.size, upright.tobytes(), {})


def test_sixteen_bits_are_scaled():
    shown = as_shown(Image.fromarray(np.array([[0, 128 * 257, 65535]], np.uint16)))
    assert np.asarray(shown)[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK", "YCbCr"])
def test_opaque_modes_become_rgb(mode):
    assert as_shown(Image.new("RGB", (2, 2), "white").convert(mode)).getpixel((0, 0)) == (255, 255, 255)


def test_what_would_be_lost_is_refused(tmp_path):
    with pytest.raises(ClipcodecError, match="floating-point"):
        as_shown(Image.new("F", (2, 2)))
    Image.new("L", (2, 2)).save(
        tmp_path / "a.gif", append_images=[Image.new("L", (2, 2), 255)], save_all=True
    )
    with pytest.raises(ClipcodecError, match="animations"):
        read_image(tmp_path / "a.gif")


def test_a_cut_image_is_refused(photo, tmp_path):
    photo.save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ClipcodecError, match="truncated"):
        read_image(path)


def test_real_orientations_agree(shared):
    first, *others = (read_image(path) for path in sorted((shared / "data/ordinary/exif").glob("*.jpg")))
    assert others and all(psnr(first, other) > 24 for other in others)


def test_a_wide_gamut_profile_is_applied(shared):
    path = shared / "data/ordinary/jpeg/display_p3.jpg"
    with Image.open(path) as stored:
        assert psnr(stored, read_image(path)) < 30


def test_transparency_is_kept_or_shown_on_white_and_hides_nothing():
    image = Image.fromarray(np.array([[[9, 9, 9, 0], [0, 0, 0, 51], [1, 2, 3, 255]]], np.uint8))
    assert np.asarray(as_shown(image)).tolist() == [[[255] * 3, [204] * 3, [1, 2, 3]]]
    kept = np.asarray(as_shown(image, keep_alpha=True)).tolist()
    assert kept == [[[255, 255, 255, 0], [0, 0, 0, 51], [1, 2, 3, 255]]]


def test_every_kind_of_png_is_read_as_libpng_reads_it(shared):
    paths = sorted((shared / "data/ordinary/pngsuite").glob("*.png"))
    assert len(paths) > 150
    for path in paths:
        stored = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        stored = stored * (255 / np.iinfo(stored.dtype).max)
        # libpng applies no gamma.
        (values := read_raster(path.read_bytes()).image).info.pop("icc_profile", None)
        shown = np.asarray(Raster(values).picture(keep_alpha=True).convert("RGBA"))
        colours, alpha = (stored, 255) if stored.shape[2] % 2 else (stored[..., :-1], stored[..., -1])
        assert np.abs(shown[..., 3] - alpha).max() <= 1, path
        assert (np.abs(shown[..., :3] - colours) * (shown[..., 3:] > 0)).max() <= 1, path


def test_heic_is_read(photo, tmp_path):
    from_pillow(photo).save(tmp_path / "a.heic", quality=90)
    assert psnr(photo, read_image(tmp_path / "a.heic")) > 30


def test_a_header_past_the_limit_is_refused_unread(cli, photo):
    photo.save("a.png")
    data = bytearray(Path("a.png").read_bytes())
    data[16:24] = struct.pack(">II", 15000, 15000)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    Path("a.png").write_bytes(data)
    assert "200 megapixels" in cli("compress", "a.png")[2]


def test_a_rotated_file_is_the_same_picture_to_every_command(cli, photo):
    upright, exif = photo.crop((0, 0, 96, 64)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for folder in ("clean", "turned"):
        Path(folder).mkdir()
    upright.save("clean/a.png")
    upright.transpose(Image.Transpose.ROTATE_90).save("turned/a.png", exif=exif)
    assert "100.0000" in cli("score", "clean", "turned", "--measures", "psnr")[1]
    seen = []
    for folder in ("clean", "turned"):
        cli("compress", folder)
        cli("evaluate", folder, "--classifier", "--codecs", "jpeg", "-o", f"{folder}-results")
        crops = Crops([Path(folder, "a.png")], load_recipe("mse-1")).one_each()
        points = read_curve(Path(f"{folder}-results/jpeg.curve.json")).points
        seen.append((Path(folder, "a.clc").read_bytes(), points, crops.tolist()))
    assert seen[0] == seen[1]
