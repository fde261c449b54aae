"""ML-CLIPSim as a score and as a loss, beside the same backbone work in stock float32 open_clip."""

from collections.abc import Callable
from functools import partial
from typing import Any

import open_clip
import torch
from PIL import ImageOps
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2.functional import normalize

from ...metric import MLCLIPSim
from ...metric.clip_tower import BLOCKS, SIDE
from ...metric.precision import Precision, choose_device
from ..codecs import PILLOW_CODECS
from ..datasets import Dataset
from ..models.model import as_batch
from ..tables import markdown
from .timing import warm_seconds

IMAGES, REPEATS = 4, 7

Similarity = Callable[[Tensor, Tensor], Tensor]


def benchmark_metric(dataset: Dataset, device: str | None, precision: Precision) -> str:
    chosen = choose_device(device)
    images = [ImageOps.fit(dataset.image(sample), (SIDE, SIDE)) for sample in dataset.samples[:IMAGES]]
    damaged = [PILLOW_CODECS["jpeg"].round_trip(image, 20).image for image in images]
    reference, distorted = (as_batch(some).contiguous().to(chosen) / 255 for some in (images, damaged))
    stock: Any = open_clip.create_model("ViT-B-16-quickgelu", pretrained="openai", device=chosen).visual
    forms: dict[str, Similarity] = {
        "stock open_clip": partial(_stock_similarity, stock.eval().requires_grad_(False))
    }
    forms |= {name: MLCLIPSim.load("whole", chosen, precision, name) for name in ("default", "fast")}

    def score(similarity: Similarity) -> float:
        with torch.no_grad():
            return similarity(reference, distorted).sum().item()

    def loss_step(similarity: Similarity) -> float:
        (gradient,) = torch.autograd.grad(
            similarity(reference, leaf := distorted.clone().requires_grad_()).sum(), leaf
        )
        return gradient.sum().item()

    rows = [{"form": name} for name in forms]
    for heading, work in (("score", score), ("loss step", loss_step)):
        times = warm_seconds({name: partial(work, form) for name, form in forms.items()}, REPEATS)
        for row, time in zip(rows, times.values(), strict=True):
            row[heading] = f"{1000 * time:.0f} ms, {times['stock open_clip'] / time:.1f}×"
    return f"{len(images)} images of {SIDE}×{SIDE}, and the speed against stock\n\n{markdown(rows)}"


def _stock_similarity(visual: Any, reference: Tensor, distorted: Tensor) -> Tensor:
    def features(images: Tensor) -> list[Tensor]:
        images = normalize(images, list(open_clip.OPENAI_DATASET_MEAN), list(open_clip.OPENAI_DATASET_STD))
        outputs = visual.forward_intermediates(images, BLOCKS, output_fmt="NLC")
        return [*outputs["image_intermediates"], outputs["image_features"][:, None]]

    layers = zip(features(reference), features(distorted), strict=True)
    return torch.stack([F.cosine_similarity(*pair, dim=-1).mean(1) for pair in layers]).mean(0)
