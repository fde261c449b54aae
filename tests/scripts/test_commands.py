import errno
import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
from clipcodec.codec.bitstream.container import pack, unpack
from clipcodec.common.atomic_writes import _mark
from clipcodec.evaluation.tasks.fidelity import psnr
from clipcodec.scripts.main import COMMANDS
from PIL import ExifTags, Image


@pytest.fixture
def small(photo):
    return photo.resize((96, 64))


def files():
    return {
        path.as_posix(): path.read_bytes()
        for path in Path().rglob("*")
        if path.is_file() and path.name != ".clipcodec"
    }


def test_a_photo_there_and_back(cli, small):
    small.save("a.jpg")
    assert cli("compress", "a.jpg", "--quality", 90, "--model", "mse")[0] == 0
    status, output, _ = cli("info", "a.clc")
    assert status == 0 and all(text in output for text in ("mse", "96x64", "quality: 90"))
    assert cli("decompress", "a.clc")[0] == 0
    assert psnr(Image.open("a.jpg"), Image.open("a.png")) > 27


def test_outputs_can_be_named(cli, small):
    small.save("a.v2.png")
    assert (
        cli("compress", "a.v2.png", "-o", "folder")[0] == cli("compress", "a.v2.png", "-o", "b.clc")[0] == 0
    )
    assert cli("decompress", "b.clc", "-o", "c.jpg")[0] == 0
    assert files().keys() == {"a.v2.png", "folder/a.v2.clc", "b.clc", "c.jpg"}
    assert Image.open("c.jpg").format == "JPEG"


def test_folders_are_mirrored_and_a_bad_file_stops_nothing(cli, small):
    Path("in/é b").mkdir(parents=True)
    small.save("in/é b/A.JPG")
    small.save("in/z.png")
    for name in ("bad.jpg", "notes.txt", "._z.png"):
        Path("in", name).write_text("no image")
    status, _, errors = cli("compress", "in", "-o", "out")
    assert status == 1 and errors.count("\n") == 1 and "bad.jpg" in errors
    assert cli("decompress", "out", "-o", "back")[0] == 0
    assert {name for name in files() if name.startswith("back")} == {"back/é b/A.png", "back/z.png"}


def test_a_rerun_finishes_the_job_and_is_not_fooled(cli, small):
    Path("in").mkdir()
    for name in "abcd":
        small.save(f"in/{name}.png")
    command = "compress", "in", "-o", "out"
    cli(*command)
    whole = files()
    Path("out/a.clc").rename(f"out/.{_mark('a.clc')}.0.partial")
    with Path("out/.clipcodec").open("a") as ledger:
        ledger.write("\ncut sho")
    status, output, _ = cli(*command)
    assert status == 0 and "1 of 4" in output and "3 were up to date" in output and files() == whole

    assert cli(*command, "--quality", 10)[2].count("--force") == 4
    small.rotate(180).save("in/b.png")
    Path("out/c.clc").write_bytes(b"another")
    status, _, errors = cli(*command)
    assert status == 1 and errors.count("--force") == errors.count("may be an original") == 1
    assert files()["out/b.clc"] == whole["out/b.clc"]
    assert "2 of 4" in cli(*command, "--force")[1] and files()["out/c.clc"] == whole["out/c.clc"]


def test_a_full_disk_leaves_nothing_half_written(cli, small, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for name in "ab":
        small.save(f"{name}.png")
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert cli("compress", ".")[2].count("No space") == 2 and files().keys() == {"a.png", "b.png"}
    assert "wrote 2 of" in cli("compress", ".")[1]


def test_pipes_carry_transparency_and_no_metadata(small):
    (exif := Image.Exif()).get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret place"
    small.putalpha(small.convert("L"))
    small.save(file := io.BytesIO(), "png", exif=exif)
    data = file.getvalue()
    for command in (["compress", "--max-bytes", "9000"], ["decompress"]):
        arguments = [sys.executable, "-m", "clipcodec.scripts", *command, "-"]
        data = subprocess.run(arguments, input=data, capture_output=True, check=True).stdout
        assert b"secret" not in data
    assert Image.open(io.BytesIO(data)).getchannel("A").tobytes() == small.getchannel("A").tobytes()


def test_nothing_is_overwritten_unasked(cli, small):
    small.save("a.png")
    small.save("a.jpg")
    cli("compress", "a.png")
    before = files()
    for command, message in [
        (("decompress", "a.clc"), "may be an original"),
        (("decompress", "a.clc", "--force"), "may be an original"),
        (("decompress", "a.clc", "-o", "a.png"), "may be an original"),
        (("compress", "a.png", "-o", "a.png", "--force"), "is an input"),
        (("compress", "a.jpg"), "--force"),
        (("compress", "a.png", "a.jpg", "-o", "b.clc"), "give a folder"),
        (("compress", "missing.png"), "no such file"),
        (("decompress", "a.clc", "-o", "a.xyz"), "cannot write"),
    ]:
        status, _, errors = cli(*command)
        assert status == 1 and message in errors and files() == before
    assert cli("decompress", "a.clc", "-o", "a.png", "--force")[0] == 0 and files() != before


@pytest.mark.parametrize("command", ["decompress", "info"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-5], "cut short"),
        (lambda data: data[:30] + bytes([data[30] ^ 1]) + data[31:], "altered"),
        (lambda data: b"\x89PNG" + data, "not a .clc"),
        (lambda data: b"", "empty"),
    ],
)
def test_a_bad_file_gets_one_line(cli, codec, small, command, spoil, message):
    Path("a.clc").write_bytes(spoil(codec.compress(small)))
    status, output, errors = cli(command, "a.clc")
    assert (status, output, errors.count("\n")) == (1, "", 1) and message in errors
    assert files().keys() == {"a.clc"}


def test_info_does_not_import_torch():
    script = "import sys; from clipcodec.scripts.main import main; sys.exit(main() or 'torch' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", script, "info", Path(__file__).parents[1] / "golden" / "mse.clc"], check=True
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, capsys, command):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert f"example: clipcodec {command}" in capsys.readouterr().out


def test_a_damaged_file_spares_those_that_were_decoded_with_it(cli, codec, small):
    contents = unpack(data := codec.compress(small))
    (stream,) = contents.streams
    damaged = contents._replace(streams=[stream[:-9]])
    for name, file in zip("abc", (data, pack(damaged), data), strict=True):
        Path(f"{name}.clc").write_bytes(file)
    status, _, errors = cli("decompress", ".")
    assert status == 1 and errors.count("\n") == 1 and "b.clc" in errors
    assert {name for name in files() if name.endswith("png")} == {"a.png", "c.png"}


def test_each_file_of_a_batch_gets_its_own_picture(cli, photo, monkeypatch):
    monkeypatch.setattr("clipcodec.codec.bulk.outcomes.FILES_AT_ONCE", 4)
    images = [photo.resize((48 + index % 2, 48)).rotate(50 * index) for index in range(7)]
    for index, image in enumerate(images):
        image.save(f"{index}.bmp")
    assert cli("compress", ".", "--quality", 100)[0] == cli("decompress", ".")[0] == 0
    assert all(psnr(image, Image.open(f"{index}.png")) > 22 for index, image in enumerate(images))


@pytest.mark.parametrize("command", ["compress", "decompress", "evaluate", "train"])
def test_torchrun_takes_none_of_our_options_for_its_own(cli, capsys, command):
    from torch.distributed.run import get_args_parser

    with pytest.raises(SystemExit):
        cli(command, "--help")
    options = sorted(set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"})
    parsed = get_args_parser().parse_args(["-m", "clipcodec.scripts", command, *options])
    assert parsed.training_script_args == [command, *options]
