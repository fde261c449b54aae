"""The published network, on the specification's test weights."""

import argparse
import csv
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from clipcodec.codec import ClipcodecError, Codec
from clipcodec.codec.bitstream.tables import SMALLEST_SCALE
from clipcodec.codec.engine.checkpoint_import import import_checkpoint, read_tensors
from clipcodec.codec.engine.model_file import ModelFile
from clipcodec.codec.engine.weights import load_model, save_model
from clipcodec.codec.networks.checkerboard import Checkerboard, take
from clipcodec.codec.networks.config import NetworkConfig
from clipcodec.codec.networks.network import Network
from clipcodec.codec.networks.sources import CountingSource
from clipcodec.evaluation.results.curves import read_curve
from PIL import Image
from safetensors.torch import load_file

QUALITY = torch.zeros(1)


@cache
def spec_weights(shared, variant):
    with (shared / f"spec/mlicpp/tensors-{variant}.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    weights = {}
    for row in rows:
        shape = [int(size) for size in row["shape"].split("x")]
        draws = np.random.RandomState(zlib.crc32(row["name"].encode())).uniform(-1, 1, shape)
        weights[row["name"]] = torch.tensor(float(row["offset"]) + float(row["spread"]) * draws).float()
    return weights


@pytest.fixture(scope="module", params=[2023, 2024])
def imported(request, shared, tmp_path_factory):
    """A model file and its trace, with channels last."""
    folder = tmp_path_factory.mktemp("imported")
    buffers = {
        "gaussian_conditional.scale_table": torch.ones(3),
        "g_a.0.beta_reparam.pedestal": torch.ones(1),
    }
    torch.save({"state_dict": spec_weights(shared, request.param) | buffers}, folder / "published.pth")
    assert import_checkpoint(folder / "published.pth", folder / "model.safetensors") == request.param
    assert ModelFile(folder / "model.safetensors").trained_through() == ["clip"] * (request.param == 2023)
    trace = load_file(shared / f"spec/mlicpp/trace-{request.param}.safetensors")
    return folder / "model.safetensors", {name: x.permute(0, 2, 3, 1) for name, x in trace.items()}


class Recording(CountingSource):
    def __init__(self, latents):
        super().__init__(latents, 0.0)
        self.calls = []

    def symbols(self, part, prediction):
        symbols = super().symbols(part, prediction)
        self.calls.append((prediction, symbols))
        return symbols


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.slow
def test_every_tensor_of_the_trace_is_matched(imported, training):
    network, trace, board = load_model(imported[0]), imported[1], Checkerboard.of(4, 8, torch.device("cpu"))
    coder, found = network.schedule.slices[2], {}
    watched = {
        "hyper": network.schedule.hyper_synthesis,
        "channel_context_2": coder.channel,
        "global_inter_context_2": coder.inter,
        "global_intra_context_2": coder.intra,
        "local_context_2": coder.local,
    }
    for name, module in watched.items():
        module.register_forward_hook(lambda _, __, output, name=name: found.update({name: output}))
    with torch.set_grad_enabled(training):
        found["y"], found["z"] = latents = network.analyse(trace["x"], QUALITY)
        found["y_hat"] = network.schedule(source := Recording(latents), QUALITY, board)
        found["x_hat"] = network.synthesis(found["y_hat"], QUALITY, None)
    (prior, symbols), *halves = source.calls
    found |= {"x": trace["x"], "z_hat": prior.mean + symbols, "z_likelihoods": prior.likelihood(symbols)}
    for name, read in {
        "means": lambda prediction, _: prediction.mean,
        "scales": lambda prediction, _: prediction.log_scale.exp(),
        "y_likelihoods": lambda prediction, symbols: prediction.likelihood(symbols),
    }.items():
        values = [read(*call) for call in halves]
        found[name] = torch.cat(list(map(board.join, values[::2], values[1::2])), dim=-1)

    for name, expected in (trace | {"scales": trace["scales"].clamp(min=SMALLEST_SCALE)}).items():
        if name.endswith("likelihoods"):
            assert (found[name].clamp(min=1e-9).log() - expected.log()).abs().max() < 1e-2, name
        else:
            expected = take(expected, board.others) if found[name].ndim == 3 else expected
            assert (found[name] - expected).abs().max() < 1e-4, name


@pytest.mark.slow
def test_the_trace_image_comes_back_through_a_file(imported):
    codec, trace = Codec.load(imported[0], "cpu", "float32"), imported[1]
    data = codec.compress(Image.fromarray((255 * trace["x"][0]).round().byte().numpy()))
    decoded = torch.tensor(np.array(codec.decompress(data)))
    assert (decoded - 255 * trace["x_hat"][0].clamp(0, 1)).abs().max() < 0.51
    # A table is far kinder to a wild symbol than the likelihood's floor is.
    assert len(data) - 19 < -1.01 * sum(trace[f"{part}_likelihoods"].log2().sum() for part in "yz") / 8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"h_a.reduction.2.bias": None}, "lacks h_a.reduction.2.bias$"),
        ({"extra.weight": torch.ones(1)}, "holds extra.weight"),
        ({"h_a.reduction.2.bias": torch.ones(7)}, r"h_a.reduction.2.bias has the shape \(7,\), not \(192,\)"),
        ({"h_a.reduction.2.bias": torch.full((192,), torch.nan)}, "not numbers"),
    ],
)
@pytest.mark.slow
def test_a_wrong_checkpoint_is_refused_by_name(shared, tmp_path, change, message):
    torch.save(spec_weights(shared, 2024) | change, tmp_path / "wrong.pth")
    with pytest.raises(ClipcodecError, match=message):
        import_checkpoint(tmp_path / "wrong.pth", tmp_path / "model.safetensors")
    assert not (tmp_path / "model.safetensors").exists()


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("wrapper", [None, "state_dict", "lic_state"])
@pytest.mark.parametrize("name", ["module.entropy_bottleneck._matrix0", "entropy_bottleneck.matrices.0"])
def test_wrappings_and_spellings_are_read(tmp_path, wrapper, name):
    weights = {name: torch.ones(2)}
    beside = {"loss": np.float64(1), "args": argparse.Namespace(a=1)}
    torch.save({wrapper: weights, **beside} if wrapper else weights, tmp_path / "file.pth")
    assert list(read_tensors(tmp_path / "file.pth")) == ["entropy_bottleneck.matrices.0"]


def test_no_code_in_a_checkpoint_is_run(tmp_path):
    torch.save({"state_dict": {}, "trap": Touching(tmp_path / "ran")}, tmp_path / "file.pth")
    with pytest.raises(ClipcodecError, match="without running its code"):
        read_tensors(tmp_path / "file.pth")
    assert not (tmp_path / "ran").exists()


def test_other_files_are_refused(cli):
    torch.save({"fc.weight": torch.ones(2)}, "other.pth")
    Path("cut.pth").write_bytes(Path("other.pth").read_bytes()[:300])
    for name, words in {"other": "lacks g_s.", "cut": "cut short", "absent": "No such file"}.items():
        status, _, errors = cli("import-checkpoint", f"{name}.pth", "-o", "model.safetensors")
        assert status == 1 and words in errors


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    torch.manual_seed(0)
    save_model(
        Network(NetworkConfig(full_size=2024)), path := tmp_path_factory.mktemp("rates") / "a.safetensors"
    )
    return path


@pytest.mark.slow
def test_one_rate_and_any_size(untrained, photo):
    fast, exact = (Codec.load(untrained, "cpu", precision) for precision in ("bfloat16", "float32"))
    for size in [(1, 1), (65, 30)]:
        assert exact.decompress(fast.compress(photo.resize(size), exact=False)).size == size
    with pytest.raises(ClipcodecError, match="one rate"):
        exact.compress(photo, 50)


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
@pytest.mark.slow
def test_it_trains_and_a_folder_of_models_is_one_curve(cli, untrained, photo, optimizer):
    Path("photos").mkdir()
    for turn in range(2):
        photo.rotate(90 * turn).resize((64, 64)).save(f"photos/{turn}.png")
    Path("r.toml").write_text(
        f'steps = 2\ncrop = 64\nbatch = 1\nlambdas = [800]\ndistortion = [{{name = "mse"}}]\n'
        f'optimizer = "{optimizer}"\nlearning_rate = 1e-4\n'
    )
    assert "one value for a full-size" in cli("train", "r.toml", "--data", "photos", "--start", "mse")[2]
    assert cli("train", "r.toml", "--data", "photos", "--start", untrained, "-o", "rates")[0] == 0
    Path("rates/first.safetensors").symlink_to(untrained)
    sweep = "evaluate", "photos", "--classifier", "--codecs", "rates"
    assert "one rate" in cli(*sweep, "--qualities", 50)[2]
    assert cli(*sweep)[0] == 0
    before, after = read_curve(Path("results/rates.curve.json")).points
    assert np.mean(after.values["PSNR (dB)"]) > np.mean(before.values["PSNR (dB)"])
