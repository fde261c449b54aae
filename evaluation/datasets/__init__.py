"""Sets of images to code, with their targets."""

from .dataset import Dataset, Sample, image_folder
from .layouts import open_dataset

__all__ = ["Dataset", "Sample", "image_folder", "open_dataset"]
