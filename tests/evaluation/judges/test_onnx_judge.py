import torch
from clipcodec.evaluation.judges.onnx_judge import IMAGES_BEFORE, QuickerInTime
from torch import nn


class Branching(nn.Module):
    def forward(self, pixels):
        return pixels.mean((2, 3)) + pixels[0, 0, 0, 0].item()


def test_a_network_leaves_torch_only_if_its_logits_stay():
    pixels = torch.rand(IMAGES_BEFORE, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    plain = nn.Sequential(nn.Conv2d(3, 4, 8), nn.Flatten()).requires_grad_(False)
    for network, stays in ((plain.eval(), False), (Branching().eval(), True)):
        quicker, calls = QuickerInTime(network), []
        assert torch.allclose(quicker(pixels), network(pixels), atol=1e-5)
        network.register_forward_hook(lambda *_, calls=calls: calls.append(1))
        quicker(pixels)
        assert bool(calls) == stays
