"""A model's identity, and models and files that claim more than they hold."""

import json
from pathlib import Path

import pytest
import torch
from clipcodec.checkpoints import find_model
from clipcodec.codec import ClipcodecError, Codec
from clipcodec.codec.bitstream.container import Contents, pack, unpack
from clipcodec.codec.engine.model_file import PLAIN_KEY, ModelFile
from clipcodec.codec.engine.scheduled_streams import Stream
from clipcodec.codec.engine.sessions import Sessions
from clipcodec.codec.engine.weights import load_model, save_model
from clipcodec.codec.networks.compact.hyperprior import HyperSynthesis
from clipcodec.codec.networks.config import NetworkConfig
from clipcodec.codec.networks.network import Network
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save, save_file


def test_the_same_weights_give_the_same_file(tmp_path):
    network, files = load_model("mse-1"), set()
    for _ in range(12):
        save_model(network, tmp_path / "model", ["b", "a"])
        files.add((tmp_path / "model").read_bytes())
    assert len(files) == 1 and ModelFile(tmp_path / "model").trained_through() == ["a", "b"]


def test_files_of_a_model_that_was_saved_again_open_with_either_copy(tmp_path, photo):
    with safe_open(find_model("paper-mse"), "pt") as file:
        metadata = file.metadata() | {"trained-through": '["mine"]'}
    tensors, copies = load_file(find_model("paper-mse")), set()
    # As releases up to 0.5.0 saved it: in either order, by chance.
    for _ in range(40):
        copies.add(save(tensors, metadata))
    codecs = []
    for index, data in enumerate(copies):
        (tmp_path / str(index)).write_bytes(data)
        codecs.append(Codec.load(tmp_path / str(index), "cpu"))
    files = [codec.compress(photo.resize((32, 32))) for codec in codecs]
    assert len({unpack(data).model for data in files}) == 2
    assert len({codec.decompress(data).tobytes() for codec in codecs for data in files}) == 1


def test_weights_that_are_not_numbers_are_named(tmp_path):
    network = load_model("mse-1")
    network.synthesis.stages[0].rescale.bias.data[3] = torch.nan
    save_model(network, tmp_path / "model")
    with pytest.raises(ClipcodecError, match=r"rescale\.bias holds values that are not numbers"):
        Codec.load(tmp_path / "model")


@pytest.mark.parametrize(
    "sizes",
    [
        {"hidden": [32, 128, 10**6]},
        {"head_width": 9000},
        {"kernels": [999, 1, 1]},
        {"analysis_blocks": [1, 2, 9000]},
        {"full_size": 2023},
        {"hidden": [0, -1, "wide"]},
    ],
)
def test_a_model_cannot_ask_for_more_weights_than_it_holds(tmp_path, monkeypatch, sizes):
    save_file({"x": torch.zeros(10**4)}, tmp_path / "model", {PLAIN_KEY: json.dumps(sizes)})
    filled, fill = [], torch.nn.init.kaiming_uniform_
    monkeypatch.setattr("torch.nn.init.kaiming_uniform_", lambda x, **options: filled.append(fill(x).numel()))
    with pytest.raises(ClipcodecError, match="damaged"):
        load_model(tmp_path / "model")
    assert sum(filled) <= 10**4


@pytest.mark.parametrize("payload", [b"", bytes(range(1, 14)), bytes(range(1, 251)) * 4])
@pytest.mark.parametrize("tiles", [1, 49])
def test_a_file_cannot_claim_more_pixels_than_it_holds(codec, monkeypatch, payload, tiles):
    monkeypatch.setattr(HyperSynthesis, "forward", lambda *_: pytest.fail("a network ran on the area"))
    monkeypatch.setattr(Sessions, "run", lambda *_: pytest.fail("a graph ran on the area"))
    streams = [bytes(Stream(0, 7, payload[: len(payload) // tiles]))] * tiles
    with pytest.raises(ClipcodecError, match="claims more pixels"):
        codec.decompress(pack(Contents(bytes.fromhex("2b0c02"), 14000, 14000, 60, streams)))
    with pytest.raises(ClipcodecError, match=r"claims more pixels|lacks a tile"):
        codec.decompress(pack(Contents(codec.identity, 14000, 14000, 60, streams, parsed=True)))


def test_flat_files_still_open_even_with_no_payload(codec, tmp_path):
    flat = Image.new("RGB", (1280, 1024), (128,) * 3)
    assert codec.decompress(codec.compress(flat, 0, exact=False)).size == flat.size
    # An untrained network finds nothing but zeros in it, and those cost no bytes.
    torch.manual_seed(0)
    save_model(Network(NetworkConfig()), tmp_path / "model")
    untrained = Codec.load(tmp_path / "model", "cpu")
    data = untrained.compress(flat, 0, exact=False)
    assert (
        not Stream.from_bytes(unpack(data).streams[0]).payload
        and untrained.decompress(data).size == flat.size
    )


def test_a_download_takes_a_revision_and_may_drop(monkeypatch):
    class Dropped(Exception):
        """Like the HTTP library's, it is no OSError."""

    def download(*asked, revision):
        if revision != "v2":
            raise Dropped
        return "/".join(asked)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert find_model("hf:someone/codec@v2/small.safetensors") == Path("someone/codec/small.safetensors")
    with pytest.raises(ClipcodecError, match="cannot download"):
        find_model("hf:someone/codec")
