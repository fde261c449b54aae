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
from ..sweep.codec_plans import CodecPlan, Loader
from ..sweep.measuring import ORIGINALS, sweep
from ..sweep.plan import MOST_WORKERS, SetPlan, measure, sharing_cores
from ..tasks.fidelity import psnr
from .inputs import SMALL, Bench
from .race import Runner, Work, race

IMAGES, REPORTED_IMAGES = 16, 200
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
    measure(codecs, {results: SetPlan(images=folder)}, device="cpu")
    runners: dict[str, Runner] = {
        "write_report": partial(partial, write_report, results),
        "the command, cold": bench.command("report", results, device=False),
    }
    yield race(f"A report with intervals, on three codecs' PSNR over {REPORTED_IMAGES} images", runners, 1)


def _sweep(bench: Bench, folder: Path, names: list[str], classifiers: list[str]) -> Work:
    dataset, runtime = image_folder(folder), Runtime.choose(bench.device, bench.precision)
    workers = min(MOST_WORKERS, bench.threads)
    loader = Loader(bench.device, bench.precision, bench.threads // workers)
    contenders = [ORIGINALS, *loader.contenders([CodecPlan(codec=name) for name in names])]
    tasks = SetPlan(images=folder, classifier=classifiers).tasks(dataset, runtime)

    def work() -> None:
        with sharing_cores(workers), sweep(dataset, tasks, bench.scratch / "by function", workers) as run:
            run.measure(contenders)
            run.write(contenders)

    return work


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
