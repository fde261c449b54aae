"""Train a codec: on your photos, through your model, or from a recipe.

Run the same command again to resume.

example: clipcodec train --data photos --through resnet50.a1_in1k --minutes 30 -o runs/mine
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_through


def describe(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recipe",
        nargs="?",
        default="fine-tune",
        metavar="RECIPE",
        help="a TOML file, or a shipped recipe's name (default: %(default)s)",
    )
    add_through(parser, "in place of the recipe's networks")
    parser.add_argument(
        "--data", nargs="+", type=Path, required=True, metavar="FOLDER", help="folders of photos"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="default: runs/RECIPE")
    # torchrun would take a plain --start for its own --start-method.
    parser.add_argument("--start-from", metavar="NAME_OR_PATH", help="start from this model's weights")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, help="in place of the recipe's budget")
    budget.add_argument("--minutes", type=float, help="in place of the recipe's budget")
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..codec.training.recipe import load_recipe
    from ..codec.training.run import train
    from ..common.processes import joined, rank

    recipe = load_recipe(
        arguments.recipe, start=arguments.start_from, steps=arguments.steps, minutes=arguments.minutes
    )
    if arguments.through:
        recipe = recipe.through(arguments.through)
    folder = arguments.output or Path("runs", Path(arguments.recipe).name.removesuffix(".toml"))
    with joined():
        model = train(recipe, arguments.data, folder, arguments.device)
        if not rank():
            print(f"model: {model}")
