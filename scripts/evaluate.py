"""Measure codecs on tasks, from real bytes and decoded pixels, and advise on a size and a quality.

Results are cached by content, so a rerun computes only what is new.

example: clipcodec evaluate imagenet/val --classifier resnet50.a1_in1k -o results
         clipcodec evaluate coco --detector facebook/detr-resnet-50 --codecs clipsim avif avif@0.5
         clipcodec evaluate photos --callable my_module:predict
         clipcodec evaluate sweep.toml
"""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from ..checkpoints import DEFAULT_MODEL
from ..common.errors import ClipcodecError
from .options import add_device, add_models, add_precision


def describe(parser: ArgumentParser) -> None:
    parser.add_argument(
        "images", type=Path, metavar="FOLDER_OR_TOML", help="a dataset, any images, or a sweep"
    )
    parser.add_argument(
        "-o", "--output", type=Path, default="results", metavar="FOLDER", help="default: results"
    )
    parser.add_argument(
        "--codecs",
        nargs="+",
        metavar="CODEC",
        help="avif, avif-ssim, avif-psnr, vvc, hevc, webp, jpeg, jxl, compressai:NAME, a model, "
        "a folder of imported ones, or your own as module:name; CODEC@0.5 halves the size first, and "
        f"CODEC@best tries four sizes "
        f"(default: {DEFAULT_MODEL} avif avif-ssim webp jpeg, and a search for advice)",
    )
    parser.add_argument("--qualities", nargs="+", type=int, metavar="N", help="in place of each codec's own")
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="POINTS",
        help="how much of a score the advice may lose (default: 5)",
    )
    add_models(parser, "default, if no judge is named: resnet50.a1_in1k")
    parser.add_argument("--vlm", nargs="+", metavar="NAME", help="vision-language models from transformers")
    parser.add_argument(
        "--ocr", action="store_const", const=["rapidocr"], help="read the text, with RapidOCR"
    )
    parser.add_argument("--callable", nargs="+", metavar="MODULE:NAME", help="your own, given a Pillow image")
    parser.add_argument("--fidelity", nargs="*", choices=["psnr", "ms-ssim"], help="default: psnr")
    labels = parser.add_mutually_exclusive_group()
    labels.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="a label list, COCO's JSON, YOLO's YAML, questions, or VOC's list of ids",
    )
    labels.add_argument(
        "--no-labels", dest="labels", action="store_const", const=False, help="score by agreement"
    )
    parser.add_argument(
        "--classes",
        nargs="+",
        type=_renaming,
        metavar="YOURS=JUDGE'S",
        help="map the labels' class names to the judge's; YOURS= leaves one out, *= all that it lacks",
    )
    parser.add_argument(
        "--data", type=Path, metavar="FOLDER", help="where a sweep's datasets are (default: beside it)"
    )
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="images to work on at once (default: by the cores; 1 with your own code)",
    )
    add_precision(parser)
    add_device(parser)


def _renaming(text: str) -> tuple[str, str]:
    if "=" not in text:
        raise ArgumentTypeError(f"'{text}' is not like pedestrian=person")
    ours, _, theirs = text.rpartition("=")
    return ours, theirs


def run(arguments: Namespace) -> None:
    from ..common.processes import joined

    with joined():
        failures = _evaluate(arguments)
    if failures:
        raise ClipcodecError("; ".join(f"{name} failed {why}" for name, why in failures.items()))


def _evaluate(arguments: Namespace) -> dict[str, str]:
    """Returns why any codec failed."""
    from ..common.processes import rank
    from ..common.toml_settings import checked, read_settings
    from ..evaluation.report.advice import advise
    from ..evaluation.report.options import ReportOptions
    from ..evaluation.report.series import read_sets
    from ..evaluation.report.writing import write_report
    from ..evaluation.sweep.codec_plans import CodecPlan
    from ..evaluation.sweep.plan import DEFAULT_CODECS, JUDGES, Plan, measure, one_set

    given: dict[str, Any] = {
        key: value
        for key in (*JUDGES, "fidelity", "labels")
        if (value := getattr(arguments, key)) is not None
    }
    if arguments.classes:
        given["classes"] = dict(arguments.classes)
    names = arguments.codecs or (DEFAULT_CODECS if arguments.qualities else ())
    codecs = [checked(CodecPlan, {"codec": name, "qualities": arguments.qualities}) for name in names]
    machine = arguments.device, arguments.precision, arguments.workers
    asked = {} if arguments.tolerance is None else {"tolerance": arguments.tolerance}
    if arguments.images.is_file():
        if given or codecs or asked:
            raise ClipcodecError("a sweep's file names its own codecs, judges, labels and tolerance")
        plan = read_settings(Plan, arguments.images)
        sets = {arguments.output / name: one for name, one in plan.sets.items()}
        failures = measure(plan.codecs, sets, arguments.data or arguments.images.parent, *machine)
        if not rank():
            print(write_report(arguments.output, options=plan.report.without(failures)))
        return failures
    tolerance = checked(ReportOptions, asked).tolerance
    failures = measure(
        codecs, {arguments.output: one_set(arguments.images, given)}, Path(), *machine, tolerance
    )
    if not rank():
        again = ["--tolerance", f"{tolerance:g}"] if asked else []
        print(f"next: {shlex.join(['clipcodec', 'report', str(arguments.output), *again])}")
        if advice := advise(read_sets(arguments.output)[0], tolerance):
            print(f"\n{advice}")
    return failures
