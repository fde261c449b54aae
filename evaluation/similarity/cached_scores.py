"""Running a measure over many files, with each result cached by the files' content."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...codec.images.reading import read_image
from ...common.errors import ClipcodecError
from ...metric import Measure, MLCLIPSim
from ..cache import Cache, content_key, file_digest
from ..judges.judge import Runtime, as_batch, weights_digest

PIXELS_AT_ONCE = 1_200_000

Compared = tuple[Path, Path]


def read_alike(reference: Path, distorted: Iterable[Path]) -> Tensor:
    """Reads images of one size as a float batch in [0, 1], the reference first."""
    images = []
    for path in (reference, *distorted):
        images.append(read_image(path))
        if images[-1].size != images[0].size:
            raise ClipcodecError(
                "{} is {}x{}, and {} is {}x{}".format(path, *images[-1].size, reference, *images[0].size)
            )
    return as_batch(images) / 255


def measure_scores(measure: Measure, files: Sequence[Compared], runtime: Runtime, cache: Cache) -> Tensor:
    """Returns the measure's value for each pair of files."""
    if isinstance(measure, MLCLIPSim):
        return measure.pooling(clip_differences(measure, files, runtime, cache).to(runtime.device)).cpu()
    return _rows(files, measure, f"{type(measure).__name__}, {weights_digest(measure)}", runtime, cache)


def clip_differences(metric: MLCLIPSim, files: Sequence[Compared], runtime: Runtime, cache: Cache) -> Tensor:
    """Returns what a pooling takes, for each pair of files. Every fit of one depth shares them."""
    return _rows(files, metric.differences, f"{metric.view}, {weights_digest(metric.tower)}", runtime, cache)


def _rows(
    files: Sequence[Compared],
    compute: Callable[[Tensor, Tensor], Tensor],
    version: str,
    runtime: Runtime,
    cache: Cache,
) -> Tensor:
    """`compute` takes one reference and a batch of its distortions, and gives a row for each."""
    by_reference: dict[Path, list[Path]] = {}
    for reference, distorted in dict.fromkeys(files):
        by_reference.setdefault(reference, []).append(distorted)
    rows = {}
    for reference, paths in tqdm(by_reference.items(), unit="reference", leave=False, disable=None):
        original = file_digest(reference)
        keys = {path: content_key(original, file_digest(path), version) for path in paths}
        if missing := [path for path in paths if keys[path] not in cache]:
            count = max(1, PIXELS_AT_ONCE // read_alike(reference, [])[0, 0].numel())
            for start in range(0, len(missing), count):
                some = missing[start : start + count]
                images = read_alike(reference, some)
                with torch.no_grad():
                    computed = compute(*images.to(runtime.device).tensor_split([1])).cpu().numpy()
                cache.store({keys[path]: _packed(row) for path, row in zip(some, computed, strict=True)})
        rows |= {(reference, path): np.load(io.BytesIO(cache[key])) for path, key in keys.items()}
    return torch.from_numpy(np.stack([rows[compared] for compared in files]))


def _packed(row: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, row)
    return file.getvalue()
