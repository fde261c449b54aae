"""Tensors in, similarity out."""

from .catalogue import MEASURES, load_measure
from .clipsim import MLCLIPSim
from .convolutional import ResNetSimilarity
from .measure import Measure

__all__ = ["MEASURES", "MLCLIPSim", "Measure", "ResNetSimilarity", "load_measure"]
