"""UG-ICM's loss (Yin et al., arXiv 2501.04579): CLIP embeddings of the whole, of a part, and of an object."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...metric.clipsim.tower import SIDE, ClipTower
from ...metric.measure import cosine

SMALLEST_PART, LARGEST_PART = 0.35, 0.75


class UgIcm(nn.Module):
    """Compares CLIP's embeddings of three regions of each crop."""

    def __init__(self, tower: ClipTower) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, reference: Tensor, distorted: Tensor, boxes: Tensor) -> Tensor:
        """Returns each crop's sum of three terms of 1 − cosine. A crop without an object has no third."""
        size = torch.empty_like(boxes[:, :1]).uniform_(SMALLEST_PART, LARGEST_PART)
        corner = (1 - size) * torch.rand_like(boxes[:, :2])
        whole = torch.cat([torch.zeros_like(corner), torch.ones_like(corner)], dim=1)
        regions = torch.cat([whole, torch.cat([corner, corner + size], dim=1), boxes])
        first, second = (
            self.tower(_enlarged(images.repeat(3, 1, 1, 1), regions)).embedding
            for images in (reference, distorted)
        )
        overall, local, instance = (1 - cosine(first, second)).chunk(3)
        has_object = boxes[:, 2] > boxes[:, 0]
        return overall + local + torch.where(has_object, instance, 0)


def _enlarged(images: Tensor, regions: Tensor) -> Tensor:
    """Each image's region, given as shares of its side, stretched to CLIP's input."""
    centres = (torch.arange(SIDE, device=images.device) + 0.5) / SIDE
    low, high = regions[:, :2, None], regions[:, 2:, None]
    across, down = (2 * (low + (high - low) * centres) - 1).unbind(1)
    grid = torch.stack(torch.broadcast_tensors(across[:, None], down[:, :, None]), dim=-1)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)
