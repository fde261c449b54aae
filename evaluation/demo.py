"""The whole product in a few minutes, on photos that come with scikit-image."""

from pathlib import Path

from PIL import Image
from skimage import data
from torchvision.transforms import FiveCrop, Resize

from ..codec import Codec
from ..codec.images.writing import image_file
from ..common.atomic_writes import write_atomically
from ..common.errors import ClipcodecError
from .report.options import ReportOptions
from .report.writing import write_report
from .sweep.plan import measure, one_set

# Public domain or CC0: by NASA, Stefan van der Walt, Rachel Michetti and SpaceX.
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
# Among so few crops, one changed answer is about this many points.
TOLERANCE = 10


def demo(folder: Path, device: str | None = None) -> str:
    """Writes each photo, its file and its decoding. Returns a report on five crops of each."""
    if any(folder.glob("[!.]*")) and not (folder / f"{PHOTOS[0]}.clc").exists():
        raise ClipcodecError(f"{folder} holds other files, which the demo might replace: choose a new folder")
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

    measure(None, {folder / "results": one_set(folder / "crops", {})}, device=device, tolerance=TOLERANCE)
    return str(write_report(folder / "results", folder / "report", ReportOptions(tolerance=TOLERANCE)))


def _save(image: Image.Image, path: Path) -> None:
    write_atomically(path, image_file(image, path))
