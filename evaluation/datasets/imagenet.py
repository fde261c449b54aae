"""ImageNet in class folders, each named by its WordNet id."""

from pathlib import Path

from PIL import Image
from timm.data.imagenet_info import ImageNetInfo
from torchvision.transforms import CenterCrop, Compose, InterpolationMode, Resize

from ...checkpoints.errors import ClipcodecError
from .folder import ImageFolder, Sample

_VIEW = Compose([Resize(256, InterpolationMode.BICUBIC), CenterCrop(224)])


def has_class_folders(root: Path) -> bool:
    return any(path.is_dir() for path in root.glob("n" + "[0-9]" * 8))


class ImageNet(ImageFolder):
    protocol = "short side 256 (bicubic), centre 224×224 coded"
    labelled = True

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.name = "ImageNet"
        # A subset lacks some folders, so their order is not the class index.
        classes = {wnid: index for index, wnid in enumerate(ImageNetInfo().label_names())}
        self.targets = {image_id: classes.get(image_id.split("/")[0]) for image_id in self.ids}
        for image_id, target in self.targets.items():
            if target is None:
                raise ClipcodecError(f"{root / image_id} is not in the folder of an ImageNet-1k class")

    def _sample(self, image_id: str, image: Image.Image) -> Sample:
        return Sample(image_id, _VIEW(image), self.targets[image_id])
