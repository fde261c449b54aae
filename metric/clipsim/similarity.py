"""ML-CLIPSim (Ding et al., arXiv 2605.09479): the similarity of two images in every layer of CLIP."""

from pathlib import Path
from typing import Literal, Self, get_args

import torch
from torch import Tensor
from torch.nn import functional as F

from ...common.devices import choose_device, choose_dtype
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ..measure import Measure, check_batches, cosine
from .pooling import Pooling, load_pooling
from .tower import BLOCKS, SIDE, ClipTower

View = Literal["whole", "paper"]


class MLCLIPSim(Measure):
    """Scores how alike two images look to CLIP. Equal images score 1, and unlike ones near 0."""

    def __init__(self, pooling: Pooling, view: View, dtype: torch.dtype) -> None:
        super().__init__()
        if view not in get_args(View):
            raise ClipcodecError(f"the view is {' or '.join(map(repr, get_args(View)))}, not {view!r}")
        self.pooling, self.view = pooling.requires_grad_(False), view
        self.tower, self._cosine = ClipTower(dtype, pooling.blocks), cosine

    @classmethod
    def load(
        cls,
        view: View = "whole",
        device: str | torch.device | None = "cpu",
        precision: Precision = "auto",
        weights: str | Path | None = None,
    ) -> Self:
        """Builds the metric, and downloads CLIP on first use.

        Both views squash images to 224×224: `whole` averages every pixel in, and `paper` skips most.
        `weights` is `default`, `fast`, `paper` or a file. The paper's view brings the paper's form.
        """
        device = choose_device(device)
        pooling = load_pooling(weights or ("paper" if view == "paper" else "default"))
        return cls(pooling, view, choose_dtype(precision, device)).to(device).eval()

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return self.pooling(self.differences(reference, distorted))

    def distortion(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return self.pooling.distortion(self.differences(reference, distorted))

    def similarities(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """Returns each block's mean patch cosine and then the embeddings' cosine, as (images, 13)."""
        check_batches(reference, distorted)
        differences = self.differences(reference, distorted)
        return 1 - torch.cat([differences[:, : self.pooling.blocks], differences[:, 2 * BLOCKS :]], dim=1)

    def differences(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """Returns what a pooling takes: 1 − cosine, shaped as `pooling.py` describes."""
        tokens, embedding = self._token_differences(reference, distorted)
        return torch.cat([tokens[..., 1:].mean(-1), tokens[..., 0], *embedding], dim=1)

    def heat_map(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """Returns each patch's 1 − cosine, averaged over the blocks, as (images, 14, 14)."""
        check_batches(reference, distorted)
        return (
            self._token_differences(reference, distorted)[0][..., 1:].mean(1).unflatten(1, (SIDE // 16, -1))
        )

    def speed_up(self) -> None:
        # The blocks are alike, so one compilation serves them all.
        for block in self.tower.blocks:
            block.compile(dynamic=False)
        self._cosine = torch.compile(cosine, dynamic=False)

    def _token_differences(self, reference: Tensor, distorted: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Shaped (images, blocks, tokens). Then the embeddings', if the tower is whole."""
        first, second = self.tower(self._viewed(reference)), self.tower(self._viewed(distorted))
        tokens = torch.stack(
            [self._cosine(*pair) for pair in zip(first.tokens, second.tokens, strict=True)], dim=1
        )
        if self.pooling.blocks < BLOCKS:
            return 1 - tokens, []
        return 1 - tokens, [1 - cosine(first.embedding, second.embedding)[:, None]]

    def _viewed(self, images: Tensor) -> Tensor:
        images = images.float()
        if images.shape[2:] != (SIDE, SIDE):
            images = F.interpolate(images, (SIDE, SIDE), mode="bicubic", antialias=self.view == "whole")
        return images
