"""Tensors in, similarity out."""

from .catalogue import MEASURES, load_measure
from .clipsim.similarity import MLCLIPSim
from .measure import Measure
from .rivals.patch_cosine import ConvolutionalSimilarity

__all__ = ["MEASURES", "ConvolutionalSimilarity", "MLCLIPSim", "Measure", "load_measure"]
