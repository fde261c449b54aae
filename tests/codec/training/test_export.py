from itertools import islice, repeat
from pathlib import Path

import pytest
import torch
from clipcodec.codec import Codec
from clipcodec.codec.bitstream.container import unpack
from clipcodec.codec.engine.model_file import ModelFile
from clipcodec.codec.engine.weights import light_synthesis, load_model
from clipcodec.codec.networks.config import ParserConfig
from clipcodec.codec.networks.convolution import MapConv
from clipcodec.codec.networks.parser import Parser
from clipcodec.codec.training.crops import Cropping, Crops
from clipcodec.codec.training.export.calibration import Watcher
from clipcodec.codec.training.export.fitting import coded
from clipcodec.codec.training.export.light_fit import fit_light
from clipcodec.codec.training.export.model_graphs import switched
from clipcodec.codec.training.export.parser_fit import Symbols, estimated_bits, fit_parser
from clipcodec.evaluation.tasks.fidelity import psnr

RECIPE = """
steps = 3
distortion = [{ name = "mse" }]
lambdas = [20, 2000]
crop = 32
batch = 4
learning_rate = 0.03
[network]
widths = [48]
hidden = [8, 8]
kernels = [3, 1]
analysis_blocks = [1, 0]
synthesis_blocks = [0, 2]
finish_blocks = 1
slices = [8, 24]
hyper_width = 16
head_width = 16
two_decodings = true
"""


@pytest.fixture(scope="module")
def network():
    return load_model("mse-1").requires_grad_(False)


@pytest.fixture
def batch(network, photos):
    torch.manual_seed(0)
    (batch,) = islice(
        coded(network, Crops(sorted(photos.iterdir()), Cropping(48, 4, (1, 1), 0)), torch.float32), 1
    )
    return batch


def test_fitting_lowers_the_parsers_bits(network, batch):
    parser = Parser(network.config, ParserConfig((48, 208), 16)).to(memory_format=torch.channels_last)

    def bits():
        return estimated_bits(parser.train(), Symbols.of(batch), torch.float32).sum().item()

    before = bits()
    fit_parser(parser, repeat(batch), 100, torch.float32)
    assert bits() < 0.7 * before


def test_fitting_brings_the_light_picture_nearer_the_full_one(network, batch):
    light, inputs = light_synthesis(network.config, (0, 1, 0)), (batch.latent, batch.quality, None)
    light.load_state_dict(network.synthesis.state_dict(), strict=False)

    def gap():
        return (light(*inputs) - network.synthesis(*inputs)).square().mean().item()

    before = gap()
    fit_light(
        light.to(memory_format=torch.channels_last), network.synthesis, repeat(batch), 60, [], torch.float32
    )
    assert gap() < 0.7 * before


@pytest.mark.parametrize("for_machines", [True, False])
def test_a_switched_synthesis_is_that_decoding(for_machines):
    synthesis = load_model("paper-ugicm").synthesis.requires_grad_(False)
    inputs = torch.randn(1, 2, 3, 256, generator=torch.manual_seed(0)) / 9, torch.tensor([50.0])
    wanted, other = (synthesis(*inputs, torch.tensor([float(on)])) for on in (for_machines, not for_machines))
    assert torch.allclose(switched(synthesis, for_machines)(*inputs, None), wanted, atol=1e-4)
    assert not torch.allclose(other, wanted, atol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize(("kernel", "groups"), [(1, 1), (3, 1), (3, 16)])
def test_weights_are_rounded_better_than_one_by_one(kernel, groups):
    torch.manual_seed(0)
    layer, x = MapConv(16, 16, kernel, groups), torch.randn(40, 1, 1, 1) + 0.1 * torch.randn(40, 9, 9, 16)
    watcher, weight = Watcher(layer), layer.weight.clone()
    wanted = layer(x)
    integers, scale = watcher.integers(torch.ones(16))
    errors, scale = [], scale[:, None, None, None]
    for whole in (integers, (weight / scale).round()):
        layer.weight.copy_(whole * scale)
        errors.append((layer(x) - wanted).square().mean())
    assert integers.abs().max() == 64 and errors[0] < 0.7 * errors[1]


def test_a_wrong_export_is_refused_before_any_fit(cli, photos):
    assert "no measure 'nope'" in cli("export", "mse-1", "--data", photos, "-o", "a", "--through", "nope")[2]


@pytest.mark.slow
def test_training_ends_with_a_model_that_runs_alike_on_both_runtimes(cli, photo, photos):
    Path("tiny.toml").write_text(RECIPE)
    assert cli("train", "tiny.toml", "--data", photos)[0] == 0
    model = "runs/tiny/model.safetensors"
    graphs, modules = Codec.load(model), Codec.load(model, precision="float32")
    assert ModelFile(model).light_blocks == (0, 1) and "ONNX" in graphs.version
    for size in [(1, 1), (16, 70), (200, 150)]:
        for writer in (graphs, modules):
            data = writer.compress(image := photo.resize(size), 80, exact=False)
            assert unpack(data).version == 3 and psnr(image, graphs.decompress(data)) > 15
            for decoding in ({}, {"fast": True}, {"for_people": True}):
                assert psnr(graphs.decompress(data, **decoding), modules.decompress(data, **decoding)) > 40
    assert "people synthesis" in graphs.model.graphs
