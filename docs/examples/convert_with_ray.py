"""Converts every tar or Parquet file in a folder with Ray Data: `python convert_with_ray.py SOURCE TARGET`.

Both may be paths or URLs that PyArrow knows, such as s3://bucket/folder. A rerun skips the finished shards.
"""

import sys
from posixpath import basename

import ray
from clipcodec.codec import Codec
from clipcodec.codec.bulk.shards import SHARD_SUFFIXES, compress_shard
from pyarrow.fs import FileSelector, FileSystem


class Convert:
    """Each worker loads the model once, and streams one shard at a time on one core."""

    def __init__(self, source: str, target: str) -> None:
        self.codec, self.source, self.target = Codec.load(threads=1), source, target

    def __call__(self, row: dict) -> dict:
        name = row["item"]
        inputs, source = FileSystem.from_uri(f"{self.source}/{name}")
        outputs, target = FileSystem.from_uri(f"{self.target}/{name}")
        # Only a whole shard gets its name.
        partial = f"{target}.partial"
        with inputs.open_input_file(source) as old, outputs.open_output_stream(partial, None) as new:
            summary = compress_shard(self.codec, old, new, name, quality=50)
        outputs.move(partial, target)
        return {"report": "\n".join([f"{name}: {summary.in_shards} images", *summary.problems])}


def shards_in(address: str) -> set[str]:
    files, folder = FileSystem.from_uri(address)
    paths = (file.path for file in files.get_file_info(FileSelector(folder)))
    return {basename(path) for path in paths if path.endswith(SHARD_SUFFIXES)}


if __name__ == "__main__":
    source, target = sys.argv[1:]
    files, folder = FileSystem.from_uri(target)
    files.create_dir(folder)
    if names := sorted(shards_in(source) - shards_in(target)):
        shards = ray.data.from_items(names, override_num_blocks=len(names))
        for row in shards.map(Convert, fn_constructor_args=(source, target), num_cpus=1).iter_rows():
            print(row["report"])
