"""Tensors in, similarity out."""

from .clipsim import MLCLIPSim
from .resnet import ResNetSimilarity

__all__ = ["MLCLIPSim", "ResNetSimilarity"]
