"""CompressAI's models: pretrained, as anchors, and untrained, to be timed."""

from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import torch
from PIL import Image
from torch.nn import functional as F
from torchvision.transforms.v2.functional import to_pil_image

from ...common.errors import ClipcodecError
from ...common.pretrained import loading
from ..judges.judge import as_batch
from .interface import Coded

MULTIPLE = 64


class ZooCodec:
    """A pretrained model of CompressAI's, whose coded strings alone are counted.

    It runs on the CPU, where the zoo decodes what it has encoded.
    """

    trained_through, one_rate = (), False

    def __init__(self, architecture: str) -> None:
        if not is_installed():
            raise ClipcodecError("CompressAI is missing: install the zoo extra, with Python 3.11 or 3.12")
        from compressai.zoo import image, image_models  # pyright: ignore[reportMissingImports]

        if architecture not in image.cfgs:
            raise ClipcodecError(
                f"no '{architecture}' in CompressAI's zoo: choose from {', '.join(image.cfgs)}"
            )
        self.name, self.version = architecture, f"compressai {version('compressai')}, {architecture}, mse"
        self.qualities = tuple(image.cfgs[architecture])
        self._build, self._networks = image_models[architecture], {}

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        if quality not in self._networks:
            with loading(f"{self.name}, quality {quality}"):
                self._networks[quality] = self._build(quality=quality, pretrained=True).eval()
        coded = encode(self._networks[quality], image)
        size = sum(len(strings[0]) for strings in coded["strings"])
        return Coded(size, size, decode(self._networks[quality], coded).crop((0, 0, *image.size)))


def is_installed() -> bool:
    """Tells whether CompressAI can be imported."""
    return find_spec("compressai") is not None


def untrained(architecture: str) -> Any:
    """Builds `elic`, or one of the zoo's at quality 3, with weights that are the same in every process."""
    from compressai.models import Elic2022Official  # pyright: ignore[reportMissingImports]
    from compressai.zoo import image_models  # pyright: ignore[reportMissingImports]

    torch.manual_seed(0)
    network = Elic2022Official() if architecture == "elic" else image_models[architecture](quality=3)
    network.update(force=True)
    return network.eval()


@torch.no_grad()
def encode(network: Any, image: Image.Image) -> dict[str, Any]:
    """Returns the strings that a CompressAI network codes an image as, and their latent's shape."""
    padding = 0, -image.width % MULTIPLE, 0, -image.height % MULTIPLE
    coded = network.compress(F.pad(as_batch([image]) / 255, padding, "replicate"))
    return {key: coded[key] for key in ("strings", "shape")}


@torch.no_grad()
def decode(network: Any, coded: dict[str, Any]) -> Image.Image:
    """Decodes what `encode` returned. The image is still padded."""
    decoded = network.decompress(coded["strings"], coded["shape"])["x_hat"][0]
    return to_pil_image((255 * decoded).round().clamp(0, 255).byte())
