from pathlib import Path

import numpy as np
import pytest
import torch
from clipcodec.codec import ClipcodecError, Codec
from clipcodec.codec.encoder.guides import Helpers
from clipcodec.codec.engine.weights import save_model
from clipcodec.evaluation.codecs import load_codec
from clipcodec.evaluation.judges.judge import as_batch
from clipcodec.metric import load_measure
from clipcodec.metric.through import load_through
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image


@pytest.fixture(scope="module")
def small(photo):
    return photo.resize((112, 80))


def test_effort_keeps_more_for_a_network_that_it_never_saw(codec, photo):
    image, measure = photo.resize((160, 160)), load_measure("resnet18")
    refined = codec.compress(image, 20, effort=6)
    plain = codec.compress(image, max_bytes=round(1.06 * len(refined)))
    decoded = as_batch(codec.decompress_batch([refined, plain])) / 255
    with_effort, without = measure(as_batch([image]) / 255, decoded)
    assert len(plain) >= len(refined) and with_effort > without


def test_effort_is_repeatable_in_any_mode_and_draws_none_of_the_callers_random_numbers(codec, small):
    state = torch.get_rng_state()
    with torch.inference_mode():
        data = Codec.load(device="cpu").compress(small, effort=1)
    assert torch.equal(state, torch.get_rng_state())
    assert data == codec.compress(small, effort=1) != codec.compress(small)


def test_effort_keeps_a_budget(codec, small):
    assert 450 < len(codec.compress(small, max_bytes=500, effort=1)) <= 500


@pytest.mark.parametrize("size", [(1, 1), (350, 17)])
def test_effort_takes_any_size_and_a_flat_colour(codec, size):
    image = Image.new("RGB", size, (200, 30, 90))
    plain, refined = (
        np.asarray(codec.decompress(codec.compress(image, effort=n, exact=False)), float) for n in (0, 1)
    )
    assert refined.shape == plain.shape and np.abs(refined - plain).mean() < 8


@given(st.integers(1, 128), st.integers(1, 128))
def test_windows_cover_a_latent_once(rows, columns):
    covered = torch.zeros(1, rows, columns)
    for window in Helpers.windows(covered):
        window.of(covered).add_(1)
    assert (covered == 1).all()


@pytest.mark.parametrize("effort", [-1, 101, 0.5, "8"])
def test_a_wrong_effort_is_refused(codec, small, effort):
    with pytest.raises(ClipcodecError, match="effort is a whole number"):
        codec.compress(small, effort=effort)


def test_a_rerun_with_effort_does_not_take_the_plain_files_for_its_own(cli, small):
    for name in "ab":
        small.save(f"{name}.png")
    cli("compress", ".")
    assert cli("compress", ".", "--effort", 1)[2].count("--force") == 2
    assert "wrote 2 of" in cli("compress", ".", "--effort", 1, "--force")[1]


def test_a_sweep_tells_effort_apart_and_marks_its_networks():
    plain, refined = load_codec("mse", "cpu"), load_codec("mse:effort=2", "cpu")
    assert refined.name == "mse at effort 2" and refined.version != plain.version
    assert plain.trained_through == []
    assert refined.trained_through == ["efficientnet_b0.ra_in1k", "mobilenetv2_100.ra_in1k"]


MODELS = """
import torch
def edges():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Conv2d(3, 2, 8, 8), torch.nn.Flatten())
class Deciding(torch.nn.Module):
    def forward(self, images):
        return images.mean((2, 3)).argmax(1)
def grey():
    return torch.nn.Conv2d(1, 1, 1)
"""


@pytest.fixture
def models(cli):
    Path("my_networks.py").write_text(MODELS)


def test_effort_through_a_model_keeps_that_models_output(cli, codec, small, models):
    small.save("a.png")
    assert cli("compress", "a.png", "--quality", 30, "--effort", 8, "--through", "my_networks:edges")[0] == 0
    refined = Path("a.clc").read_bytes()
    plain = codec.compress(small, max_bytes=round(1.06 * len(refined)))
    measure = load_through("my_networks:edges", torch.device("cpu"))
    with_effort, without = measure(
        as_batch([small]) / 255, as_batch(codec.decompress_batch([refined, plain])) / 255
    )
    assert with_effort < without / 2


@pytest.mark.parametrize(
    ("through", "words"),
    [
        ("my_networks:Deciding", "gradient"),
        ("my_networks:grey", "fails on"),
        ("os:getcwd", "not a torch module"),
    ],
)
def test_a_model_that_cannot_be_looked_through_is_explained(codec, small, models, through, words):
    with pytest.raises(ClipcodecError, match=words):
        codec.compress(small, effort=1, through=through)
    with pytest.raises(ClipcodecError, match="give an effort"):
        codec.compress(small, through=through)


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "facebook/dinov2-small@56"])
def test_models_are_known_by_name(small, name):
    image = as_batch([small]) / 255
    same, other = load_through(name, torch.device("cpu"))(image, torch.cat([image, image.flip(-1)]))
    assert same < 1e-6 and other > 0.01


def test_a_batch_is_refined_as_its_images_are_alone(codec, small):
    images = [small, small.rotate(180)]
    together = codec.compress_batch(images, 30, effort=2)
    alone = [codec.compress(image, 30, effort=2) for image in images]
    assert list(map(len, together)) == pytest.approx(list(map(len, alone)), rel=0.01)


def test_training_needs_no_recipe_and_records_the_model(cli, photos, models, monkeypatch):
    def save(network, backbones, _photos, path, *_):
        save_model(network, path, backbones)

    monkeypatch.setattr("clipcodec.codec.training.run.export_model", save)
    assert cli("train", "--data", photos, "--through", "my_networks:edges", "--steps", 1)[0] == 0
    assert "my_networks:edges" in Codec.load("runs/fine-tune/model.safetensors").model.trained_through()


def test_a_picture_that_is_drawn_in_parts_still_gains(codec, small, models, monkeypatch):
    measure, original = load_through("my_networks:edges", torch.device("cpu")), as_batch([small]) / 255
    monkeypatch.setattr("clipcodec.codec.encoder.effort.LONGEST_DRAWN", 4)
    files = codec.compress(small, 30, effort=8, through="my_networks:edges"), codec.compress(small, 30)
    with_effort, without = measure(original, as_batch(codec.decompress_batch(files)) / 255)
    assert with_effort < without / 2


@pytest.mark.parametrize(("model", "quality"), [("clipsim", None), ("clipsim", 100), ("clipsim-fine", 0)])
def test_effort_refines_the_fine_network_at_about_the_same_size(model, quality, small):
    codec, measure = Codec.load(model, device="cpu"), load_measure("resnet18")
    files = [codec.compress(small, quality, effort=steps) for steps in (4, 0)]
    with_effort, without = measure(as_batch([small]) / 255, as_batch(codec.decompress_batch(files)) / 255)
    assert with_effort > without and len(files[0]) == pytest.approx(len(files[1]), rel=0.03)
