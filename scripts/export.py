"""Make a model small to install and quick to run: fit its parser and light synthesis, and add its graphs.

`train` ends with this. Use it for a model from an earlier version, or for longer fits.

example: clipcodec export mse --data photos -o quick-mse.safetensors
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_new_file, whole_number


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="NAME_OR_PATH")
    parser.add_argument(
        "--data", nargs="+", type=Path, required=True, metavar="FOLDER", help="folders of photos"
    )
    add_new_file(parser)
    parser.add_argument(
        "--parser-steps", type=whole_number, default=10_000, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--light-steps", type=whole_number, default=4_000, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--through",
        nargs="+",
        default=[],
        metavar="MEASURE",
        help="what the light synthesis matches, beside pixels",
    )
    parser.add_argument(
        "--floats", action="store_true", help="no 8-bit blocks or light synthesis: for very high qualities"
    )
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..codec.engine.model_file import ModelFile
    from ..codec.engine.weights import network_of
    from ..codec.training.crops import fonts_in, split_photos
    from ..codec.training.export.run import Fits, export_model
    from ..common.devices import choose_device

    model, (photos, _) = ModelFile(arguments.model), split_photos(arguments.data)
    fits = Fits(arguments.parser_steps, arguments.light_steps, arguments.through, arguments.floats)
    device = choose_device(arguments.device)
    backbones, fonts = model.trained_through(), fonts_in(arguments.data)
    export_model(network_of(model), backbones, photos, arguments.output, fits, device, model, fonts)
    print(f"model: {arguments.output}")
