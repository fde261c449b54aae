import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from clipcodec.checkpoints import shipped_models, shipped_recipes
from clipcodec.codec import ClipcodecError
from clipcodec.codec.engine.model_file import ModelFile
from clipcodec.codec.engine.weights import load_model
from clipcodec.codec.networks.checkerboard import Checkerboard
from clipcodec.codec.networks.network import Estimate
from clipcodec.codec.training.crops import Batch, Crops, split_photos
from clipcodec.codec.training.drawings import random_drawing
from clipcodec.codec.training.growing import grown
from clipcodec.codec.training.objective import Objective
from clipcodec.codec.training.recipe import load_recipe
from clipcodec.codec.training.run import train
from clipcodec.codec.training.soap import Soap
from clipcodec.codec.training.trainer import Trainer, _starting_network
from PIL import Image

CPU = torch.device("cpu")
RECIPE = """
steps = 6
export = false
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
        return sum(
            row["bpp"] + row["lambda"] * 10 ** (-row["psnr"] / 10) for row in trainer.validate(crops.crops)
        )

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
    terms = '[{ name = "resnet18", zoom = 1.5 }, { name = "clipsim", images = 1 }, { name = "ms-ssim" }]'
    Path("tune.toml").write_text(
        f"steps = 1\nexport = false\ndistortion = {terms}\nlambdas = [1, 9]\ncrop = 64\nbatch = 2"
    )
    assert cli("train", "tune.toml", "--data", photos, "--start-from", "mse-1")[0] == 0
    (record,) = records("runs/tune")
    assert record["skipped"] == 0 and record["validation"][-1]["psnr"] > 28
    assert ModelFile("runs/tune/model.safetensors").trained_through() == ["clip", "resnet18.a1_in1k"]


def test_a_checkpoint_of_the_first_release_resumes(cli, photos):
    zipfile.ZipFile(Path(__file__).parents[2] / "golden" / "run-1.zip").extractall()
    Path("t.toml").write_text("export = false\n" + Path("t.toml").read_text())
    assert "resuming at step 9" in cli("train", "t.toml", "--data", photos, "-o", "run")[1]
    assert records("run")[-1]["step"] == 12


def test_a_run_outlives_the_model_that_it_started_from(cli, photos):
    cli("train", "tiny.toml", "--data", photos)
    command = "train", "tiny.toml", "--data", photos, "--start", "runs/tiny/model.safetensors", "-o", "next"
    assert cli(*command)[0] == 0
    shutil.rmtree("runs")
    assert cli(*command)[0] == 0


def test_a_grown_network_starts_out_the_same():
    small, images = load_model("mse-1"), torch.rand(1, 3, 32, 32)
    sizes = {
        "widths": (40, 144),
        "hidden": (40, 136, 200),
        "synthesis_blocks": (2, 3, 4),
        "finish_blocks": 1,
        "two_decodings": True,
    }
    large = grown(small, replace(small.config, **sizes))
    before, after = (
        network(images, torch.tensor([40.0]), Checkerboard.of(2, 2, CPU)) for network in (small, large)
    )
    assert torch.allclose(before.images, after.images, atol=1e-4) and torch.allclose(before.bpp, after.bpp)
    for change in ({"widths": (16, 128)}, {"head_width": 256}):
        with pytest.raises(ClipcodecError, match="only in larger"):
            grown(small, replace(small.config, **change))


def test_only_the_named_part_learns(cli, photos):
    Path("part.toml").write_text('only = "synthesis.finish"' + RECIPE + "finish_blocks = 1")
    assert cli("train", "part.toml", "--data", photos)[0] == 0
    before, after = Trainer(load_recipe("part.toml"), CPU).network, load_model("runs/part/model.safetensors")
    for (name, old), new in zip(before.named_parameters(), after.parameters(), strict=True):
        assert torch.equal(old.half(), new.half()) != name.startswith("synthesis.finish"), name
    assert "no part" in cli("train", "part.toml", "--data", photos, "--start-from", "mse-1", "-o", "other")[2]


def test_ugicm_learns_two_decodings_of_one_file(cli, photos):
    terms = '[{ name = "mse" }, { name = "ugicm", images = 1 }]'
    Path("two.toml").write_text(
        f"steps = 2\nexport = false\ndistortion = {terms}\nlambdas = [9, 99]\ncrop = 32\nbatch = 2"
    )
    assert cli("train", "two.toml", "--data", photos, "--start-from", "mse-1")[0] == 0
    model = ("--model", "runs/two/model.safetensors")
    cli("compress", photos / "0.jpg", "-o", "a.clc", *model)
    cli("decompress", "a.clc", "-o", "machines.png", *model)
    cli("decompress", "a.clc", "-o", "people.png", "--for-people", *model)
    assert Image.open("machines.png").tobytes() != Image.open("people.png").tobytes()


def test_an_annotated_box_follows_its_object_into_the_crop(recipe, tmp_path):
    for folder in ("JPEGImages", "Annotations"):
        (tmp_path / folder).mkdir()
    image = Image.new("RGB", (120, 100))
    image.paste("white", (10, 20, 70, 90))
    image.save(path := tmp_path / "JPEGImages/a.png")
    edges = "<xmin>11</xmin><ymin>21</ymin><xmax>70</xmax><ymax>90</ymax>"
    (tmp_path / "Annotations/a.xml").write_text(
        f"<annotation><object><bndbox>{edges}</bndbox></object></annotation>"
    )
    batch = next(iter(Crops([path], recipe.model_copy(update={"crop": 64, "batch": 16}))))
    assert batch.boxes.any(1).sum() > 8
    for crop, box in zip(batch.crops, batch.boxes, strict=True):
        if box.any():
            assert Image.fromarray(crop[..., 0].numpy() > 127).getbbox() == pytest.approx(
                (64 * box).tolist(), abs=1
            )


def test_drawings_stand_in_for_a_photo():
    random, photo = np.random.default_rng(0), np.full((40, 56, 3), 99, np.uint8)
    assert {(x.shape, x.dtype) for x in (random_drawing(photo, random) for _ in range(60))} == {
        (photo.shape, photo.dtype)
    }


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_replayed_steps_learn(recipe, photos):
    trainer = Trainer(recipe.model_copy(update={"steps": 200, "learning_rate": 3e-3}), torch.device("cuda"))
    batch = next(iter(Crops(split_photos([photos])[0], recipe)))
    losses = [trainer.learn(batch) for _ in range(200)]
    assert sum(losses[-20:]) < 0.8 * sum(losses[:20])


def test_a_step_that_is_not_finite_changes_nothing(recipe):
    trainer = Trainer(recipe, CPU)
    before = [weight.clone() for weight in trainer.network.parameters()]
    trainer.objective.log_lambda.fill_(torch.nan)
    trainer.learn(Batch(torch.zeros(4, 32, 32, 3, dtype=torch.uint8), torch.zeros(4, 4)))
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
        for _ in range(600):
            optimizer.zero_grad()
            (loss := (inputs @ weight.T - targets).square().mean()).backward()
            getattr(optimizer, "prepare", lambda: None)()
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
        ('"mse"', '"msee"', "choose from"),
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


@pytest.mark.parametrize("name", shipped_recipes())
def test_each_shipped_recipe_can_start_or_names_the_one_to_run_first(cli, photos, name):
    recipe = load_recipe(name, steps=5)
    assert recipe.progress(5, 0) == 1
    if recipe.start is None or recipe.start in shipped_models():
        start = ModelFile(recipe.start) if recipe.start else None
        assert _starting_network(recipe, start).config.one_rate == recipe.one_rate
        return
    advice = f"run the recipe '{Path(recipe.start).parent.name}' first"
    status, _, errors = cli("train", name, "--data", photos)
    assert status == 1 and advice in errors
    assert advice.replace("'", "`") in shipped_recipes()[name].read_text().lower()


def test_a_finished_run_is_never_rewritten(cli, photos):
    def state():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path("runs/tiny").iterdir()}

    cli("train", "tiny.toml", "--data", photos)
    before = state()
    assert "finished at step 6" in cli("train", "tiny.toml", "--data", photos)[1] and state() == before
    (model := Path("runs/tiny/model.safetensors")).unlink()
    assert cli("train", "tiny.toml", "--data", photos)[0] == 0 and model.read_bytes() == before[model][0]


def test_the_loss_is_rate_plus_lambda_times_distortion_and_low_rates_weigh_more(recipe):
    objective = Objective(recipe.model_copy(update={"target_bpp": (1 / 16, 1)}), CPU)
    images, bpp = torch.zeros(1, 3, 4, 4), torch.tensor([0.5])
    estimate = Estimate(images + 0.1, bpp, bpp)
    low, high = (
        objective(images, torch.zeros(1, 4), estimate, torch.tensor([level])) for level in (0.0, 100.0)
    )
    assert (low.item(), high.item()) == pytest.approx((8 * (0.5 + 20 * 0.01), 0.5 + 2000 * 0.01))


def test_the_learning_rate_rises_holds_and_falls_to_zero(recipe):
    rates = [recipe.learning_rate_at(progress) for progress in (0, 0.02, 0.3, 0.65, 1)]
    assert rates == pytest.approx([5e-5, 1e-3, 1e-3, 5e-4, 0])
