"""Measure codecs on a task, from real bytes and decoded pixels.

Curves that the results folder already holds are not measured again.

example: clipcodec evaluate imagenet/val --classifier resnet50.a1_in1k -o results
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..checkpoints import DEFAULT_MODEL
from .options import add_device, add_precision


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, metavar="FOLDER", help="ImageNet class folders, or any images")
    parser.add_argument(
        "-o", "--output", type=Path, default="results", metavar="FOLDER", help="default: results"
    )
    parser.add_argument(
        "--codecs",
        nargs="+",
        default=[DEFAULT_MODEL, "avif", "webp", "jpeg"],
        metavar="CODEC",
        help="avif, webp, jpeg, or a model's name or path (default: all three and the default model)",
    )
    parser.add_argument(
        "--classifier",
        nargs="*",
        default=["resnet50.a1_in1k"],
        metavar="NAME",
        help="timm models; with no name, PSNR alone is measured (default: resnet50.a1_in1k)",
    )
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.codecs import load_codec
    from ..evaluation.datasets import open_dataset
    from ..evaluation.sweep import sweep
    from ..evaluation.tasks import build_tasks

    dataset = open_dataset(arguments.images)
    codecs = [load_codec(name, arguments.device, arguments.precision) for name in arguments.codecs]
    tasks = build_tasks(dataset, arguments.classifier, arguments.device, arguments.precision)
    sweep(dataset, codecs, tasks, arguments.output)
    print(f"next: clipcodec report {arguments.output}")
