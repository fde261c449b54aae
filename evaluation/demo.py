"""The whole product in a minute, on photos that come with scikit-image."""

from pathlib import Path

from PIL import Image
from skimage import data
from torchvision.transforms import FiveCrop, Resize

from ..checkpoints import DEFAULT_MODEL
from ..codec import Codec
from ..codec.batch import image_file
from ..codec.files import write_atomically
from .codecs import PILLOW_CODECS, LearnedCodec
from .datasets import ImageFolder
from .report import write_report
from .sweep import sweep
from .tasks import build_tasks

# Public domain or CC0: by NASA, Stefan van der Walt, Rachel Michetti and SpaceX.
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
JUDGE = "resnet50.a1_in1k"


def demo(folder: Path, device: str | None = None) -> str:
    """Writes each photo, its file and its decoding, then a report on five crops of each."""
    codec = Codec.load(device=device)
    for name in PHOTOS:
        photo = Image.fromarray(getattr(data, name)())
        compressed = codec.compress(photo)
        write_atomically(folder / f"{name}.clc", compressed)
        _save(photo, folder / f"{name}-original.png")
        _save(codec.decompress(compressed), folder / f"{name}.png")
        print(f"{name}: {photo.width}x{photo.height} in {len(compressed):,} bytes")
        for index, crop in enumerate(FiveCrop(224)(Resize(300)(photo))):
            _save(crop, folder / "crops" / f"{name}-{index}.png")

    crops = ImageFolder(folder / "crops")
    codecs = [LearnedCodec(DEFAULT_MODEL, codec), *PILLOW_CODECS.values()]
    sweep(crops, codecs, build_tasks(crops, [JUDGE], device), folder / "results")
    return write_report(folder / "results", folder / "report")


def _save(image: Image.Image, path: Path) -> None:
    write_atomically(path, image_file(image, path))
