"""Fit ML-CLIPSim's weights to preference pairs.

The first run passes every image through CLIP. Later ones take seconds.

example: clipcodec fit-metric pcmp -o weights.safetensors
"""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from .options import add_device, add_new_file, add_precision, add_voting


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("pairs", type=Path, metavar="FOLDER", help="the output of `clipcodec pairs`")
    add_new_file(parser)
    parser.add_argument("--form", default="default", choices=["default", "fast", "paper"])
    add_voting(parser)
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.cache import Cache
    from ..evaluation.judges.judge import Runtime
    from ..evaluation.preferences.pooling_fit import fit_metric

    runtime = Runtime.choose(arguments.device, arguments.precision)
    with closing(Cache(arguments.cache.expanduser())) as cache:
        summary = fit_metric(
            arguments.pairs, arguments.form, arguments.voters, arguments.output, runtime, cache
        )
    print(f"wrote {arguments.output}, {summary}")
