"""A training run: resume, step until the budget is spent, checkpoint, export."""

import io
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from joblib import cpu_count
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from ...common import processes
from ...common.atomic_writes import write_atomically
from ...common.devices import choose_device
from ...common.errors import ClipcodecError
from ..engine.model_file import ModelFile
from ..engine.weights import save_model
from .crops import Crops, fonts_in, split_photos
from .export.run import Fits, export_model
from .recipe import Recipe
from .trainer import Trainer

CHECKPOINT, MODEL, LOG = "checkpoint.pt", "model.safetensors", "log.jsonl"
LOADER_PROCESSES = 5


def train(
    recipe: Recipe,
    folders: Sequence[Path],
    run: Path,
    device: str | None = None,
    checkpoint_seconds: float = 120,
) -> Path:
    """Trains in the folder `run`, from its checkpoint if it has one. Returns the exported model's path."""
    # Far tails of the likelihood underflow, and CPUs are slow on denormal numbers.
    torch.set_flush_denormal(True)
    photos, held_out = split_photos(folders)
    # A run keeps its own sizes, whatever has become of the model that it started from.
    trainer = Trainer(recipe, choose_device(device), run / MODEL if (run / MODEL).exists() else None)
    if (run / CHECKPOINT).exists():
        _resume(trainer, run)
        # Files may depend on a finished run's model, so it is never written again.
        if trainer.progress >= 1 and (run / MODEL).exists():
            tqdm.write(f"this run finished at step {trainer.step}")
            return run / MODEL
        tqdm.write(f"resuming at step {trainer.step}")
    elif (run / MODEL).exists():
        raise ClipcodecError(f"{run / MODEL} would be overwritten: choose another output folder")
    validation = Crops(held_out, recipe).one_each()
    # On a CPU, loader processes would only take cores from the network.
    on_gpu = trainer.device.type == "cuda"
    if on_gpu:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
    workers = min(LOADER_PROCESSES, cpu_count()) if on_gpu else 0
    crops = Crops(photos, recipe, trainer.step, fonts_in(folders))
    batches = iter(DataLoader(crops, batch_size=None, num_workers=workers, pin_memory=on_gpu))

    bar_format = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(
        total=1.0,
        initial=min(1, trainer.progress),
        bar_format=bar_format,
        disable=True if processes.rank() else None,
    ) as bar:
        saved_at, warm = trainer.seconds, False
        while trainer.progress < 1:
            began = time.monotonic()
            loss = trainer.learn(next(batches))
            # All processes go by the first one's clock, so that they stop at the same step.
            seconds = processes.gathered(time.monotonic() - began)[0]
            # The first step fills the photo pool and compiles, which is not training time.
            if warm:
                trainer.seconds += seconds
            warm = True
            bar.set_postfix(step=trainer.step, loss=loss, refresh=False)
            bar.update(min(1, trainer.progress) - bar.n)
            if trainer.progress < 1 and trainer.seconds - saved_at >= checkpoint_seconds:
                _save(trainer, run, validation)
                saved_at = trainer.seconds
    _save(trainer, run, validation, export_with=photos if recipe.export and not recipe.one_rate else None)
    return run / MODEL


def _resume(trainer: Trainer, run: Path) -> None:
    state = torch.load(run / CHECKPOINT, map_location=trainer.device, weights_only=True)
    began_with = Recipe.model_validate(state["recipe"])
    changed = [key for key, value in trainer.recipe if key != "export" and getattr(began_with, key) != value]
    if changed:
        raise ClipcodecError(
            f"{run} holds a run with another {', '.join(changed)}: choose another output folder"
        )
    trainer.load_state_dict(state)


def _start_if_at_hand(recipe: Recipe) -> ModelFile | None:
    with suppress(ClipcodecError):
        return ModelFile(recipe.start) if recipe.start else None


def _save(trainer: Trainer, run: Path, validation: Tensor, export_with: Sequence[Path] | None = None) -> None:
    """Writes the model, the checkpoint and a line of the log. Given photos, it exports the model."""
    if processes.rank():
        return
    # The model first, so that a finished checkpoint always has its own model beside it.
    if export_with:
        fits, start = Fits.after(trainer.step), _start_if_at_hand(trainer.recipe)
        export_model(
            trainer.network, trainer.backbones, export_with, run / MODEL, fits, trainer.device, start
        )
    else:
        save_model(trainer.network, run / MODEL, trainer.backbones)
    checkpoint = io.BytesIO()
    torch.save(trainer.state_dict() | {"recipe": trainer.recipe.model_dump()}, checkpoint)
    write_atomically(run / CHECKPOINT, checkpoint.getvalue())
    rows = trainer.validate(validation)
    record = {
        "step": trainer.step,
        "skipped": trainer.skipped,
        "seconds": round(trainer.seconds),
        "validation": rows,
    }
    with (run / LOG).open("a", encoding="utf-8") as log:
        print(json.dumps(record), file=log)
    points = ", ".join(f"{row['bpp']:.3f} bpp {row['psnr']:.2f} dB" for row in rows)
    tqdm.write(f"step {trainer.step}: {points}")
