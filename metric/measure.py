"""What every measure shares: one interface, and one checked input range."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from ..common.errors import ClipcodecError
from ..common.precision import WIDEST_DISTORTED, WIDEST_REFERENCE


class Measure(nn.Module):
    """Compares images: `measure(reference, distorted)` gives one differentiable value for each distorted one.

    Both are float RGB in [0, 1], shaped (images, 3, height, width). A single reference serves a whole batch,
    and is run once.
    """

    higher_is_better: ClassVar[bool] = True

    def forward(self, reference: Tensor, distorted: Tensor) -> Tensor:
        check_batches(reference, distorted)
        return self.compare(reference.float(), distorted.float())

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """Computes the values without checking the inputs, since the checks make a GPU wait."""
        raise NotImplementedError

    def distortion(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """Returns what training lowers: one unchecked value an image, which is 0 for equal images."""
        value = self.compare(reference, distorted)
        return 1 - value if self.higher_is_better else value

    def speed_up(self) -> None:
        """Compiles for batches of one shape, which pays over a long run."""
        self.compare = torch.compile(self.compare, dynamic=False)


def check_batches(reference: Tensor, distorted: Tensor) -> None:
    """Raises an error unless both batches have the shapes and the range that a measure takes."""
    alike = reference.shape[1:] == distorted.shape[1:] and reference.shape[:1] in ((1,), distorted.shape[:1])
    if not alike or reference.ndim != 4 or reference.shape[1] != 3:
        shapes = f"{tuple(reference.shape)} and {tuple(distorted.shape)}"
        raise ClipcodecError(f"expected two batches of one shape, (images, 3, height, width), not {shapes}")
    for role, images, (low, high) in (
        ("reference", reference, WIDEST_REFERENCE),
        ("distorted", distorted, WIDEST_DISTORTED),
    ):
        if not (images.is_floating_point() and low <= images.min() and images.max() <= high):
            raise ClipcodecError(f"expected floating-point RGB in [0, 1], and the {role} images are not")


def cosine(first: Tensor, second: Tensor) -> Tensor:
    """Returns the cosine along the last axis, in float32. It is 1 for equal vectors, even zero ones."""
    first, second, tiny = first.float(), second.float(), 1e-6
    lengths = ((first * first).sum(-1) + tiny) * ((second * second).sum(-1) + tiny)
    return ((first * second).sum(-1) + tiny) * lengths.rsqrt()


class Normalise(nn.Module):
    """Clamps images, and gives them a backbone's mean and deviation."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: tuple[float, ...], deviation: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean)[:, None, None])
        self.register_buffer("deviation", torch.tensor(deviation)[:, None, None])

    def forward(self, images: Tensor) -> Tensor:
        normalised = (images.clamp(0, 1) - self.mean) / self.deviation
        return normalised.contiguous(memory_format=torch.channels_last)
