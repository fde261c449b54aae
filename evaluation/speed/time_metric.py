"""ML-CLIPSim as a score and as a loss, beside the same backbone work in stock float32 open_clip."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import open_clip
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2.functional import normalize

from ...codec.images.reading import read_image
from ...common.devices import choose_device
from ...metric import MLCLIPSim
from ...metric.clipsim.tower import BLOCKS
from ..judges.judge import as_batch
from .inputs import SMALL, Bench
from .race import Runner, Work, race

IMAGES, STOCK = 4, "stock open_clip"

Similarity = Callable[[Tensor, Tensor], Tensor]


def benchmark_metric(bench: Bench) -> Iterator[str]:
    """Yields tables for scoring, for a step of a loss, and for the command."""
    pictures, damaged = bench.pictures(SMALL, IMAGES), bench.scratch / "damaged"
    damaged.mkdir()
    for path in pictures:
        read_image(path).save(damaged / path.name, quality=20)
    pairs = [(path, damaged / path.name) for path in pictures]
    for title, work in (("Scores", _score), ("A loss step", _loss_step)):
        runners: dict[str, Runner] = {
            form: partial(_prepared, bench, form, work, pairs) for form in (STOCK, "default", "fast")
        }
        yield race(f"{title} of {IMAGES} images of {SMALL[0]}×{SMALL[1]}", runners, repeats=3)
    command = bench.command("score", pictures[0].parent, damaged, "--precision", bench.precision)
    yield race("Those scores, as a cold command", {"score": command}, repeats=1)


def _prepared(
    bench: Bench, form: str, work: Callable[..., float], pairs: Sequence[tuple[Path, Path]]
) -> Work:
    device = choose_device(bench.device)
    if form == STOCK:
        stock: Any = open_clip.create_model("ViT-B-16-quickgelu", pretrained="openai", device=device).visual
        similarity = partial(_stock_similarity, stock.eval().requires_grad_(False))
    else:
        similarity = MLCLIPSim.load("whole", device, bench.precision, form)
    batches = (as_batch([read_image(path) for path in paths]) for paths in zip(*pairs, strict=True))
    return partial(work, similarity, *(batch.contiguous().to(device) / 255 for batch in batches))


@torch.no_grad()
def _score(similarity: Similarity, reference: Tensor, distorted: Tensor) -> float:
    return similarity(reference, distorted).sum().item()


def _loss_step(similarity: Similarity, reference: Tensor, distorted: Tensor) -> float:
    leaf = distorted.clone().requires_grad_()
    return torch.autograd.grad(similarity(reference, leaf).sum(), leaf)[0].sum().item()


def _stock_similarity(visual: Any, reference: Tensor, distorted: Tensor) -> Tensor:
    def features(images: Tensor) -> list[Tensor]:
        images = normalize(images, list(open_clip.OPENAI_DATASET_MEAN), list(open_clip.OPENAI_DATASET_STD))
        outputs = visual.forward_intermediates(images, BLOCKS, output_fmt="NLC")
        return [*outputs["image_intermediates"], outputs["image_features"][:, None]]

    layers = zip(features(reference), features(distorted), strict=True)
    return torch.stack([F.cosine_similarity(*pair, dim=-1).mean(1) for pair in layers]).mean(0)
