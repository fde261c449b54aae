"""Coding a dataset's images, in this process or in several."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from ...common.errors import ClipcodecError
from ..codecs import ImageCodec
from ..datasets import Dataset
from ..judges.judge import as_batch

PIXELS_AT_ONCE = 6_000_000


class Variant(NamedTuple):
    """A codec at one quality."""

    codec: str
    quality: int


class Decoded(NamedTuple):
    """Some variants of one image. A size is the bits a pixel that count, and the whole file's bytes."""

    sample: int
    variants: Sequence[Variant]
    sizes: Sequence[tuple[float, int]]
    original: Tensor
    images: Tensor


class _RoundTrips(IterableDataset[Decoded | ClipcodecError]):
    def __init__(
        self, dataset: Dataset, codecs: Mapping[str, ImageCodec], work: Mapping[int, Sequence[Variant]]
    ) -> None:
        self._dataset, self._codecs, self._work = dataset, codecs, list(work.items())

    def __iter__(self) -> Iterator[Decoded | ClipcodecError]:
        worker = get_worker_info()
        own_work = self._work[worker.id :: worker.num_workers] if worker else self._work
        try:
            for sample, variants in own_work:
                yield from self._decoded(sample, variants)
        except ClipcodecError as error:
            # Raised in a worker, it would arrive wrapped in a traceback.
            yield error

    def _decoded(self, sample: int, variants: Sequence[Variant]) -> Iterator[Decoded]:
        image = self._dataset.image(self._dataset.samples[sample])
        area = image.width * image.height
        count = max(1, PIXELS_AT_ONCE // area)
        for start in range(0, len(variants), count):
            some = variants[start : start + count]
            coded = [self._codecs[codec].round_trip(image, quality) for codec, quality in some]
            sizes = [(8 * one.counted / area, one.stored) for one in coded]
            yield Decoded(sample, some, sizes, as_batch([image]), as_batch([one.image for one in coded]))


def round_trips(
    dataset: Dataset, codecs: Mapping[str, ImageCodec], work: Mapping[int, Sequence[Variant]], workers: int
) -> Iterator[Decoded]:
    """Codes and decodes the variants that `work` lists for each sample.

    Those of one image come in batches.
    """
    loader = DataLoader(
        _RoundTrips(dataset, codecs, work), None, num_workers=min(workers, len(work)), collate_fn=_unchanged
    )
    for result in loader:
        if isinstance(result, ClipcodecError):
            raise result
        yield result


def _unchanged(result: object) -> object:
    return result
