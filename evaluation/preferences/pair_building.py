"""Building PCMP from a folder of photos, in the authors' layout."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache as once
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor
from tqdm import tqdm

from ...codec.images.reading import read_image
from ...codec.images.writing import image_file
from ...common.atomic_writes import write_atomically
from ...common.errors import ClipcodecError
from ...metric.rivals.pixels import PSNR
from ..cache import Cache, content_key, file_digest
from ..codecs import LearnedCodec
from ..datasets.dataset import Dataset, Sample
from ..judges.judge import as_batch
from .degradations import Distortion, all_distortions
from .pcmp_layout import ABOUT, LABELS, REFERENCE, image_path
from .voters import Voter

WIDEST_GAP = 0.5  # dB


def build_pairs(
    photos: Dataset,
    folder: Path,
    voters: Sequence[Voter],
    learned: Sequence[LearnedCodec],
    count: int | None = None,
    side: int | None = None,
    seed: int = 0,
) -> int:
    """Writes the images and their labels, and returns the number of pairs. A rerun does only what is missing.

    `count` photos are drawn at random. With a `side`, each is resized and cropped to that square.
    """
    if not voters or len({voter.name for voter in voters}) < len(voters):
        raise ClipcodecError("name at least one voter, and each only once")
    if (folder / LABELS).exists() and not (folder / ABOUT).exists():
        raise ClipcodecError(f"{folder / LABELS} would be overwritten: choose another output folder")
    distortions, recipe = all_distortions(learned), [side, seed, [codec.version for codec in learned]]
    chosen = np.random.default_rng(seed).permutation(len(photos.samples))[:count]
    records: dict[str, list[dict[str, Any]]] = {}
    with closing(Cache(folder)) as cache:
        for index in tqdm(chosen, unit="photo", disable=None):
            sample = photos.samples[index]
            # Images are named by their content, so no file here is ever stale.
            image_id = content_key(file_digest(sample.path), recipe)[:16]
            if image_id not in cache or not all(
                image_path(folder, image_id, name).exists() for name in (REFERENCE, *distortions)
            ):
                cache.store({image_id: _distort(photos, sample, side, distortions, folder, image_id)})
            records[image_id] = _vote(folder, image_id, cache[image_id], voters, cache)
    labels = [record for some in records.values() for record in some]
    about = {
        "labels": "model-labelled",
        "voters": {voter.name: voter.version for voter in voters},
        "photos": len(records),
        "side": side,
        "seed": seed,
    }
    write_atomically(folder / ABOUT, json.dumps(about, indent=1).encode())
    write_atomically(folder / LABELS, json.dumps(labels).encode())
    return len(labels)


def _distort(
    photos: Dataset,
    sample: Sample,
    side: int | None,
    distortions: Mapping[str, Distortion],
    folder: Path,
    image_id: str,
) -> dict[str, float]:
    """Writes a photo's images, and returns each distortion's PSNR."""
    reference, random = photos.image(sample), np.random.default_rng(int(image_id, 16))
    if side:
        reference = ImageOps.fit(reference, (side, side), Image.Resampling.BICUBIC)
    images = {name: distort(reference, random) for name, distort in distortions.items()}
    for name, image in (images | {REFERENCE: reference}).items():
        path = image_path(folder, image_id, name)
        write_atomically(path, image_file(image, path))
    original = as_batch([reference]) / 255
    return {name: PSNR()(original, as_batch([image]) / 255).item() for name, image in images.items()}


def _vote(
    folder: Path, image_id: str, psnr: Mapping[str, float], voters: Sequence[Voter], cache: Cache
) -> list[dict[str, Any]]:
    pairs = [(a, b) for a, b in combinations(psnr, 2) if abs(psnr[a] - psnr[b]) <= WIDEST_GAP]
    paired = sorted({name for pair in pairs for name in pair})

    @once
    def images() -> Tensor:
        return as_batch([read_image(image_path(folder, image_id, name)) for name in (REFERENCE, *paired)])

    changes = {}
    for voter in voters if pairs else ():
        if (key := content_key(image_id, voter.name, voter.version)) not in cache:
            cache.store(
                {key: dict(zip(paired, voter.discrepancies(images()[:1], images()[1:]), strict=True))}
            )
        changes[voter.name] = cache[key]
    records = []
    for a, b in pairs:
        # A voter that sees no difference gives half a vote.
        votes = {name: 0.5 + 0.5 * float(np.sign(change[b] - change[a])) for name, change in changes.items()}
        records.append(
            {
                "image": image_id,
                "p0": a,
                "p1": b,
                "mean_vote": sum(votes.values()) / len(votes),
                "votes": votes,
            }
        )
    return records
