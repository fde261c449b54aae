"""Measure codecs on tasks, from real bytes and decoded pixels.

Results are cached by content, so a rerun computes only what is new.

example: clipcodec evaluate imagenet/val --classifier resnet50.a1_in1k -o results
         clipcodec evaluate coco --detector facebook/detr-resnet-50 --codecs clipsim avif avif@0.5
         clipcodec evaluate photos --callable my_module:predict
         clipcodec evaluate sweep.toml
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from ..checkpoints import DEFAULT_MODEL
from ..common.errors import ClipcodecError
from .options import add_device, add_models, add_precision

JUDGES = ("classifier", "detector", "segmenter", "vlm", "callable")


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
        help="avif, avif-ssim, avif-psnr, webp, jpeg, jxl, compressai:NAME, a model, "
        "or a folder of imported ones; CODEC@0.5 halves the size first "
        f"(default: {DEFAULT_MODEL} avif avif-ssim webp jpeg)",
    )
    parser.add_argument("--qualities", nargs="+", type=int, metavar="N", help="in place of each codec's own")
    add_models(parser, "default, if no judge is named: resnet50.a1_in1k")
    parser.add_argument("--vlm", nargs="+", metavar="NAME", help="vision-language models from transformers")
    parser.add_argument("--callable", nargs="+", metavar="MODULE:NAME", help="your own, given a Pillow image")
    parser.add_argument("--fidelity", nargs="*", choices=["psnr", "ms-ssim"], help="default: psnr")
    labels = parser.add_mutually_exclusive_group()
    labels.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="a label list, COCO's JSON, questions, or VOC's list of ids",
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
        "--workers", type=int, metavar="N", help="processes that code (default: 0 on a CPU, else every core)"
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
        _evaluate(arguments)


def _evaluate(arguments: Namespace) -> None:
    from ..common.processes import rank
    from ..common.toml_settings import checked, read_settings
    from ..evaluation.report.writing import write_report
    from ..evaluation.sweep.plan import DEFAULT_CODECS, CodecPlan, Plan, SetPlan, evaluate

    given: dict[str, Any] = {
        key: value
        for key in (*JUDGES, "fidelity", "labels")
        if (value := getattr(arguments, key)) is not None
    }
    if arguments.classes:
        given["classes"] = dict(arguments.classes)
    names = arguments.codecs or DEFAULT_CODECS
    codecs = [checked(CodecPlan, {"codec": name, "qualities": arguments.qualities}) for name in names]
    machine = arguments.device, arguments.precision, arguments.workers
    if arguments.images.is_file():
        if given or arguments.codecs or arguments.qualities:
            raise ClipcodecError("a sweep's file names its own codecs, judges and labels")
        plan = read_settings(Plan, arguments.images)
        sets = {arguments.output / name: one for name, one in plan.sets.items()}
        evaluate(plan.codecs, sets, arguments.data or arguments.images.parent, *machine)
        if not rank():
            print(write_report(arguments.output, options=plan.report))
    else:
        default = {} if given.keys() & JUDGES else {"classifier": ["resnet50.a1_in1k"]}
        evaluate(
            codecs,
            {arguments.output: checked(SetPlan, given | default | {"images": arguments.images})},
            Path(),
            *machine,
        )
        if not rank():
            print(f"next: clipcodec report {arguments.output}")
