"""Rate-task curves and BD-Rate."""

from .statistics.bjontegaard import BDRate, bd_rate

__all__ = ["BDRate", "bd_rate"]
