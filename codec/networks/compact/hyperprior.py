"""Side information at 1/64 scale.

Each hyper-latent position describes its own 4×4 block of the latent, so what is learned on small crops
holds on large images.
"""

from torch import Tensor, nn

from ..config import HYPER_STRIDE, NetworkConfig
from ..convolution import MapConv
from ..layers import QualityCurve, chain, fold, pad_to_multiple, unfold, with_magnitudes


class HyperAnalysis(nn.Module):
    """The hyper-analysis h_a: from the latent to the hyper-latent, at a quarter of its size."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.hyper_width
        self.embed = chain(2 * config.latent_channels, width)
        self.halve = chain(4 * width, width)
        self.finish = chain(4 * width, width, config.hyper_channels)
        self.log_gain = QualityCurve(config.hyper_channels, middle=0.7, slope=0.5)

    def forward(self, latent: Tensor, quality: Tensor) -> Tensor:
        x = pad_to_multiple(self.embed(with_magnitudes(latent)).relu(), HYPER_STRIDE)
        x = self.finish(fold(self.halve(fold(x, 2)).relu(), 2))
        return x * self.log_gain(quality)[:, None].exp()


class HyperSynthesis(nn.Module):
    """The hyper-synthesis h_s: from the hyper-latent to features at each latent position."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.hyper_width
        self.log_gain = QualityCurve(config.hyper_channels, middle=-0.7, slope=-0.5)
        self.grow = chain(config.hyper_channels, width, 4 * width)
        self.grow_again = chain(width, 2 * width)
        self.blend = MapConv(width // 2, width, 3)
        self.offset = QualityCurve(width)

    def forward(self, hyper_latent: Tensor, quality: Tensor, rows: int, columns: int) -> Tensor:
        x = unfold(self.grow(hyper_latent * self.log_gain(quality)[:, None].exp()), 2).relu()
        x = self.blend(unfold(self.grow_again(x), 2)[:, :rows, :columns])
        return x + self.offset(quality)[:, None].to(x.dtype)
