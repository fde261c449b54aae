"""Measures of closeness in pixels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...common.devices import autocast
from ..measure import Measure

MOST_DECIBELS = 100.0
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
WINDOW, WINDOW_DEVIATION = 11, 1.5


def decibels(error: Tensor) -> Tensor:
    """Returns −10·log10(error), capped so that one exact image cannot make a mean infinite."""
    return -10 * error.clamp(min=10 ** (-MOST_DECIBELS / 10)).log10()


class PSNR(Measure):
    """Peak signal-to-noise ratio over RGB, in decibels. Its distortion is the mean squared error."""

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return decibels(self.distortion(reference, distorted))

    def distortion(self, reference: Tensor, distorted: Tensor) -> Tensor:
        error = distorted - reference
        return (error * error).mean((1, 2, 3))


class MSSSIM(Measure):
    """Multi-scale structural similarity (Wang et al. 2003), averaged over R, G and B.

    The libraries refuse images under 161 pixels, and copy constants to the GPU at each call, which a CUDA
    graph cannot replay. Here the window shrinks to fit a small scale.
    """

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        # Channels last would reach a GPU's TF32, which is too coarse for variances.
        x, y, product = reference.contiguous(), distorted.contiguous(), distorted.new_ones(())
        with autocast(x.device, torch.float32):
            for weight in SCALE_WEIGHTS:
                mean_x, mean_y = _blur(x), _blur(y)
                squares = mean_x * mean_x + mean_y * mean_y
                # From the difference, which keeps its precision where the images are close.
                disagreement = _blur((x - y) ** 2) - (mean_x - mean_y) ** 2
                similarity = 1 - disagreement / (_blur(x * x + y * y) - squares + 0.03**2)
                if weight == SCALE_WEIGHTS[-1]:
                    similarity = similarity * (2 * mean_x * mean_y + 0.01**2) / (squares + 0.01**2)
                product = product * similarity.mean((2, 3)).clamp(min=1e-6) ** weight
                x, y = (F.avg_pool2d(z, 2, padding=(z.shape[2] % 2, z.shape[3] % 2)) for z in (x, y))
        return product.mean(1)


def _blur(images: Tensor) -> Tensor:
    """A Gaussian window, without padding."""
    for axis in (2, 3):
        taps = min(WINDOW, images.shape[axis])
        offsets = torch.arange(taps, device=images.device) - (taps - 1) / 2
        window = (-(offsets**2) / (2 * WINDOW_DEVIATION**2)).softmax(0).to(images.dtype)
        images = F.conv2d(images, window.expand(3, 1, -1).unsqueeze(5 - axis), groups=3)
    return images
