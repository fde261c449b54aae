"""Build preference pairs (PCMP) from photos, labelled by models' votes.

Run the same command again to resume.

example: clipcodec pairs photos -o pcmp --photos 270 --side 224
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_models, add_precision, positive

POOL = {
    "classifier": [
        "resnet34.a1_in1k",
        "efficientnet_b0.ra_in1k",
        "mobilenetv3_large_100.ra_in1k",
        "deit_tiny_patch16_224.fb_in1k",
    ],
    "detector": ["facebook/detr-resnet-50"],
    "segmenter": ["dinov2-voc"],
}


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, metavar="PHOTOS", help="a folder")
    parser.add_argument("-o", "--output", type=Path, default="pcmp", metavar="FOLDER", help="default: pcmp")
    parser.add_argument("--photos", type=positive, metavar="N", help="draw this many (default: all)")
    parser.add_argument("--side", type=positive, metavar="PIXELS", help="resize and crop each to this square")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--models",
        nargs="*",
        default=["mse", "clipsim"],
        metavar="MODEL",
        help="learned codecs to distort with (default: mse clipsim)",
    )
    add_models(parser, "default, if no voter is named: four classifiers, DETR and dinov2-voc")
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.codecs import LearnedCodec
    from ..evaluation.datasets import image_folder
    from ..evaluation.judges.judge import Runtime
    from ..evaluation.preferences.pair_building import build_pairs
    from ..evaluation.preferences.voters import load_voters

    photos = image_folder(arguments.images)
    named = {kind: names for kind in POOL if (names := getattr(arguments, kind))}
    voters = load_voters(named or POOL, Runtime.choose(arguments.device, arguments.precision))
    learned = [LearnedCodec(name, arguments.device, arguments.precision) for name in arguments.models]
    count = build_pairs(
        photos, arguments.output, voters, learned, arguments.photos, arguments.side, arguments.seed
    )
    print(f"wrote {count:,} model-labelled pairs to {arguments.output}")
