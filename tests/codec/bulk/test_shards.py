"""A shard comes out as it went in, but for its photos."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest
from clipcodec.codec import ClipcodecError
from clipcodec.codec.bulk.shards import compress_shard
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyarrow import parquet

EXAMPLE = Path(__file__).parents[3] / "docs/examples/convert_with_ray.py"


def file_of(image, format):
    image.save(file := io.BytesIO(), format, quality=95)
    return file.getvalue()


def tar_of(members, mode="w"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as tar:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size, header.mtime = len(data), 1234
            tar.addfile(header, io.BytesIO(data))
    return file.getvalue()


def members_of(path):
    with tarfile.open(path) as tar:
        return {header.name: tar.extractfile(header).read() for header in tar}


@pytest.fixture(scope="module")
def members(photo):
    members = {}
    for index, key in enumerate(["b", "a", "é/" + "long" * 40]):
        crop = photo.crop((100 * index, 50, 100 * index + 80, 114))
        members[f"{key}.jpg"], members[f"{key}.cls"] = file_of(crop, "JPEG"), str(index).encode()
        members[f"{key}.mask.png"] = file_of(crop.convert("L"), "PNG")
    return members


@pytest.mark.parametrize(("name", "mode"), [("a.tar", "w"), ("a.tar.gz", "w:gz")])
def test_a_tar_keeps_its_keys_order_and_labels(cli, members, name, mode):
    Path(name).write_bytes(tar_of(members, mode))
    assert (
        cli("compress", name, "-o", "small/")[0] == cli("decompress", f"small/{name}", "-o", "back/")[0] == 0
    )
    for folder, start in (("small", b"CLC"), ("back", b"\xff\xd8")):
        assert list(found := members_of(f"{folder}/{name}")) == list(members)
        assert all(
            x.startswith(start) if key.endswith("jpg") else x == members[key] for key, x in found.items()
        )
    assert "up to date" in cli("compress", name, "-o", "small/")[1]


def test_joined_tars_lose_no_member(cli, members):
    Path("a.tar").write_bytes(tar_of(members) + tar_of({"z.txt": b"last"}))
    cli("compress", "a.tar", "-o", "b.tar")
    assert list(members_of("b.tar")) == [*members, "z.txt"]


@given(st.data())
def test_a_tar_that_is_cut_short_is_refused(codec, data):
    whole = tar_of({f"{index}.txt": b"x" * 400 * index for index in range(4)})
    cut = whole[: data.draw(st.integers(0, 9).map(lambda block: 512 * block) | st.integers(0, 4800))]
    with pytest.raises(ClipcodecError, match="cut short"):
        compress_shard(codec, io.BytesIO(cut), io.BytesIO(), "a.tar")


def test_a_bad_shard_leaves_no_output_and_the_rest_finish(cli, members):
    Path("in").mkdir()
    Path("in/good.tar").write_bytes(tar_of(members))
    Path("in/cut.tar").write_bytes(tar_of(members)[:5000])
    Path("in/odd.parquet").write_bytes(b"not Parquet")
    status, _, errors = cli("compress", "in", "-o", "out")
    assert status == 1 and "cut.tar" in errors and "odd.parquet" in errors
    assert {path.name for path in Path("out").iterdir()} == {"good.tar", ".clipcodec"}


def test_packing_keeps_each_sample_together(cli, members):
    for name, data in members.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(data)
    assert "on disk" in cli("compress", "in", "-o", "tars", "--pack", 2)[1]
    first, second = (list(members_of(path)) for path in sorted(Path("tars").glob("*.tar")))
    assert (len(first), len(second)) == (6, 3) and sorted(first + second) == sorted(members)
    keys = [name.partition(".")[0] for name in first + second]
    assert all(len(set(keys[start : start + 3])) == 1 for start in (0, 3, 6))
    assert "another packing" in cli("compress", "in", "-o", "tars", "--pack", 1)[2]


def test_parquet_keeps_its_schema_and_other_values(cli, members):
    jpeg, mask = members["a.jpg"], members["a.mask.png"]
    rows = [
        {"image": {"bytes": jpeg, "path": "a.jpg"}, "views": [jpeg, None], "mask": mask, "blob": b"\0"}
    ] * 40
    rows[3] = {"image": None, "views": None, "mask": None, "blob": None}
    table = pa.Table.from_pylist(rows).append_column("time", pa.array(range(40), pa.timestamp("ns")))
    parquet.write_table(table := table.replace_schema_metadata({"kept": "yes"}), "a.parquet", 7)
    assert cli("compress", "a.parquet", "-o", "b.parquet")[0] == 0
    small = parquet.read_table("b.parquet")
    assert small.schema.equals(parquet.read_schema("a.parquet"), check_metadata=True)
    assert all(small[name] == table[name] for name in ("mask", "blob", "time"))
    images, views = small["image"].to_pylist(), small["views"].to_pylist()
    assert images[3] is views[3] is views[39][1] is None and images[39]["path"] == "a.jpg"
    assert images[39]["bytes"].startswith(b"CLC") and views[39][0].startswith(b"CLC")
    cli("decompress", "b.parquet", "-o", "c.parquet")
    assert Image.open(io.BytesIO(parquet.read_table("c.parquet")["views"][0][0].as_py())).size == (80, 64)


@pytest.mark.slow
def test_the_ray_example_converts_shards_without_torch(tmp_path, members):
    (source := tmp_path / "in").mkdir()
    (source / "a.tar").write_bytes(tar_of(members))
    parquet.write_table(pa.table({"image": [members["a.jpg"]]}), source / "b.parquet")
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('torch')")
    # A cluster of this machine alone, on the loopback interface.
    start = "import ray, runpy, sys; del sys.argv[0]; "
    start += "ray.init('local', num_cpus=2, include_dashboard=False, _node_ip_address='127.0.0.1'); "
    start += "runpy.run_path(sys.argv[0], run_name='__main__')"
    settings = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "PYTHONPATH": str(tmp_path),
    }
    command = [sys.executable, "-c", start, EXAMPLE, source, tmp_path / "out"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=240)
    assert "a.tar: 6 images" in result.stdout, result.stderr
    assert members_of(tmp_path / "out/a.tar")["a.jpg"].startswith(b"CLC")
    assert parquet.read_table(tmp_path / "out/b.parquet")["image"][0].as_py().startswith(b"CLC")
