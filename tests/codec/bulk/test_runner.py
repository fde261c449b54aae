"""Every file is accounted for, and no original is replaced."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from clipcodec.codec import Codec
from clipcodec.codec.bulk import conversions
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import Image
from pillow_heif import from_pillow

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes and POSIX permissions")


@pytest.fixture
def small(cli, photo):
    Path("in").mkdir()
    return photo.resize((48, 32))


def names(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*.*")}


def counts(summary):
    """Written, the total, and the rest."""
    written, total = re.match(r"wrote (\d+) of (\d+)", summary).groups()
    rest = {kind: int(count) for count, kind in re.findall(r"^(\d+) (?:were )?([a-z ]+)", summary, re.M)}
    assert int(written) + sum(rest.values()) == int(total)
    return int(written), int(total), rest


@posix
def test_the_summary_adds_up_to_the_tree(cli, small):
    Path("elsewhere").mkdir()
    Path("in/.git").mkdir()
    for name in ("in/a.jpg", "in/c.pnm", "elsewhere/d.png", "in/.git/e.png"):
        small.save(name)
    from_pillow(small).save("in/b.HIF")
    for name in ("notes.txt", "raw.CR2", "bad.jpg"):
        Path("in", name).write_text("no image")
    os.mkfifo("in/pipe.png")
    for link, target in {"linked": "../elsewhere", "loop": "..", "lost.png": "nowhere"}.items():
        Path("in", link).symlink_to(target)
    status, output, errors = cli("compress", "in", "-o", "out")
    assert status == 1 and counts(output) == (4, 11, {"failed": 2, "passed over": 5})
    assert names("out") == {"a.clc", "b.clc", "c.clc", "linked/d.clc"}
    assert all(why in output for why in ("1 hidden", "*.txt", "*.cr2", "not a regular file", "linking back"))
    assert "bad.jpg" in errors and "lost.png" in errors
    assert counts(cli("compress", "in", "-o", "out")[1])[2]["up to date"] == 4


def test_an_unreadable_folder_is_a_failure(cli, small, monkeypatch):
    def scandir(folder, real=os.scandir):
        if Path(folder).name == "locked":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    Path("in/locked").mkdir()
    small.save("in/a.png")
    monkeypatch.setattr(os, "scandir", scandir)
    status, output, errors = cli("compress", "in", "-o", "out")
    assert status == 1 and counts(output) == (1, 2, {"failed": 1}) and "locked: cannot read" in errors
    assert "locked: cannot read" in cli("evaluate", "in", "--classifier", "--codecs", "jpeg")[2]


def test_no_error_of_one_file_ends_the_job(cli, small, monkeypatch):
    def read_raster(data, real=conversions.read_raster, **options):
        return real(data, **options) if data != b"odd" else 1 / 0

    monkeypatch.setattr(conversions, "read_raster", read_raster)
    Path("in/a.png").write_bytes(b"odd")
    small.save("in/b.png")
    status, _, errors = cli("compress", "in", "-o", "out")
    assert status == 1 and "a.png: ZeroDivisionError" in errors and names("out") == {"b.clc"}


def test_files_that_share_a_stem_keep_their_suffixes(cli, small):
    for name in ("1.jpg", "1.png", "2.jpg", "A.jpg", "a.png"):
        small.save(f"in/{name}")
    assert cli("compress", "in", "-o", "out")[0] == cli("decompress", "out", "-o", "back")[0] == 0
    assert names("out") == {"1.jpg.clc", "1.png.clc", "2.clc", "A.jpg.clc", "a.png.clc"}
    assert len(names("back")) == 5


def test_inputs_with_one_output_fail_alone(cli, small):
    small.save("in/a.png")
    small.save("a.png")
    status, output, errors = cli("compress", "in", "a.png", "in/a.png", "-o", "out")
    assert status == 1 and counts(output) == (1, 3, {"failed": 1, "passed over": 1}) and "rename" in errors


@posix
def test_a_disk_that_ignores_case_loses_no_file(cli, small, monkeypatch):
    if Path("IN").exists():
        pytest.skip("the inputs need a disk that tells case apart")
    small.save("in/A.png")
    small.rotate(90).save("in/a.png")
    Path("out").mkdir()
    # As on such a disk, the second name leads to the first file as soon as that is written.
    Path("out/a.clc").symlink_to("A.clc")
    for _ in range(2):
        status, output, errors = cli("compress", "in", "-o", "out", "--force")
        assert status == 1 and counts(output)[2]["failed"] == 1 and "one file on this disk" in errors


def test_force_without_an_output_replaces_only_our_own(cli, codec, small):
    Path("a.clc").write_bytes(codec.compress(small, 0))
    assert cli("decompress", "a.clc")[0] == 0 and "up to date" in cli("decompress", "a.clc")[1]
    Path("a.clc").write_bytes(codec.compress(small, 100))
    assert "--force" in cli("decompress", "a.clc")[2]
    assert cli("decompress", "a.clc", "--force")[0] == 0 and psnr(small, Image.open("a.png")) > 24
    small.save("a.png")
    for options in ([], ["--force"]):
        status, _, errors = cli("decompress", "a.clc", *options)
        assert status == 1 and "--force" not in errors and Image.open("a.png").tobytes() == small.tobytes()


@posix
def test_replacing_keeps_permissions(cli, small):
    small.save("a.png")
    cli("compress", "a.png")
    Path("a.clc").chmod(0o600)
    assert cli("compress", "a.png", "--force", "--quality", 9)[0] == 0
    assert Path("a.clc").stat().st_mode & 0o777 == 0o600


def test_a_released_ledger_still_vouches_for_photos_but_not_for_lossy_masks(cli, small):
    codec = Codec.load("clipsim-3", "cpu")
    small.save("in/photo.png")
    small.convert("1").save("in/mask.png")
    Path("out").mkdir()
    settings = f"{codec.model.digest.hex()} {{'quality': None, 'bpp': None, 'max_bytes': None}}".encode()
    lines = []
    for source in Path("in").iterdir():
        Path("out", f"{source.stem}.clc").write_bytes(data := codec.compress(Image.open(source), exact=False))
        digests = (hashlib.sha256(part).digest() for part in (settings, source.read_bytes(), data))
        lines.append(hashlib.sha256(b"".join(digests)).hexdigest()[:32].encode())
    Path("out/.clipcodec").write_bytes(b"\n".join(lines))
    _, output, errors = cli("compress", "in", "-o", "out")
    assert counts(output) == (0, 2, {"up to date": 1, "failed": 1}) and "mask.clc exists" in errors
    assert counts(cli("compress", "in", "-o", "out")[1]) == counts(output)
    forced = "compress", "in", "-o", "out", "--force"
    assert counts(cli(*forced, "--model", "clipsim-3")[1]) == (1, 2, {"up to date": 1})
    cli(*forced)
    assert Path("out/photo.clc").read_bytes().startswith(b"CLC\3")


def test_decompressing_adds_no_loss_in_silence(cli, codec, small):
    Path("a.clc").write_bytes(data := codec.compress(small))
    decoded = codec.decompress(data)
    for suffix in ("webp", "tif", "bmp"):
        assert "lossy" not in cli("decompress", "a.clc", "-o", f"a.{suffix}")[1]
        assert Image.open(f"a.{suffix}").tobytes() == decoded.tobytes()
    for suffix in ("avif", "jpg"):
        assert "lossy" in cli("decompress", "a.clc", "-o", f"a.{suffix}")[1]
        assert psnr(decoded, Image.open(f"a.{suffix}")) > 46
    assert "cannot hold" in cli("decompress", "a.clc", "-o", "a.gif")[2]


def test_voc_keeps_every_class_map(cli, shared):
    masks = shared / "data/voc/VOCdevkit/VOC2007/SegmentationClass"
    shutil.copytree(masks, "masks")
    assert cli("compress", "masks", "-o", "small")[0] == cli("decompress", "small", "-o", "back")[0] == 0
    for path in masks.iterdir():
        before, after = Image.open(path), Image.open(Path("back", path.name))
        assert np.array_equal(before, after) and before.getpalette() == after.getpalette()


def test_the_ledger_is_not_counted_among_the_users_files(cli, photos):
    cli("compress", photos, "-o", "small")
    assert "wrote 5 of 5 files" in cli("decompress", "small", "-o", "restored")[1]
    assert "5, and 0 others" in cli("info", "small")[1]
