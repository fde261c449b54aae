"""What the feature-based measures share."""

from torch import Tensor

from ..checkpoints.errors import ClipcodecError

# Reconstructions may overshoot [0, 1] and are clamped. Anything past this is on another scale, such as 0-255.
WIDEST_REFERENCE = (-0.25, 1.25)


def check_batches(reference: Tensor, distorted: Tensor) -> None:
    if reference.shape != distorted.shape or reference.ndim != 4 or reference.shape[1] != 3:
        shapes = f"{tuple(reference.shape)} and {tuple(distorted.shape)}"
        raise ClipcodecError(f"expected two batches of one shape, (images, 3, height, width), not {shapes}")
    low, high = WIDEST_REFERENCE
    floating = reference.is_floating_point() and distorted.is_floating_point()
    if not (floating and low <= reference.min() and reference.max() <= high):
        raise ClipcodecError("expected floating-point RGB in [0, 1]")


def cosine(first: Tensor, second: Tensor) -> Tensor:
    """Along the last axis, in float32. It is 1 for equal vectors, even zero ones."""
    first, second, tiny = first.float(), second.float(), 1e-6
    lengths = ((first * first).sum(-1) + tiny) * ((second * second).sum(-1) + tiny)
    return ((first * second).sum(-1) + tiny) * lengths.rsqrt()
