"""CLIP's image tower, run so that it gives every block's output and is quick in bfloat16."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...common.pretrained import loading
from ..measure import Normalise

SIDE = 224
BLOCKS = 12
QUICK_GELU = 1.702


class Block(nn.Module):
    """One of open_clip's blocks. The residual stream stays in float32."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.heads = block.attn.num_heads
        self.attention_norm, self.mlp_norm = block.ln_1, block.ln_2
        # QuickGELU(x) is SiLU(1.702 x) / 1.702, and both factors fit in the weights.
        for parameter in block.mlp.c_fc.parameters():
            parameter.data *= QUICK_GELU
        block.mlp.c_proj.weight.data /= QUICK_GELU
        self.attention = block.attn.to(dtype)
        self.mlp: nn.Module | None = nn.Sequential(block.mlp.c_fc, nn.SiLU(), block.mlp.c_proj).to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.attention.in_proj_weight, self.attention.in_proj_bias
        projected = F.linear(self.attention_norm(x).to(weight.dtype), weight, bias)
        queries, keys, values = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if x.device.type == "cpu":
            # Two plain products: on a CPU the fused kernel is slow in bfloat16.
            attended = (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1) @ values
        else:
            attended = F.scaled_dot_product_attention(queries, keys, values)
        x = x + self.attention.out_proj(attended.transpose(1, 2).flatten(2))
        return x if self.mlp is None else x + self.mlp(self.mlp_norm(x).to(weight.dtype))


class Features(NamedTuple):
    """Each block's tokens, the class token first. Then the embedding."""

    tokens: list[Tensor]
    embedding: Tensor


class ClipTower(nn.Module):
    """OpenAI's ViT-B with patches of 16 or 32 pixels.

    With fewer `blocks` it stops after the last one's attention, and its embedding means nothing.
    """

    def __init__(self, dtype: torch.dtype, blocks: int = BLOCKS, patch: int = 16) -> None:
        import open_clip

        super().__init__()
        with loading(f"CLIP ViT-B/{patch}"):
            visual: Any = open_clip.create_model(f"ViT-B-{patch}-quickgelu", pretrained="openai").visual
        self.normalise = Normalise(open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
        self.patches, self.first_norm, self.last_norm = visual.conv1, visual.ln_pre, visual.ln_post
        self.class_token, self.positions = visual.class_embedding, visual.positional_embedding
        self.projection = visual.proj
        self.blocks = nn.ModuleList(Block(block, dtype) for block in visual.transformer.resblocks[:blocks])
        if blocks < BLOCKS:
            self.blocks[-1].register_module("mlp", None)
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> Features:
        """Returns the features of RGB images in [0, 1], shaped (images, 3, 224, 224)."""
        with torch.autocast(images.device.type, enabled=False):
            x = self.patches(self.normalise(images)).flatten(2).mT
            x = torch.cat([self.class_token.expand(len(x), 1, -1), x], dim=1)
            x = self.first_norm(x + self.positions)
            tokens = []
            for block in self.blocks:
                x = block(x)
                tokens.append(x)
            return Features(tokens, self.last_norm(x[:, 0]) @ self.projection)
