"""Score distorted images against their references.

example: clipcodec score photo.jpg photo.png --heat-map lost.png
         clipcodec score originals decoded --measures clipsim lpips psnr --json
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_measures, add_precision


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="an image, or a folder")
    parser.add_argument("distorted", type=Path, metavar="DISTORTED", help="an image, or a folder")
    add_measures(parser, ["clipsim"])
    parser.add_argument(
        "--heat-map", type=Path, metavar="FILE_OR_FOLDER", help="draw where evidence was lost"
    )
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.similarity.file_pairs import as_table, match_files, score_files
    from ..evaluation.similarity.heat_maps import heat_map_paths, write_heat_maps

    files = match_files(arguments.reference, arguments.distorted)
    maps = heat_map_paths(files, arguments.distorted, arguments.heat_map) if arguments.heat_map else []
    rows = score_files(files, arguments.measures, arguments.device, arguments.precision)
    if arguments.json:
        print(json.dumps(rows, indent=1))
    else:
        print(as_table(rows, arguments.measures), end="")
    if maps:
        write_heat_maps(files, maps, arguments.device, arguments.precision)
