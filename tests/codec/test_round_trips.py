from pathlib import Path

import numpy as np
import pytest
import torch
from clipcodec.checkpoints import DEFAULT_MODEL, FINE_MODEL, shipped_models
from clipcodec.codec import ClipcodecError, Codec
from clipcodec.codec.bitstream.container import OVERHEAD, pack, unpack
from clipcodec.codec.engine.weights import load_model
from clipcodec.codec.networks.checkerboard import Checkerboard
from clipcodec.evaluation.tasks.fidelity import psnr
from clipcodec.metric import load_measure
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

GOLDEN = Path(__file__).parents[1] / "golden"


@settings(max_examples=25)
@given(st.integers(1, 100), st.integers(1, 100), st.integers(0, 100))
@example(1, 1, 50)
@example(1, 700, 0)
def test_any_size_round_trips(codec, photo, width, height, quality):
    decoded = codec.decompress(codec.compress(photo.resize((width, height)), quality, exact=False))
    assert (decoded.size, decoded.mode) == ((width, height), "RGB")


@pytest.mark.parametrize("name", sorted(shipped_models().keys() - {DEFAULT_MODEL, FINE_MODEL}))
def test_quality_runs_evenly_in_log_rate(name, photo):
    codec = Codec.load(name, "cpu")
    files = [codec.compress(photo, quality) for quality in range(0, 101, 20)]
    bpp = np.array([8 * len(data) / 512**2 for data in files])
    assert 0.03 < bpp[0] < 0.08 and 0.7 < bpp[-1] < 1.4
    assert np.all((bpp[1:] / bpp[:-1] > 1.5) & (bpp[1:] / bpp[:-1] < 2.2))
    scores = [psnr(photo, codec.decompress(data)) for data in files]
    assert scores == sorted(scores) and scores[0] > 19 and scores[-1] > 32


def test_the_default_model_grows_steadily_through_both_its_networks(codec, photo):
    files = [codec.compress(photo, quality) for quality in (0, 5, 10, 30, 50, 70, 89, 90, 91, 95, 100)]
    sizes, scores = list(map(len, files)), [psnr(photo, codec.decompress(data)) for data in files]
    assert sizes == sorted(sizes) and scores == sorted(scores)
    assert 8 * sizes[0] / 512**2 < 0.04 and scores[-1] > 38


def test_small_images_get_a_higher_default_quality(codec, photo):
    for size, quality in ((224, 224), 94), ((640, 480), 90), ((1280, 1024), 82):
        assert codec.compress(photo.resize(size)) == codec.compress(photo.resize(size), quality)


def test_budgets_are_met_where_the_fine_model_takes_over(codec, photo):
    image = photo.resize((224, 224))
    for budget in np.linspace(*(len(codec.compress(image, quality)) for quality in (90, 91)), 6, dtype=int):
        assert 0.95 * budget <= len(codec.compress(image, max_bytes=int(budget))) <= budget


def test_a_network_loses_little_where_the_fine_model_takes_over(codec, photo):
    measure = load_measure("mobilenet", "cpu")  # which neither model was trained through

    def distance(quality):
        decoded = codec.decompress_to_tensors([codec.compress(photo, quality)])[0]
        original = torch.tensor(np.array(photo)).permute(2, 0, 1)
        return measure.distortion(original[None] / 255, decoded[None] / 255).item()

    assert distance(91) < 1.1 * distance(90) and distance(100) < distance(94) < 0.8 * distance(90)


@pytest.mark.slow
def test_the_range_reaches_both_ends_on_kodak(codec, shared):
    photos = [Image.open(path) for path in sorted((shared / "data/kodak").glob("*.png"))]
    assert np.mean([psnr(photo, codec.decompress(codec.compress(photo, 100))) for photo in photos]) > 39
    smallest = codec.compress_batch(photos, 0, keep_print=False)
    assert np.mean([8 * len(data) / (768 * 512) for data in smallest]) < 0.026


@pytest.mark.parametrize("quality", [10, 50, 90])
@pytest.mark.parametrize("name", ["clipsim", "clipsim-3"])
def test_bytes_and_pixels_match_what_training_estimates(photo, name, quality):
    codec, images = Codec.load(name, "cpu", "float32"), torch.tensor(np.array(photo))[None] / 255
    with torch.no_grad():
        board = Checkerboard.of(32, 32, torch.device("cpu"))
        estimate = load_model(name)(images.permute(0, 3, 1, 2), torch.tensor([float(quality)]), board)
    data = codec.compress(photo, quality)
    # A parser costs a little more than the entropy model that training counts bits with.
    ratio = 8 * (len(data) - OVERHEAD) / 512**2 / estimate.bpp.item()
    assert 0.98 < ratio < (1.035 if name == "clipsim" else 1.02)
    estimated = (estimate.images[0].permute(1, 2, 0).clamp(0, 1) * 255).round().byte().numpy()
    assert psnr(Image.fromarray(estimated), codec.decompress(data)) > 45


@pytest.mark.parametrize("name", sorted({*shipped_models(), *(path.stem for path in GOLDEN.glob("*.clc"))}))
def test_stored_files_still_decode(codec, name):
    """A model that changes or leaves the manifest fails here, and so does one that has no golden file."""
    decoded, expected = (
        codec.decompress((GOLDEN / f"{name}.clc").read_bytes()),
        Image.open(GOLDEN / f"{name}.png"),
    )
    assert psnr(expected.convert("RGB"), decoded.convert("RGB")) >= 48
    assert np.array_equal(*(image.convert("RGBA").getchannel("A") for image in (decoded, expected)))


@pytest.mark.parametrize("quality", [0, 50, 100])
@pytest.mark.parametrize("colour", ["black", "white", "red", "blue"])
def test_flat_colour_stays_true(codec, colour, quality):
    image = Image.new("RGB", (96, 96), colour)
    assert psnr(image, codec.decompress(codec.compress(image, quality, exact=False))) > 22


@pytest.mark.parametrize("quality", [0, 100])
def test_harsh_noise_does_not_blow_up(codec, quality):
    image = Image.fromarray(np.random.default_rng(0).integers(2, size=(96, 96, 3), dtype=np.uint8) * 255)
    assert psnr(image, codec.decompress(codec.compress(image, quality, exact=False))) > 5


@given(st.data())
def test_damage_behind_a_valid_checksum_is_still_caught(codec, data):
    contents = unpack((GOLDEN / data.draw(st.sampled_from(["clipsim.clc", "clipsim-3.clc"]))).read_bytes())
    (stream,) = contents.streams
    cut = st.integers(4, len(stream) - 1).map(lambda length: stream[:length])
    other = data.draw(st.binary(min_size=4, max_size=200).filter(any) | cut)
    with pytest.raises(ClipcodecError, match="damaged"):
        codec.decompress(pack(contents._replace(streams=[other])))


@pytest.mark.parametrize("name", ["clipsim", "clipsim-3"])
def test_a_file_cannot_claim_another_format_than_its_model_writes(codec, name):
    contents = unpack((GOLDEN / f"{name}.clc").read_bytes())
    with pytest.raises(ClipcodecError, match="does not write this format"):
        codec.decompress(pack(contents._replace(parsed=not contents.parsed)))


def test_an_unknown_model_is_named(codec, photo):
    contents = unpack(codec.compress(photo))
    with pytest.raises(ClipcodecError, match="010203, which is not at hand"):
        codec.decompress(pack(contents._replace(model=b"\1\2\3")))


@pytest.mark.parametrize("quality", [-1, 101, 0.5, "50"])
def test_bad_quality_is_refused(codec, photo, quality):
    with pytest.raises(ClipcodecError, match="quality"):
        codec.compress(photo, quality)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name_or_path": "nope"}, "no model 'nope'"),
        ({"name_or_path": __file__}, "not a clipcodec model"),
        ({"device": "abacus"}, "device"),
        ({"precision": "int4"}, "precision"),
    ],
)
def test_bad_loading_is_explained(arguments, message):
    with pytest.raises(ClipcodecError, match=message):
        Codec.load(**arguments)


def test_loading_leaves_random_numbers_alone():
    before = torch.get_rng_state()
    Codec.load()
    assert torch.equal(before, torch.get_rng_state())
