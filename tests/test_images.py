import numpy as np
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.images import as_shown, read_image
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import ExifTags, Image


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
    with pytest.raises(ClipcodecError, match="transparency"):
        as_shown(Image.new("RGBA", (2, 2), (1, 2, 3, 4)))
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
