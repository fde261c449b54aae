"""What effort looks through: small helper networks, or a user's own model."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from ...metric import MEASURES, load_measure
from ...metric.measure import cosine
from ...metric.through import distance, load_through
from ..engine.tiles import Area, even_parts
from ..networks.config import STRIDE

HELPERS, SIDE = ("efficientnet", "mobilenet"), 224
BACKBONES = [backbone for name in HELPERS if (backbone := MEASURES[name].backbone)]
# Late stages count most, since answers depend on those.
STAGE_WEIGHTS = 0.013, 0.035, 0.105, 0.22
# A user's model has no known scale, so its first distance is made worth this share of the file's bits.
WORTH_OF_A_MODEL = 0.7

# From pictures, (images, 3, height, width), to a distortion for each. It holds what it saw in the originals.
Look = Callable[[Tensor], Tensor]


class Guide(Protocol):
    """Says how far pictures are from their originals. It has `turns` ways to, which get a step each."""

    turns: int

    def windows(self, latent: Tensor) -> list[Area]:
        """Returns the parts of a latent whose pictures it takes one at a time."""
        ...

    def look(self, turn: int, originals: Tensor, rate: Tensor) -> Look:
        """`rate` is each file's, as a distortion of equal cost."""
        ...


class Helpers:
    """The small networks. They see windows about as large as the images that they know."""

    turns = len(HELPERS)

    def __init__(self, device: torch.device) -> None:
        self._helpers: list[Any] = [load_measure(name, device) for name in HELPERS]

    @staticmethod
    def windows(latent: Tensor) -> list[Area]:
        return even_parts(latent, lambda length: max(1, round(length * STRIDE / SIDE)))

    def look(self, turn: int, originals: Tensor, rate: Tensor) -> Look:
        features = self._helpers[turn].features
        wanted = features(originals)

        def look(pictures: Tensor) -> Tensor:
            stages = zip(STAGE_WEIGHTS, wanted, features(pictures), strict=True)
            moves = [weight * (1 - cosine(*pair)).mean((1, 2)) for weight, *pair in stages]
            return torch.stack(moves).sum(0)

        return look


class UsersModel:
    """One model. It sees all of a picture, as it will later."""

    turns = 1

    def __init__(self, through: str | nn.Module, device: torch.device) -> None:
        self._model = load_through(through, device)

    def windows(self, latent: Tensor) -> list[Area]:
        return even_parts(latent, lambda _: 1)

    def look(self, turn: int, originals: Tensor, rate: Tensor) -> Look:
        wanted, weight = self._model.outputs(originals), None

        def look(pictures: Tensor) -> Tensor:
            nonlocal weight
            moved = distance(wanted, self._model.outputs(pictures))
            if weight is None:
                weight = WORTH_OF_A_MODEL * rate / moved.detach().clamp(min=1e-9)
            return weight * moved

        return look


@torch.inference_mode(False)
def load_guide(through: str | nn.Module | None, device: torch.device) -> Guide:
    """Returns the helpers, unless there is a model to look `through`."""
    with torch.random.fork_rng(devices=[]):
        return Helpers(device) if through is None else UsersModel(through, device)
