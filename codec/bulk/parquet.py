"""Streaming a Parquet file into a new one, with the images in its columns converted."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow as pa
from pyarrow import compute, parquet

from ...common.errors import ClipcodecError, first_line
from ..images.reading import has_image_signature
from .outcomes import FILES_AT_ONCE, Member
from .tars import Convert

# Readers load a row group whole.
BYTES_IN_A_GROUP = 2**25


def rewrite_parquet(source: IO[bytes], target: IO[bytes], convert: Convert) -> None:
    """Converts every binary value that is an image, at any depth. The schema and all else stay."""
    waiting: deque[pa.RecordBatch] = deque()

    def images(file: parquet.ParquetFile) -> Iterator[list[Member]]:
        for batch in file.iter_batches(FILES_AT_ONCE, use_threads=False):
            waiting.append(batch)
            yield _images_in(batch)

    try:
        file, group = parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False), []
        rows_in_a_group = file.metadata.row_group(0).num_rows if file.num_row_groups else 0
        with parquet.ParquetWriter(target, file.schema_arrow, compression="zstd") as writer:
            rows = size = 0
            for converted in convert(images(file)):
                group.append(batch := _with_images(waiting.popleft(), converted))
                rows, size = rows + len(batch), size + batch.nbytes
                if rows >= rows_in_a_group or size >= BYTES_IN_A_GROUP:
                    writer.write_table(pa.Table.from_batches(group))
                    group, rows, size = [], 0, 0
            if group:
                writer.write_table(pa.Table.from_batches(group))
    except pa.ArrowException as error:
        raise ClipcodecError(f"cannot convert the Parquet file: {first_line(error)}") from error


def _images_in(batch: pa.RecordBatch) -> list[Member]:
    found: list[Member] = []

    def note(column: str, image: bytes) -> bytes:
        # The column's name tells masks from photos, as a folder's does.
        found.append(Member(f"{column.replace('/', ' ')}/bytes", image))
        return image

    _mapped(batch, note)
    return found


def _with_images(batch: pa.RecordBatch, images: list[bytes]) -> pa.RecordBatch:
    remaining = iter(images)
    return _mapped(batch, lambda _column, _image: next(remaining))


def _mapped(batch: pa.RecordBatch, change: Callable[[str, bytes], bytes]) -> pa.RecordBatch:
    columns = [_changed(batch[index], name, change) for index, name in enumerate(batch.schema.names)]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _changed(array: Any, name: str, change: Callable[[str, bytes], bytes]) -> Any:
    """Only the binary leaves pass through Python, so no other value can be rounded on the way."""
    kind = array.type
    if not _holds_binary(kind):
        return array
    nulls = array.is_null() if array.null_count else None
    if pa.types.is_struct(kind):
        fields = [_changed(array.field(at), f"{name} {one.name}", change) for at, one in enumerate(kind)]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
    if pa.types.is_fixed_size_list(kind):
        values = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        return pa.FixedSizeListArray.from_arrays(_changed(values, name, change), type=kind, mask=nulls)
    if kind.num_fields:
        first, last = array.offsets[0], array.offsets[-1]
        values = _changed(array.values[first.as_py() : last.as_py()], name, change)
        offsets = compute.subtract(array.offsets, first)  # pyright: ignore[reportAttributeAccessIssue]
        return type(array).from_arrays(offsets, values, type=kind, mask=nulls)
    values = array.to_pylist()
    return pa.array([change(name, x) if x and has_image_signature(x) else x for x in values], kind)


def _holds_binary(kind: Any) -> bool:
    types = pa.types
    if (
        types.is_struct(kind)
        or types.is_list(kind)
        or types.is_large_list(kind)
        or types.is_fixed_size_list(kind)
    ):
        return any(_holds_binary(kind.field(index).type) for index in range(kind.num_fields))
    return types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind)
