"""Compare measures by how well they predict models' or people's preferences.

example: clipcodec benchmark-metric pcmp
         clipcodec benchmark-metric scores.csv --columns original image mos --measures clipsim psnr
"""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from .options import add_device, add_measures, add_precision, add_voting

RIVALS = ["clipsim", "clipsim-fast", "clipsim-paper", "clip", "dists", "lpips", "ms-ssim", "psnr"]


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, metavar="FOLDER_OR_CSV", help="PCMP, TID2013, LIVE, or a table")
    add_measures(parser, RIVALS)
    parser.add_argument(
        "--columns",
        nargs=3,
        default=["reference", "distorted", "score"],
        metavar=("REFERENCE", "DISTORTED", "SCORE"),
        help="a table's columns",
    )
    parser.add_argument("--lower-is-better", action="store_true", help="of a table's scores")
    add_voting(parser)
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.cache import Cache
    from ..evaluation.preferences.leaderboard import as_table, benchmark_measures, open_judgements

    name, judgements = open_judgements(
        arguments.labels, arguments.voters, arguments.columns, arguments.lower_is_better
    )
    with closing(Cache(arguments.cache.expanduser())) as cache:
        results = benchmark_measures(
            judgements, arguments.measures, arguments.device, arguments.precision, cache
        )
    print(
        json.dumps(results, indent=1)
        if arguments.json
        else f"{name}: {judgements.summary}\n\n{as_table(results)}"
    )
