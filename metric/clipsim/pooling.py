"""From CLIP's differences to one score. These few weights are all that is fitted.

Differences are one minus a cosine, shaped (images, 2 × blocks + 1): each block's mean over patches, each
block's class token, and last the embedding, which a tower with fewer blocks lacks.
"""

import io
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor, nn

from ...checkpoints import FOLDER
from ...common.errors import ClipcodecError
from ...common.pretrained import loading
from .tower import BLOCKS

GROUPS, TEMPERATURE = 3, 2
FLOOR, KNEE = 1e-4, 0.03
FAST_BLOCKS = 3


class PaperPooling(nn.Module):
    """The paper's form: a weighted mean over three groups of four blocks, blended with the embedding."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = BLOCKS
        self.group_weight = nn.Parameter(torch.zeros(GROUPS))
        self.global_weight = nn.Parameter(torch.zeros(()))

    def distortion(self, differences: Tensor) -> Tensor:
        groups = differences[:, :BLOCKS].unflatten(1, (GROUPS, -1)).mean(-1)
        tokens = (groups * (self.group_weight / TEMPERATURE).softmax(0)).sum(-1)
        return torch.lerp(differences[:, -1], tokens, (self.global_weight / TEMPERATURE).sigmoid())

    def forward(self, differences: Tensor) -> Tensor:
        return 1 - self.distortion(differences)


class BlockPooling(nn.Module):
    """The default form: a weight for each block's patches and for the embedding, on a logarithmic scale."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = BLOCKS
        self.block_logits = nn.Parameter(torch.zeros(BLOCKS + 1))

    def distortion(self, differences: Tensor) -> Tensor:
        used = torch.cat([differences[:, :BLOCKS], differences[:, -1:]], dim=1)
        return (used * self.block_logits.softmax(0)).sum(-1)

    def forward(self, differences: Tensor) -> Tensor:
        return 1 - torch.log1p(self.distortion(differences) / KNEE) / math.log1p(1 / KNEE)


class GeometricPooling(nn.Module):
    """The fast form: a weighted geometric mean over the first blocks, whose differences vary in size."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = FAST_BLOCKS
        self.logits = nn.Parameter(torch.zeros(2 * FAST_BLOCKS))

    def _log_mean(self, differences: Tensor) -> Tensor:
        used = differences.clamp(min=0)
        return (torch.log1p(used / FLOOR) * self.logits.softmax(0)).sum(-1)

    def distortion(self, differences: Tensor) -> Tensor:
        return FLOOR * self._log_mean(differences).expm1()

    def forward(self, differences: Tensor) -> Tensor:
        return 1 - self._log_mean(differences) / math.log1p(1 / FLOOR)


class EmbeddingPooling(nn.Module):
    """Global CLIP similarity: the embeddings' cosine alone."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = BLOCKS

    def distortion(self, differences: Tensor) -> Tensor:
        return differences[:, -1]

    def forward(self, differences: Tensor) -> Tensor:
        return 1 - self.distortion(differences)


Pooling = PaperPooling | BlockPooling | GeometricPooling | EmbeddingPooling
FORMS: dict[str, Callable[[], Pooling]] = {
    "default": BlockPooling,
    "fast": GeometricPooling,
    "paper": PaperPooling,
}


def load_pooling(name_or_path: str | Path) -> Pooling:
    """Loads a shipped form, a file from `fit-metric`, or the authors' PyTorch file. No code in it is run."""
    path = FOLDER / f"metrics/{name_or_path}.safetensors" if name_or_path in FORMS else Path(name_or_path)
    with loading(str(name_or_path)):
        # Only a safetensors file has JSON after its first eight bytes, whatever it is called.
        data = path.read_bytes()
        stored = load(data) if data[8:9] == b"{" else torch.load(io.BytesIO(data), "cpu", weights_only=True)
    weights = dict(_tensors(stored))
    poolings = (form() for form in FORMS.values())
    pooling = next((one for one in poolings if one.state_dict().keys() <= weights.keys()), None)
    if pooling is None:
        raise ClipcodecError(f"{path} holds no weights for ML-CLIPSim")
    with loading(str(name_or_path)):
        pooling.load_state_dict(
            {key: weights[key].reshape(like.shape) for key, like in pooling.state_dict().items()}
        )
    return pooling


def _tensors(stored: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """By the last part of their names, however they were wrapped."""
    if isinstance(stored, Tensor):
        yield name.rpartition(".")[2], stored
    elif isinstance(stored, Mapping):
        for key, part in stored.items():
            yield from _tensors(part, str(key))
