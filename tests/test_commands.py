import subprocess
import sys
from pathlib import Path

import pytest
from clipcodec.evaluation.tasks.fidelity import psnr
from clipcodec.scripts.main import COMMANDS
from PIL import Image


@pytest.fixture
def small(photo):
    return photo.resize((96, 64))


def files():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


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


def test_nothing_is_overwritten_unasked(cli, small):
    small.save("a.png")
    small.save("a.jpg")
    cli("compress", "a.png")
    before = files()
    for command, message in [
        (("decompress", "a.clc"), "--force"),
        (("compress", "a.png", "-o", "a.png", "--force"), "is an input"),
        (("compress", "a.png", "a.jpg", "--force"), "would both become"),
        (("compress", "a.png", "a.jpg", "-o", "b.clc"), "give a folder"),
        (("compress", "missing.png"), "no such file"),
        (("decompress", "a.clc", "-o", "a.xyz"), "cannot write"),
    ]:
        status, _, errors = cli(*command)
        assert status == 1 and message in errors and files() == before
    assert cli("decompress", "a.clc", "--force")[0] == 0 and files() != before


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
        [sys.executable, "-c", script, "info", Path(__file__).with_name("golden") / "mse.clc"], check=True
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, capsys, command):
    with pytest.raises(SystemExit):
        cli(command, "--help")
    assert f"example: clipcodec {command}" in capsys.readouterr().out


def test_benchmark_lists_both_codecs(cli, small):
    small.save("a.png")
    status, output, _ = cli("benchmark", ".")
    assert status == 0 and "clipcodec decode" in output and "AVIF decode" in output
