"""Time coding, the metric or a sweep, beside its peer.

example: clipcodec benchmark kodak --quality 50
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_encoding, add_precision


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--of",
        default="coding",
        choices=["coding", "network", "metric", "sweep"],
        help="coding beside AVIF (the default) or beside the plain network, the metric, or a sweep",
    )
    add_encoding(parser)
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..codec import Codec
    from ..evaluation.benchmarks.coding import benchmark_coding
    from ..evaluation.benchmarks.metric import benchmark_metric
    from ..evaluation.benchmarks.plain import benchmark_plain
    from ..evaluation.benchmarks.sweeping import benchmark_sweep
    from ..evaluation.datasets import open_dataset

    dataset, machine = open_dataset(arguments.images), (arguments.device, arguments.precision)
    if arguments.of == "coding":
        print(benchmark_coding(Codec.load(arguments.model, *machine), dataset, arguments.quality))
    elif arguments.of == "network":
        print(benchmark_plain(Codec.load(arguments.model, *machine), arguments.model, dataset))
    else:
        print((benchmark_metric if arguments.of == "metric" else benchmark_sweep)(dataset, *machine))
