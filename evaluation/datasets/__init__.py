"""Sets of images to code, with their targets."""

from pathlib import Path

from .folder import Dataset, ImageFolder, Sample
from .imagenet import ImageNet, has_class_folders

__all__ = ["Dataset", "ImageFolder", "ImageNet", "Sample", "open_dataset"]


def open_dataset(folder: Path) -> Dataset:
    """ImageNet if `folder`, or its `val`, has class folders. Otherwise images without labels."""
    for root in (folder / "val", folder):
        if has_class_folders(root):
            return ImageNet(root)
    return ImageFolder(folder)
