"""CLIP ViT-B/16's image tower, run so that it gives every block's output and is quick in bfloat16."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .hub import loading

SIDE = 224
QUICK_GELU = 1.702


class Block(nn.Module):
    """One of open_clip's blocks. The residual stream stays in float32."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:  # noqa: ANN401
        super().__init__()
        self.heads = block.attn.num_heads
        self.attention_norm, self.mlp_norm = block.ln_1, block.ln_2
        # QuickGELU(x) is SiLU(1.702 x) / 1.702, and both factors fit in the weights.
        for parameter in block.mlp.c_fc.parameters():
            parameter.data *= QUICK_GELU
        block.mlp.c_proj.weight.data /= QUICK_GELU
        self.attention = block.attn.to(dtype)
        self.mlp = nn.Sequential(block.mlp.c_fc, nn.SiLU(), block.mlp.c_proj).to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.attention.in_proj_weight, self.attention.in_proj_bias
        projected = F.linear(self.attention_norm(x).to(weight.dtype), weight, bias)
        queries, keys, values = projected.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # Two plain products: on a CPU the fused kernel is slow in bfloat16.
        attended = (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1) @ values
        x = x + self.attention.out_proj(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(self.mlp_norm(x).to(weight.dtype))


class ClipTower(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, dtype: torch.dtype) -> None:
        import open_clip

        super().__init__()
        with loading("CLIP ViT-B/16"):
            visual: Any = open_clip.create_model("ViT-B-16-quickgelu", pretrained="openai").visual
        self.patches, self.first_norm, self.last_norm = visual.conv1, visual.ln_pre, visual.ln_post
        self.class_token, self.positions = visual.class_embedding, visual.positional_embedding
        self.projection = visual.proj
        self.blocks = nn.ModuleList(Block(block, dtype) for block in visual.transformer.resblocks)
        self.register_buffer("mean", torch.tensor(open_clip.OPENAI_DATASET_MEAN)[:, None, None])
        self.register_buffer("deviation", torch.tensor(open_clip.OPENAI_DATASET_STD)[:, None, None])
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Each block's patch tokens, then the image embedding as one token."""
        x = self.patches((images - self.mean) / self.deviation).flatten(2).mT
        x = self.first_norm(torch.cat([self.class_token.expand(len(x), 1, -1), x], dim=1) + self.positions)
        outputs = []
        for block in self.blocks:
            x = block(x)
            outputs.append(x[:, 1:])
        return [*outputs, self.last_norm(x[:, :1]) @ self.projection]
