"""Tensors in, similarity out."""

from .catalogue import MEASURES, load_measure
from .clipsim import MLCLIPSim
from .features import ConvolutionalSimilarity
from .measure import Measure

__all__ = ["MEASURES", "ConvolutionalSimilarity", "MLCLIPSim", "Measure", "load_measure"]
