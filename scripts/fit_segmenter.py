"""Fit a linear head on DINOv2 to class maps in VOC's layout, as `dinov2-voc` was.

example: clipcodec fit-segmenter VOCdevkit/VOC2007 -o head.safetensors
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_new_file


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("voc", type=Path, metavar="FOLDER", help="has ImageSets/Segmentation/train.txt")
    add_new_file(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.datasets.voc import voc_class_maps
    from ..evaluation.judges.head_fitting import fit_segmenter
    from ..evaluation.judges.judge import Runtime

    dataset = voc_class_maps(arguments.voc, arguments.voc / "ImageSets/Segmentation/train.txt")
    fit_segmenter(dataset, arguments.output, Runtime.choose(arguments.device))
    print(f"wrote {arguments.output}")
