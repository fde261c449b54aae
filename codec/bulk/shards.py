"""Shards: tars and Parquet files, whose images are converted where they lie."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any

from ...common.errors import ClipcodecError
from ...common.extras import require
from ..api import Codec
from ..encoder.settings import Settings
from .conversions import Compression, Conversion
from .outcomes import Member, outcomes
from .summary import Summary
from .tars import TAR_SUFFIXES, Convert, tar_entries, write_tar

PARQUET = ".parquet"
SHARD_SUFFIXES = (*TAR_SUFFIXES, PARQUET)
Converted = tuple[list[bytes], Summary]
# Gives `converted` of each list of images in turn.
Mapper = Callable[[Iterable[list[Member]]], Iterator[Converted]]


def compress_shard(codec: Codec, source: IO[bytes], target: IO[bytes], name: str, **settings: Any) -> Summary:
    """Streams a tar or a Parquet file from one open file to another, as the command does.

    `name` tells the kind by its suffix, and `settings` are those of `Codec.compress`.
    """
    conversion, summary = Compression(codec, Settings(**settings)).keeping_names(), Summary()
    rewrite_shard(source, target, name, counting(partial(map, partial(converted, conversion)), summary, name))
    return summary


def converted(conversion: Conversion, members: list[Member]) -> Converted:
    """Converts some of a shard's images. One that fails, and may not be copied, fails the shard."""
    images, summary = [], Summary(in_shards=len(members))
    for member, outcome in zip(members, outcomes(conversion, members), strict=True):
        if outcome.data is None:
            raise ClipcodecError(f"{member.name}: {outcome.problem}")
        images.append(outcome.data)
        summary.note(member.name, member.name, outcome)
    return images, summary


def counting(mapper: Mapper, summary: Summary, shard: str) -> Convert:
    """Returns a converter that counts its images in `summary`."""

    def convert(runs: Iterable[list[Member]]) -> Iterator[list[bytes]]:
        for images, part in mapper(runs):
            part.problems = [f"{shard}: {problem}" for problem in part.problems]
            summary.add(part)
            yield images

    return convert


def rewrite_shard(source: IO[bytes], target: IO[bytes], name: str, convert: Convert) -> None:
    """Writes a shard of the kind that `name` has."""
    if name.lower().endswith(TAR_SUFFIXES):
        write_tar(tar_entries(source), target, name.lower().endswith("gz"), convert)
    elif name.lower().endswith(PARQUET):
        require("pyarrow", "a Parquet file")
        from .parquet import rewrite_parquet

        rewrite_parquet(source, target, convert)
    else:
        raise ClipcodecError(f"{name} is no shard: its name must end in {', '.join(SHARD_SUFFIXES)}")
