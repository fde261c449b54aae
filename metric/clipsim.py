"""ML-CLIPSim (Ding et al., arXiv 2605.09479): the similarity of two images in every layer of CLIP."""

from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..checkpoints.errors import ClipcodecError
from .clip_tower import SIDE, ClipTower
from .comparison import check_batches, cosine
from .precision import Precision, autocast, choose_device, choose_dtype

View = Literal["whole", "paper"]

GROUPS = 3
TEMPERATURE = 2


class MLCLIPSim(nn.Module):
    """`metric(reference, distorted)` scores float RGB batches in [0, 1]. Equal images score 1."""

    group_weight: Tensor
    global_weight: Tensor

    def __init__(self, tower: ClipTower, view: View) -> None:
        super().__init__()
        self.tower, self.view = tower, view
        self.register_buffer("group_weight", torch.zeros(GROUPS))
        self.register_buffer("global_weight", torch.zeros(()))

    @classmethod
    def load(
        cls, view: View = "whole", device: str | torch.device | None = "cpu", precision: Precision = "auto"
    ) -> Self:
        """Both views squash images to 224×224. `whole` averages every pixel in; `paper` skips most."""
        if view not in ("whole", "paper"):
            raise ClipcodecError(f"the view is 'whole' or 'paper', not {view!r}")
        device = choose_device(device)
        return cls(ClipTower(choose_dtype(precision, device)), view).to(device).eval()

    def forward(self, reference: Tensor, distorted: Tensor) -> Tensor:
        similarities = self.similarities(reference, distorted)
        groups = similarities[:, :-1].unflatten(1, (GROUPS, -1)).mean(-1)
        tokens = (groups * (self.group_weight / TEMPERATURE).softmax(0)).sum(-1)
        return torch.lerp(similarities[:, -1], tokens, (self.global_weight / TEMPERATURE).sigmoid())

    def similarities(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """Shaped (images, 13): each block's mean patch cosine, then the embeddings' cosine."""
        check_batches(reference, distorted)
        with autocast(reference.device, torch.float32):
            layers = zip(
                self.tower(self._viewed(reference)), self.tower(self._viewed(distorted)), strict=True
            )
            return torch.stack([cosine(first, second).mean(-1) for first, second in layers], dim=-1)

    def _viewed(self, images: Tensor) -> Tensor:
        images = images.float()
        if images.shape[2:] != (SIDE, SIDE):
            images = F.interpolate(images, (SIDE, SIDE), mode="bicubic", antialias=self.view == "whole")
        return images.clamp(0, 1)
