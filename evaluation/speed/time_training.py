"""A training step, beside one of CompressAI's `mbt2018-mean` on the same crops."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from ...codec.training.crops import Batch, Crops
from ...codec.training.recipe import Recipe, load_recipe
from ...codec.training.trainer import Trainer
from ...common.devices import choose_device
from ..codecs import compressai_zoo
from .inputs import SMALL, Bench
from .race import Runner, Work, race

CROPS, STEPS = 4, 3
RECIPE = """
start = "clipsim"
steps = {steps}
distortion = [{{ name = "{distortion}" }}]
lambdas = [15, 3000]
crop = 192
export = false
batch = {crops}
precision = "{precision}"
"""


def benchmark_training(bench: Bench) -> Iterator[str]:
    """Yields a table for one step, and one for the command."""
    pictures, paths = bench.pictures(SMALL, 2 * CROPS), {}
    for name in ("mse", "clipsim"):
        paths[name] = bench.scratch / f"{name}.toml"
        paths[name].write_text(
            RECIPE.format(steps=STEPS, distortion=name, crops=CROPS, precision=bench.precision), "utf-8"
        )
    runners: dict[str, Runner] = {}
    if compressai_zoo.is_installed():
        runners["mbt2018-mean with Adam, MSE"] = partial(_peer_step, bench, paths["mse"], pictures)
    runners |= {f"clipcodec, {name}": partial(_step, bench, path, pictures) for name, path in paths.items()}
    yield race(f"A training step on {CROPS} crops of 192×192", runners, repeats=3)

    command = bench.command("train", paths["mse"], "--data", pictures[0].parent, "-o", bench.scratch / "run")
    yield race(f"{STEPS} such steps and a checkpoint, as a cold command", {"train, mse": command}, repeats=1)


def _step(bench: Bench, recipe_file: Path, pictures: Sequence[Path]) -> Work:
    recipe = load_recipe(recipe_file, steps=1000)
    return partial(Trainer(recipe, choose_device(bench.device)).learn, _batch(recipe, pictures))


def _batch(recipe: Recipe, pictures: Sequence[Path]) -> Batch:
    return next(iter(Crops(pictures, recipe)))


def _peer_step(bench: Bench, recipe_file: Path, pictures: Sequence[Path]) -> Work:
    device = choose_device(bench.device)
    network = compressai_zoo.untrained("mbt2018-mean").to(device).train()
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    images = _batch(load_recipe(recipe_file), pictures).crops.to(device).permute(0, 3, 1, 2) / 255

    def step() -> float:
        optimizer.zero_grad()
        output = network(images)
        bits = sum(-part.log2().sum() for part in output["likelihoods"].values())
        loss = bits / images[:, 0].numel() + 400 * (output["x_hat"] - images).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
