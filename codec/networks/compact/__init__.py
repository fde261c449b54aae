"""The parts of the shipped networks: MLIC++'s structure at a fortieth of its cost, for every rate."""

from .entropy_model import EntropyModel
from .hyperprior import HyperAnalysis
from .transforms import Analysis, Synthesis

__all__ = ["Analysis", "EntropyModel", "HyperAnalysis", "Synthesis"]
