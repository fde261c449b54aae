"""Compress images to .clc files.

A rerun finishes a job that was cut short.

example: clipcodec compress photos -o small --quality 40
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from .options import CODING_DEVICE, add_device, add_encoding, add_files, add_through, positive


def _judge(text: str) -> str | tuple[str, float]:
    name, comma, threshold = text.rpartition(",")
    return (name, float(threshold)) if comma and threshold.replace(".", "", 1).isdecimal() else text


def describe(parser: ArgumentParser) -> None:
    add_files(parser, "images, shards")
    add_encoding(parser)
    parser.add_argument("--bpp", type=float, help="in place of a quality: bits a pixel to come near")
    parser.add_argument(
        "--max-bytes", type=positive, metavar="N", help="in place of a quality: a size never to exceed"
    )
    parser.add_argument(
        "--keep",
        action="append",
        type=_judge,
        metavar="JUDGE[,THRESHOLD]",
        help="in place of a quality: the smallest files that keep this model's answers. It may be repeated",
    )
    parser.add_argument(
        "--effort",
        type=int,
        default=0,
        metavar="STEPS",
        help="slow steps that fit each file to what models see: try 8",
    )
    add_through(parser, "the model that effort aims at")
    parser.add_argument(
        "--exact",
        action=BooleanOptionalAction,
        help="store every image without loss, or none (default: masks, drawings and deep grey)",
    )
    parser.add_argument(
        "--short-side", type=positive, metavar="N", help="first shrink photos whose shorter side is longer"
    )
    parser.add_argument(
        "--drop-in",
        action="store_true",
        help="for a dataset: keep every name, size and frame, and copy all that is not a photo",
    )
    parser.add_argument(
        "--pack",
        type=positive,
        nargs="?",
        const=10_000,
        metavar="N",
        help="pack a folder into tars of N samples (%(const)s), as WebDataset reads them",
    )
    parser.add_argument(
        "--keep-print",
        action=BooleanOptionalAction,
        default=True,
        help="spend what it takes to keep small text and codes legible (default: on)",
    )
    add_device(parser, CODING_DEVICE)


def run(arguments: Namespace) -> int:
    from ..codec import Codec
    from ..codec.bulk.conversions import Compression
    from ..codec.bulk.jobs import plan_compression, plan_packing
    from ..codec.bulk.runner import convert_all
    from ..codec.encoder.settings import Settings
    from ..codec.engine.models import register_model
    from ..common.processes import joined

    if arguments.pack:
        plan = plan_packing(arguments.inputs, arguments.output, arguments.pack)
    else:
        plan = plan_compression(arguments.inputs, arguments.output, arguments.drop_in)
    settings = Settings(*(getattr(arguments, name) for name in Settings._fields))
    with joined():
        if arguments.keep:
            from ..evaluation.keeping import Keep

            settings = settings._replace(keep=Keep(*arguments.keep, device=arguments.device))
        codec = Codec.load(arguments.model, arguments.device)
        # The inputs may be its own files.
        register_model(codec.model.path)
        return not convert_all(plan, Compression(codec, settings, arguments.drop_in), arguments.force)
