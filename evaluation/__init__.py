"""Rate-task curves and BD-Rate."""

from .bjontegaard import BDRate, bd_rate

__all__ = ["BDRate", "bd_rate"]
