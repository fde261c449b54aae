"""CompressAI's pretrained models, as anchors."""

from importlib.metadata import version
from typing import Any

import torch
from PIL import Image
from torch.nn import functional as F
from torchvision.transforms.v2.functional import to_pil_image

from ..checkpoints.errors import ClipcodecError
from ..metric.hub import loading
from .codecs import Coded
from .models.model import as_batch

MULTIPLE = 64


class ZooCodec:
    """Counts the coded strings alone. It runs on the CPU, where the zoo decodes what it has encoded."""

    trained_through, one_rate = (), False

    def __init__(self, architecture: str) -> None:
        from compressai.zoo import image, image_models  # pyright: ignore[reportMissingImports]

        if architecture not in image.cfgs:
            raise ClipcodecError(
                f"no '{architecture}' in CompressAI's zoo: choose from {', '.join(image.cfgs)}"
            )
        self.name, self.version = architecture, f"compressai {version('compressai')}, {architecture}, mse"
        self.qualities = tuple(image.cfgs[architecture])
        self._build, self._networks = image_models[architecture], {}

    @torch.no_grad()
    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        if quality not in self._networks:
            with loading(f"{self.name}, quality {quality}"):
                self._networks[quality] = self._build(quality=quality, pretrained=True).eval()
        network: Any = self._networks[quality]
        pixels = F.pad(
            as_batch([image]) / 255, (0, -image.width % MULTIPLE, 0, -image.height % MULTIPLE), "replicate"
        )
        coded = network.compress(pixels)
        decoded = network.decompress(coded["strings"], coded["shape"])["x_hat"][
            0, :, : image.height, : image.width
        ]
        size = sum(len(strings[0]) for strings in coded["strings"])
        return Coded(size, size, to_pil_image((255 * decoded).round().clamp(0, 255).byte()))
