import numpy as np
import pytest
import torch
from clipcodec.checkpoints import find_model, shipped_models
from clipcodec.codec.bitstream.board_indices import WINDOW
from clipcodec.codec.engine.model_file import ModelFile
from clipcodec.codec.engine.weights import load_model
from clipcodec.codec.networks.checkerboard import Checkerboard, take
from clipcodec.codec.networks.compact.transforms import GatedBlock
from clipcodec.codec.networks.config import NetworkConfig
from clipcodec.codec.networks.convolution import MapConv
from clipcodec.codec.networks.network import Network
from torch.utils.flop_counter import FlopCounterMode

CPU = torch.device("cpu")
QUALITY = torch.tensor([60.0])


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 4), (3, 3), (4, 5)])
def test_checkerboard(rows, columns):
    board, x = (
        Checkerboard.of(rows, columns, CPU),
        torch.arange(1.0, rows * columns + 1).view(1, rows, columns, 1),
    )
    anchors = take(x, board.anchors)
    assert torch.equal(board.join(anchors, take(x, board.others)), x)
    for window, position in zip(board.windows(anchors)[0, ..., 0], board.others.tolist(), strict=True):
        row, column = divmod(position, columns)
        assert (row + column) % 2 == 0
        cells = [(row + down, column + right) for down, right in WINDOW]
        assert window.tolist() == [
            r * columns + c + 1 if r in range(rows) and c in range(columns) else 0 for r, c in cells
        ]


@pytest.mark.parametrize("size", [(1, 1), (3, 7), (9, 700)])
@pytest.mark.parametrize(("width", "kernel", "groups"), [(5, 3, 1), (5, 3, 5), (96, 3, 1), (96, 5, 1)])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.float64, 1e-13)])
def test_every_way_of_convolving_gives_torchs_result(size, width, kernel, groups, dtype, error):
    torch.manual_seed(0)
    layer, x = MapConv(width, width, kernel, groups).to(dtype), torch.rand(2, *size, width, dtype=dtype)
    with torch.no_grad():
        expected = torch.nn.Conv2d.forward(layer, x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        assert (layer(x) - expected).abs().max() < error


@pytest.mark.parametrize(
    "config",
    [
        NetworkConfig(),
        NetworkConfig((96,), (16, 16), (1, 3), (1, 0), (0, 1), slices=(32,) * 10),
    ],
)
def test_a_new_network_of_any_size_starts_as_a_working_transform(config):
    network, ramp = Network(config), torch.linspace(0, 1, 48)[None, None, :, None].expand(1, 32, 48, 3)
    assert (network.synthesis(network.analysis(ramp, QUALITY), QUALITY, None) - ramp).abs().max() < 0.01
    estimate = network(ramp.permute(0, 3, 1, 2), QUALITY, Checkerboard.of(2, 3, CPU))
    assert estimate.images.shape == (1, 3, 32, 48)


@pytest.mark.parametrize("rows", [1, 3, 17, 40])
@pytest.mark.parametrize("kernel", [1, 3, 5])
def test_a_block_gives_the_same_in_bands(monkeypatch, rows, kernel):
    monkeypatch.setattr("clipcodec.codec.networks.compact.transforms.VALUES_IN_A_BAND", 1)
    torch.manual_seed(0)
    block, x = GatedBlock(4, 4, kernel, switched=False), torch.rand(2, rows, 5, 4)
    torch.nn.init.normal_(block.mix.weight)
    whole = block(x, QUALITY, None)
    with torch.no_grad():
        assert not torch.allclose(x, whole) and torch.allclose(block(x, QUALITY, None), whole, atol=1e-5)


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_models_match_the_manifest_and_the_budget(name):
    assert ModelFile(name).digest.hex().startswith(shipped_models()[name])
    assert find_model(name).stat().st_size <= 16e6
    with FlopCounterMode(display=False) as counter:
        load_model(name)(torch.rand(1, 3, 128, 128), QUALITY, Checkerboard.of(8, 8, CPU))
    assert counter.get_total_flops() / 2 / 128**2 <= 40_000


@pytest.mark.parametrize("model", shipped_models())
def test_every_part_of_the_shipped_network_takes_part(model, photo):
    torch.manual_seed(0)
    network, images = load_model(model), torch.tensor(np.array(photo))[None].permute(0, 3, 1, 2) / 255
    estimate = network(images, QUALITY, Checkerboard.of(32, 32, CPU))
    (estimate.noisy_bpp + (estimate.images - images).square().mean()).backward()
    names = [name for name, weight in network.named_parameters() if weight.grad.abs().sum() > 0]
    assert names == [name for name, _ in network.named_parameters()]
    for part in ("hyper_synthesis", ".channel.", ".local.", ".intra.", ".inter.", ".residual."):
        assert any(part in name for name in names)
