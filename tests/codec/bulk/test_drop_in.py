"""A drop-in tree opens as its original did, and shrinking keeps the original size on record."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from clipcodec.codec import ClipcodecError, Codec, pillow_plugin
from clipcodec.codec.engine.models import REGISTERED
from clipcodec.codec.engine.weights import load_model, save_model
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import ExifTags, Image, ImageOps

ORIENTATION = ExifTags.Base.Orientation


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".clipcodec")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def turned(image, orientation):
    (exif := Image.Exif())[ORIENTATION] = orientation
    image.save(file := io.BytesIO(), "JPEG", quality=95, exif=exif)
    return file.getvalue()


@pytest.fixture
def tree(cli, photo):
    for folder in ("set/images", "set/masks", "set/empty"):
        Path(folder).mkdir(parents=True)
    small = photo.resize((120, 80))
    small.save("set/images/colour.jpg", quality=95)
    small.convert("L").save("set/images/grey.JPEG", quality=95)
    small.save("set/images/lossless.png")
    Path("set/images/turned.jpg").write_bytes(turned(small, 6))
    photo.resize((4, 4)).save("set/images/tiny.webp", quality=0)
    small.convert("L").save("set/masks/soft.png")
    small.quantize(5).save("set/images/classes.png")
    Path("set/labels.json").write_text(json.dumps({"boxes": [1, 2, 3, 4]}))
    Path("set/.hidden").write_text("kept")
    return files("set")


@pytest.mark.parametrize("options", [(), ("--short-side", 40)])
def test_a_tree_keeps_its_names_labels_sizes_and_frames(cli, tree, options):
    assert cli("compress", "set", "-o", "small", "--drop-in", *options)[0] == 0
    assert cli("decompress", "small", "-o", "back")[0] == 0
    small, back = files("small"), files("back")
    assert small.keys() == back.keys() == tree.keys() and Path("small/empty").is_dir()
    changed = {name for name in tree if small[name] != tree[name]}
    photos = {f"images/{name}" for name in ("colour.jpg", "grey.JPEG", "lossless.png", "turned.jpg")}
    assert photos <= changed <= {*photos, "images/tiny.webp"}
    assert all(len(small[name]) <= len(tree[name]) for name in tree)
    assert all(back[name] == tree[name] for name in tree.keys() - changed)
    for name in photos:
        before, during, after = (Image.open(Path(folder, name)) for folder in ("set", "small", "back"))
        assert (during.format, after.format) == ("CLC", before.format)
        for image in (during, after):
            assert (image.size, image.mode) == (before.size, before.mode)
            assert image.getexif().get(ORIENTATION) == before.getexif().get(ORIENTATION)
            assert psnr(before.convert("RGB"), image.convert("RGB")) > 19
    assert "were up to date" in cli("compress", "set", "-o", "small", "--drop-in", *options)[1]
    assert files("small") == small


@pytest.mark.parametrize("orientation", range(1, 9))
def test_either_frame_fits_in_every_orientation(codec, photo, orientation):
    original = Image.open(io.BytesIO(turned(photo.resize((96, 64)), orientation)))
    opened = Image.open(io.BytesIO(codec.compress(original, drop_in=True)))
    assert psnr(original, opened) > 25
    assert psnr(ImageOps.exif_transpose(original), ImageOps.exif_transpose(opened)) > 25


def test_a_tree_is_never_its_own_output(cli, tree):
    assert "give an output" in cli("compress", "set", "--drop-in")[2]
    assert "never overwritten" in cli("compress", "set", "--drop-in", "-o", "set", "--force")[2]
    assert files("set") == tree


def test_a_damaged_photo_is_named_and_kept(cli, tree):
    Path("set/images/cut.jpg").write_bytes(cut := tree["images/colour.jpg"][:900])
    assert "cut.jpg" in cli("compress", "set", "-o", "small", "--drop-in")[2]
    assert files("small")["images/cut.jpg"] == cut


def test_short_side_shrinks_and_never_enlarges(cli, codec, photo):
    photo.resize((1500, 1000)).save("large.jpg", quality=95)
    cli("compress", "large.jpg", "--short-side", 100)
    decoded = Image.open("large.clc")
    assert (decoded.size, decoded.info["original_size"]) == ((150, 100), (1500, 1000))
    assert "shrunk from 1500x1000" in cli("info", "large.clc")[1]
    assert psnr(photo.resize((150, 100), Image.Resampling.LANCZOS), decoded) > 27
    assert codec.compress(photo, short_side=600) == codec.compress(photo)
    with pytest.raises(ClipcodecError, match="short_side"):
        codec.compress(photo, short_side=0)


def test_shrinking_averages_fine_stripes(codec):
    stripes = np.tile(np.array([0, 255], np.uint8), (301, 151))
    decoded = codec.decompress(codec.compress(stripes, short_side=64, exact=False))
    assert np.asarray(decoded)[:, 2:-2].std() < 4


def test_commands_know_a_file_by_its_content(cli, tree):
    cli("compress", "set", "-o", "small", "--drop-in")
    assert (
        "files:   4"
        in cli(
            "info",
            "small/images/colour.jpg",
            "small/images/grey.JPEG",
            "small/masks",
            "small/images/turned.jpg",
            "small/images/lossless.png",
        )[1]
    )
    assert cli("score", "set/images/colour.jpg", "small/images/colour.jpg", "--measure", "psnr")[0] == 0
    assert cli("compress", "small/images/colour.jpg", "--quality", 0, "-o", "less.clc")[0] == 0
    assert 0 < Path("less.clc").stat().st_size < len(files("small")["images/colour.jpg"])


def test_saving_an_unchanged_image_keeps_its_bytes(codec, photo):
    def saved(image, **options):
        image.save(file := io.BytesIO(), "CLC", **options)
        return file.getvalue()

    data = codec.compress(photo.resize((64, 64)), 30)
    image = Image.open(io.BytesIO(data))
    assert saved(image) == data and saved(image, quality=90) != data
    assert pickle.loads(pickle.dumps(image)).tobytes() == image.tobytes()
    image.putpixel((0, 0), (1, 2, 3))
    assert saved(image) != data


def test_a_registered_models_files_open(cli, photo, monkeypatch):
    monkeypatch.setenv(REGISTERED, "")
    save_model(load_model("mse-1"), Path("own.safetensors"), ["mine"])
    Path("own.clc").write_bytes(Codec.load("own.safetensors", "cpu").compress(photo.resize((48, 32))))
    with pytest.raises(OSError, match="register_model"):
        Image.open("own.clc").load()
    assert cli("compress", "own.clc", "--model", "own.safetensors", "-o", "again.clc")[0] == 0
    pillow_plugin.register_model("own.safetensors")
    assert psnr(photo.resize((48, 32)), Image.open("own.clc")) > 20
