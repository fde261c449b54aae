"""What it means to keep a model's answer, for `compress --keep`."""

from .keep import Keep

__all__ = ["Keep"]
