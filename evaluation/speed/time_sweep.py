"""A sweep, beside a plain float32 loop that does the same work one image at a time; and its report."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform

from ..codecs import Uncompressed, load_codec
from ..datasets import image_folder
from ..judges.judge import Runtime
from ..report.writing import write_report
from ..sweep.measuring import Contender, sweep
from ..sweep.plan import CodecPlan, SetPlan, default_workers, evaluate
from ..tasks.fidelity import psnr
from .inputs import SMALL, Bench
from .race import Runner, Work, race

IMAGES, REPORTED_IMAGES = 8, 200
CLASSIFIERS = ["resnet50.a1_in1k", "convnext_tiny.fb_in1k"]


def benchmark_sweep(bench: Bench) -> Iterator[str]:
    """Yields a table of fresh and cached sweeps."""
    folder, codecs = bench.pictures(SMALL, IMAGES)[0].parent, [str(bench.model), "avif"]
    swept = partial(_sweep, bench, folder, codecs, CLASSIFIERS)
    options = "--codecs", *codecs, "--classifier", *CLASSIFIERS, "--precision", bench.precision
    command = bench.command("evaluate", folder, "-o", bench.scratch / "by command", *options)
    runners: dict[str, Runner] = {
        "plain loop": partial(_plain_loop, bench, folder, codecs, CLASSIFIERS),
        "fresh sweep": swept,
        "cached sweep": swept,
        "fresh, as a cold command": command,
        "cached, as a cold command": command,
    }
    title = f"{IMAGES} images through {' and '.join(codecs)}, judged by {' and '.join(CLASSIFIERS)}"
    yield race(title, runners, repeats=1, warm=False)


def benchmark_report(bench: Bench) -> Iterator[str]:
    """Yields a table for writing a report."""
    folder, results = bench.pictures(SMALL, REPORTED_IMAGES)[0].parent, bench.scratch / "results"
    codecs = [CodecPlan(codec=name, qualities=[10, 20, 35, 50]) for name in ("avif", "webp", "jpeg")]
    evaluate(codecs, {results: SetPlan(images=folder)}, device="cpu")
    runners: dict[str, Runner] = {
        "write_report": partial(partial, write_report, results),
        "the command, cold": bench.command("report", results, device=False),
    }
    yield race(f"A report with intervals, on three codecs' PSNR over {REPORTED_IMAGES} images", runners, 1)


def _sweep(bench: Bench, folder: Path, names: list[str], classifiers: list[str]) -> Work:
    dataset, runtime = image_folder(folder), Runtime.choose(bench.device, bench.precision)
    workers = default_workers(runtime)
    codecs = [load_codec(name, "cpu" if workers else bench.device, bench.precision) for name in names]
    contenders = [Contender(codec.name, codec, codec.qualities) for codec in codecs]
    tasks = SetPlan(images=folder, classifier=classifiers).tasks(dataset, runtime)
    return partial(sweep, dataset, contenders, tasks, bench.scratch / "by function", workers)


def _plain_loop(bench: Bench, folder: Path, names: list[str], classifiers: list[str]) -> Work:
    dataset, device = image_folder(folder), Runtime.choose(bench.device).device
    codecs = [Uncompressed(), *(load_codec(name, bench.device, "float32") for name in names)]
    models = [timm.create_model(name, pretrained=True).eval().to(device) for name in classifiers]
    views: list[Any] = [
        create_transform(**resolve_model_data_config(model) | {"crop_pct": 1.0}) for model in models
    ]

    @torch.no_grad()
    def loop() -> None:
        for image in map(dataset.image, dataset.samples):
            for codec in codecs:
                for quality in codec.qualities:
                    decoded = codec.round_trip(image, quality).image
                    psnr(image, decoded)
                    for model, view in zip(models, views, strict=True):
                        model(view(decoded)[None].to(device)).argmax().item()

    return loop
