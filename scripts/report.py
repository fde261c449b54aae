"""Draw rate-task curves and the BD-Rate table from a results folder.

example: clipcodec report results --anchor avif --bpp 0.1 0.6 --tolerance 2
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="FOLDER", help="the output of `clipcodec evaluate`")
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="default: FOLDER/report")
    parser.add_argument(
        "--anchor",
        action="append",
        help="the codec to compare with; may be repeated (default: best-avif, each task's best tune)",
    )
    parser.add_argument(
        "--bpp",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="compare only over these rates of the anchor",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="POINTS",
        help="name the lowest quality that loses no more (default: 5)",
    )
    parser.add_argument(
        "--average", nargs="+", metavar="TASK", help="add the mean of the tasks whose names start so"
    )
    parser.add_argument(
        "--curves", nargs="+", type=Path, metavar="CSV", help="outside curves: codec, task, bpp, score"
    )


def run(arguments: Namespace) -> None:
    from ..common.toml_settings import checked
    from ..evaluation.report.options import ReportOptions
    from ..evaluation.report.writing import write_report

    given = {
        key: value
        for key, value in vars(arguments).items()
        if key in ReportOptions.model_fields and value is not None
    }
    print(write_report(arguments.results, arguments.output, checked(ReportOptions, given)))
