import json
from pathlib import Path

import pytest
import torch
from clipcodec.checkpoints import FOLDER
from clipcodec.codec import ClipcodecError
from clipcodec.codec.training.loop import train
from clipcodec.codec.training.objective import Objective
from clipcodec.codec.training.photos import Crops, split_photos
from clipcodec.codec.training.recipe import load_recipe
from clipcodec.codec.training.soap import Soap
from clipcodec.codec.training.trainer import Trainer

CPU = torch.device("cpu")
RECIPE = """
steps = 6
distortion = [{ name = "mse" }]
lambdas = [20, 2000]
crop = 32
batch = 4
[network]
widths = [48]
hidden = [8, 8]
kernels = [3, 1]
analysis_blocks = [1, 0]
synthesis_blocks = [0, 1]
slices = [8, 24]
hyper_width = 16
head_width = 16
"""


@pytest.fixture
def photos(tmp_path, photo):
    (folder := tmp_path / "photos").mkdir()
    for index in range(6):
        photo.crop((60 * index, 40, 60 * index + 120, 160)).save(folder / f"{index}.jpg")
    (tmp_path / "tiny.toml").write_text(RECIPE, encoding="utf-8-sig", newline="\r\n")
    return folder


@pytest.fixture
def recipe(photos):
    return load_recipe(photos.with_name("tiny.toml"))


def records(run):
    return [json.loads(line) for line in Path(run, "log.jsonl").read_text().splitlines()]


def test_a_trained_model_is_ready_to_use_and_its_files_need_it(cli, photos):
    assert cli("train", "tiny.toml", "--data", photos)[0] == 0
    model = "runs/tiny/model.safetensors"
    assert cli("compress", photos / "0.jpg", "-o", "a.clc", "--model", model)[0] == 0
    status, _, errors = cli("decompress", "a.clc")
    assert status == 1 and "not at hand" in errors and not Path("a.png").exists()
    assert cli("decompress", "a.clc", "--model", model)[0] == 0


def test_training_lowers_the_cost(recipe, photos):
    trainer = Trainer(recipe.model_copy(update={"steps": 80, "learning_rate": 3e-3}), CPU)
    crops = next(iter(Crops(split_photos([photos])[0], recipe)))

    def cost():
        return sum(row["bpp"] + row["lambda"] * 10 ** (-row["psnr"] / 10) for row in trainer.validate(crops))

    before = cost()
    while trainer.progress < 1:
        trainer.learn(crops)
    assert cost() < 0.8 * before


def test_a_killed_run_resumes(recipe, photos, tmp_path, monkeypatch):
    learn = Trainer.learn

    def dying(trainer, crops):
        if trainer.step == 3:
            raise KeyboardInterrupt
        return learn(trainer, crops)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "learn", dying)
        train(recipe, [photos], tmp_path / "run", checkpoint_seconds=0)
    with pytest.raises(ClipcodecError, match="another seed"):
        train(recipe.model_copy(update={"seed": 1}), [photos], tmp_path / "run")
    train(recipe, [photos], tmp_path / "run", checkpoint_seconds=0)
    assert [record["step"] for record in records(tmp_path / "run")] == [1, 2, 3, 4, 5, 6]


def test_a_time_budget_ends_the_run(cli, photos):
    assert cli("train", "tiny.toml", "--data", photos, "--minutes", 0.01)[0] == 0
    assert records("runs/tiny")[-1]["step"] > 1


def test_fine_tuning_through_both_measures(cli, photos):
    terms = '[{ name = "resnet18" }, { name = "clipsim", images = 1 }]'
    Path("tune.toml").write_text(f"steps = 1\ndistortion = {terms}\nlambdas = [1, 9]\ncrop = 64\nbatch = 2")
    assert cli("train", "tune.toml", "--data", photos, "--start", "mse")[0] == 0
    (record,) = records("runs/tune")
    assert record["skipped"] == 0 and record["validation"][-1]["psnr"] > 28


def test_a_step_that_is_not_finite_changes_nothing(recipe):
    trainer = Trainer(recipe, CPU)
    before = [weight.clone() for weight in trainer.network.parameters()]
    trainer.learn(torch.full((4, 32, 32, 3), torch.nan))
    assert trainer.skipped == 1 and all(map(torch.equal, before, trainer.network.parameters()))


def test_steering_finds_the_target_rates(recipe):
    objective, quality = (
        Objective(recipe.model_copy(update={"target_bpp": (0.1, 0.4)}), CPU),
        torch.linspace(0, 100, 3),
    )
    for _ in range(3000):
        objective.steer(0.02 * objective.lambdas(quality).sqrt(), quality)
    assert (0.02 * objective.lambdas(quality).sqrt()).tolist() == pytest.approx([0.1, 0.2, 0.4], rel=0.02)


def test_soap_beats_adam_on_correlated_inputs():
    torch.manual_seed(0)
    inputs = torch.randn(256, 16) * torch.logspace(0, -2, 16) @ torch.linalg.qr(torch.randn(16, 16)).Q
    targets, losses = inputs @ torch.randn(16, 8), []
    for optimizer_class in (Soap, torch.optim.Adam):
        weight = torch.zeros(8, 16, requires_grad=True)
        optimizer = optimizer_class([weight], lr=0.02)
        for _ in range(300):
            optimizer.zero_grad()
            (loss := (inputs @ weight.T - targets).square().mean()).backward()
            optimizer.step()
        losses.append(loss.item())
    assert losses[0] < losses[1]


def test_validation_photos_are_never_trained_on(photos):
    training, held_out = split_photos([photos, photos])
    assert len(held_out) == 1 and len(training) == 10 and held_out[0] not in training


def test_an_unreadable_photo_is_named_and_skipped(recipe, photos, caplog):
    (photos / "bad.jpg").write_text("no image")
    assert Crops(sorted(photos.iterdir()), recipe).one_each().shape == (7, 32, 32, 3)
    assert "bad.jpg" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch", "batchs", "batchs"),
        ("crop = 32", "crop = 30", "multiple of 16"),
        ("steps = 6", "", "steps or minutes"),
        ("steps = 6", "steps 6", "TOML"),
        ("head_width", "tail_width", "tail_width"),
        ("hidden = [8, 8]", "hidden = [8]", "every stage"),
        ("widths = [48]", "widths = [480]", "at most"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, old, new, message):
    (path := tmp_path / "bad.toml").write_text(RECIPE.replace(old, new))
    with pytest.raises(ClipcodecError, match=message):
        load_recipe(path)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("recipes/*.toml")), ids=lambda path: path.stem)
def test_shipped_recipes_load_by_name(path):
    assert load_recipe(path.stem, steps=5).progress(5, 0) == 1
