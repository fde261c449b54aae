"""The parts of MLIC++ as published (Jiang et al., arXiv 2307.15421). A network of them has one rate."""

from .entropy_model import EntropyModel
from .hyperprior import HyperAnalysis
from .transforms import Analysis, Synthesis

__all__ = ["Analysis", "EntropyModel", "HyperAnalysis", "Synthesis"]
