"""A sweep, beside a plain float32 loop that does the same work one image at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import timm
import torch
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform

from ...checkpoints import DEFAULT_MODEL
from ...metric.precision import Precision
from ..codecs import ImageCodec, Uncompressed, load_codec
from ..datasets import Dataset
from ..models.model import Runtime
from ..plan import SetPlan, default_workers
from ..sweep import Contender, sweep
from ..tasks.fidelity import psnr
from .timing import seconds

IMAGES = 24
CODECS, CLASSIFIERS = (DEFAULT_MODEL, "avif", "webp", "jpeg"), ["resnet50.a1_in1k", "convnext_tiny.fb_in1k"]


def benchmark_sweep(dataset: Dataset, device: str | None, precision: Precision) -> str:
    """Loading the models is left out of both."""
    dataset, runtime = replace(dataset, samples=dataset.samples[:IMAGES]), Runtime.choose(device, precision)
    workers = default_workers(runtime)
    codecs = [load_codec(name, "cpu" if workers else device, precision) for name in CODECS]
    contenders = [Contender(codec.name, codec, codec.qualities) for codec in codecs]
    tasks = SetPlan(images=Path(), classifier=CLASSIFIERS).tasks(dataset, runtime)
    with TemporaryDirectory() as folder:
        fresh, cached = (
            seconds(partial(sweep, dataset, contenders, tasks, Path(folder), workers)) for _ in range(2)
        )
    plain_codecs = [Uncompressed(), *(load_codec(name, device, "float32") for name in CODECS)]
    models = [timm.create_model(name, pretrained=True).eval().to(runtime.device) for name in CLASSIFIERS]
    plain = seconds(partial(_plain_loop, dataset, plain_codecs, models, runtime.device))
    times = {"plain loop": plain, "sweep": fresh, "cached sweep": cached}
    lines = [f"{name:<13}{time:7.1f} s{plain / time:7.1f}×" for name, time in times.items()]
    return "\n".join(
        [
            f"{len(dataset.samples)} images; {', '.join(CODECS)}; judged by {' and '.join(CLASSIFIERS)}",
            *lines,
        ]
    )


@torch.no_grad()
def _plain_loop(
    dataset: Dataset, codecs: Sequence[ImageCodec], models: Sequence[Any], device: torch.device
) -> None:
    views: list[Any] = [
        create_transform(**resolve_model_data_config(model) | {"crop_pct": 1.0}) for model in models
    ]
    for image in map(dataset.image, dataset.samples):
        for codec in codecs:
            for quality in codec.qualities:
                decoded = codec.round_trip(image, quality).image
                psnr(image, decoded)
                for model, view in zip(models, views, strict=True):
                    model(view(decoded)[None].to(device)).argmax().item()
