"""Rate control, large images, batches, arrays, threads, Pillow and the hub."""

import io
import os
import pickle
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from clipcodec.checkpoints import find_model
from clipcodec.codec import ClipcodecError, Codec
from clipcodec.codec.bitstream.alpha import read_alpha, write_alpha
from clipcodec.codec.bitstream.container import TILE_SIDE, pack, unpack
from clipcodec.codec.encoder.rate_control import search
from clipcodec.codec.engine.model_file import ModelFile
from clipcodec.codec.engine.placement import Placement
from clipcodec.codec.engine.weights import load_model
from clipcodec.codec.pillow_plugin import decode_fast, is_clc
from clipcodec.evaluation.tasks.fidelity import psnr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import PILToTensor


@pytest.fixture(scope="module")
def small(photo):
    return photo.resize((160, 128))


@given(st.lists(st.integers(20, 5000), min_size=101, max_size=101), st.integers(1, 6000))
def test_the_search_keeps_to_the_budget_whatever_the_sizes(sizes, budget):
    size = len(search(budget, 50, lambda quality: bytes(sizes[quality])))
    assert size <= budget or size == sizes[0]


@pytest.mark.parametrize("budget", [500, 1100, 2500])
def test_budgets_and_rates_are_met(codec, small, budget):
    assert 0.95 * budget <= len(data := codec.compress(small, max_bytes=budget)) <= budget
    assert psnr(small, codec.decompress(data)) > 17
    assert len(codec.compress(small, bpp=8 * budget / (160 * 128))) == pytest.approx(budget, rel=0.05)


def test_budgets_outside_the_range(codec, small):
    with pytest.raises(ClipcodecError, match=f"smallest file has {len(codec.compress(small, 0))}"):
        codec.compress(small, max_bytes=30)
    assert unpack(codec.compress(small, max_bytes=10**9)).quality == 100
    for rate in ({"quality": 1, "bpp": 1}, {"bpp": 0}, {"bpp": float("nan")}, {"max_bytes": -1}):
        with pytest.raises(ClipcodecError, match="bpp"):
            codec.compress(small, **rate)


@pytest.mark.parametrize("name", ["clipsim", "mse"])
def test_tiles_leave_no_seams(photo, name):
    image, quality = photo.resize((TILE_SIDE + 208, 48)), torch.tensor([50.0])
    network, pixels = load_model(name), torch.tensor(np.array(image))[None]
    coder = Placement("cpu", "float32", None).network(ModelFile(name), on_torch=True)
    latent = coder.analyse(pixels.numpy(), [50])
    with torch.inference_mode():
        assert torch.allclose(latent, network.analysis(pixels / 255, quality), atol=1e-4)
        whole = (255 * network.synthesis(latent, quality, None)).clamp(0, 255)
    assert (coder.synthesise(latent, [50], "full") - whole).abs().max() < 0.51


@pytest.mark.parametrize("decoding", ["full", "light"])
def test_the_graphs_pieces_leave_no_seams(codec, photo, decoding):
    coder = Placement(None, "auto", 2).network(codec.model, on_torch=False)
    pixels = np.array(photo.resize((3200, 64)))[None]
    latent, whole = coder.analyse(pixels, [50]), coder.runtime.analyse(pixels, [50])
    assert np.abs(latent - whole).mean((0, 1, 3)).max() < 0.02 * whole.std()
    gaps = coder.synthesise(whole, [50], decoding) - coder.runtime.synthesise(whole, [50], decoding).astype(
        int
    )
    assert np.abs(gaps).mean((0, 1, 3)).max() < 1.2


def test_a_large_file_decodes_alike_on_any_number_of_threads(photo):
    image, codecs = photo.resize((3 * TILE_SIDE + 30, 40)), [Codec.load(threads=count) for count in (1, 2, 3)]
    for data in [codec.compress(image) for codec in codecs]:
        first, *others = (codec.decompress(data) for codec in codecs)
        assert psnr(image, first) > 25 and all(psnr(first, other) > 48 for other in others)


def test_the_fast_decoding_is_near_the_full_one_by_every_way_in(cli, codec, small):
    Path("a.clc").write_bytes(data := codec.compress(small, 90))
    full, fast = codec.decompress(data), codec.decompress(data, fast=True)
    assert 30 < psnr(full, fast) < 45 and psnr(small, fast) > psnr(small, full) - 1
    assert psnr(fast, Codec.load(precision="float32").decompress(data, fast=True)) > 42
    assert torch.equal(codec.decompress_to_tensors([data], fast=True)[0], PILToTensor()(fast))
    assert cli("decompress", "a.clc", "--fast")[0] == 0 and Image.open("a.png").tobytes() == fast.tobytes()
    assert "--force" in cli("decompress", "a.clc")[2]
    try:
        decode_fast()
        assert Image.open("a.clc").tobytes() == fast.tobytes()
    finally:
        decode_fast(False)
    assert Image.open("a.clc").tobytes() == full.tobytes()
    with pytest.raises(ClipcodecError, match="not both"):
        codec.decompress(data, for_people=True, fast=True)


def test_a_model_without_a_light_synthesis_gives_its_usual_picture(codec, small):
    data = Codec.load("mse-1").compress(small)
    assert codec.decompress(data, fast=True) == codec.decompress(data)


def test_a_tiled_file_round_trips(codec, photo):
    image = photo.resize((40, TILE_SIDE + 1))
    assert len(unpack(data := codec.compress(image, 90)).streams) == 2
    assert psnr(image, codec.decompress(data)) > 26


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)))
def test_alpha_round_trips(alpha):
    assert np.array_equal(read_alpha(write_alpha(alpha), *alpha.shape[::-1]), alpha)


@given(st.lists(st.tuples(st.integers(3, 150), st.integers(0, 255)), min_size=1, max_size=3))
def test_only_our_error_comes_of_damage_with_the_checksum_repaired(codec, photo, changes):
    (image := photo.resize((24, 16))).putalpha(100)
    body = bytearray(codec.compress(image, 100)[:-4])
    for place, value in changes:
        body[place % len(body)] = value
    try:
        assert codec.decompress(body + zlib.crc32(body).to_bytes(4, "little")).mode == "RGBA"
    except ClipcodecError as error:
        assert "\n" not in str(error)


def test_arrays_and_tensors_give_the_same_file(codec, small):
    values = np.array(small)
    tensor = torch.from_numpy(values).permute(2, 0, 1)
    for image in (values, values / 255, values * np.uint16(257), tensor, (tensor / 255).requires_grad_()):
        assert codec.compress(image) == codec.compress(small)
    assert codec.compress(values[..., 0]) == codec.compress(tensor[:1]) == codec.compress(small.getchannel(0))
    for wrong in (tensor.float(), tensor[None], tensor.numpy(), values.astype(int), values[:0], "a.png"):
        with pytest.raises(ClipcodecError, match="expected"):
            codec.compress(wrong)


def test_batches_keep_their_order(codec, small):
    images = [small, small.resize((40, 30)), small.rotate(180), small.convert("L")]
    files = [*codec.compress_batch(images, 80), codec.compress(small, 5), Codec.load("mse").compress(small)]
    tensors = codec.decompress_to_tensors(files)
    for data, tensor, image in zip(files, tensors, codec.decompress_batch(files), strict=True):
        assert torch.equal(tensor, PILToTensor()(image)) and not tensor.is_inference()
        assert psnr(codec.decompress(data), image) > 48
    for image, data in zip(images, files, strict=False):
        assert psnr(image.convert("RGB"), codec.decompress(data)) > 22


@pytest.mark.parametrize("name", ["clipsim", "mse-1"])
def test_a_codec_in_use_can_be_sent_to_a_worker(small, name):
    codec = Codec.load(name, "cpu")
    data = codec.compress(small)
    assert pickle.loads(pickle.dumps(codec)).decompress(data) == codec.decompress(data)


def test_threads_share_a_codec(small):
    codec = Codec.load(device="cpu")

    def there_and_back(quality):
        return codec.decompress(codec.compress(small, quality)).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(there_and_back, range(0, 100, 8))) == list(map(there_and_back, range(0, 100, 8)))


def as_tensor(image):
    """A spawned worker imports this module for it, and so the plugin, as it would a user's script."""
    return PILToTensor()(image)


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.slow
def test_pillow_and_a_data_loader(codec, small, tmp_path, start):
    for name in "ab":
        (tmp_path / name).mkdir()
        small.save(tmp_path / name / "photo.clc", quality=40)
    data = (tmp_path / "a/photo.clc").read_bytes()
    assert data == codec.compress(small, 40)
    dataset = ImageFolder(tmp_path, as_tensor, is_valid_file=is_clc)
    loaded = list(DataLoader(dataset, num_workers=2, multiprocessing_context=start))
    assert [label.item() for _, label in loaded] == [0, 1]
    assert psnr(Image.fromarray(loaded[1][0][0].permute(1, 2, 0).numpy()), codec.decompress(data)) > 48
    for damaged in (data[:-1], pack(unpack(data)._replace(quality=90))):
        with pytest.raises(OSError, match="the file is"):
            Image.open(io.BytesIO(damaged)).load()


def test_importing_and_coding_change_no_global_setting():
    script = """
import os, torch, PIL.Image
def settings():
    return (dict(os.environ), torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype(),
        torch.get_float32_matmul_precision(), torch.backends.cudnn.benchmark, PIL.Image.MAX_IMAGE_PIXELS,
        (torch.tensor(1e-39) * 1).item(), torch.get_rng_state().tolist())
before = settings()
from clipcodec.codec import Codec, pillow_plugin
codec = Codec.load()
codec.decompress(codec.compress(torch.zeros(3, 8, 8), exact=False))
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_models_come_from_the_hub(tmp_path, small):
    repository, commit = tmp_path / "models--someone--codec", "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "snapshots" / commit / "model.safetensors").symlink_to(find_model("mse-1"))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    small.save(tmp_path / "a.png")

    def compress(model):
        command = [
            sys.executable,
            "-m",
            "clipcodec.scripts",
            "compress",
            tmp_path / "a.png",
            "--model",
            model,
        ]
        offline = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        return subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)

    assert "give its path" in compress("hf:someone/absent").stderr
    assert compress("hf:someone/codec").returncode == 0
    assert unpack((tmp_path / "a.clc").read_bytes()).model.hex() == "1b58a0"


def test_one_image_or_file_is_not_a_batch(codec, small):
    values = np.array(small)
    for image in (small, values, values[..., 0], torch.from_numpy(values).permute(2, 0, 1)):
        with pytest.raises(ClipcodecError, match="not one"):
            codec.compress_batch(image)
    assert codec.compress_batch(values[None]) == [codec.compress(small)]
    with pytest.raises(ClipcodecError, match="not one"):
        codec.decompress_batch(codec.compress(small))
