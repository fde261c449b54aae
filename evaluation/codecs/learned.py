"""Our models, as codecs of a sweep."""

import re
from pathlib import Path

import torch
from PIL import Image

from ...checkpoints import DEFAULT_MODEL
from ...codec import Codec
from ...codec.encoder import effort, guides
from ...codec.encoder.settings import Settings
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ...common.walking import files_under
from ...metric.through import load_through, network_name
from ..judges.judge import weights_digest
from .interface import Coded


class LearnedCodec:
    """One of our models, whose whole file is counted.

    `MODEL:fast` is the light decoding, and `MODEL:people` the one for people, of a model that has two.
    `MODEL:effort=8` encodes with effort, and `MODEL:effort=8:through=NAME` through that network.
    """

    def __init__(
        self, name: str, device: str | None = None, precision: Precision = "auto", threads: int | None = None
    ) -> None:
        parts = re.fullmatch(r"(.*?)(:people|:fast)?(?::effort=([0-9]+)(?::through=(.+))?)?", name, re.DOTALL)
        assert parts
        model, self._effort, self._through = parts[1], int(parts[3] or 0), parts[4]
        # The options with which `compress` writes these files. Another decoding is not its to give.
        chosen = {"--model": model != DEFAULT_MODEL and model, "--effort": parts[3], "--through": parts[4]}
        self.options = None if parts[2] else [word for pair in chosen.items() if pair[1] for word in pair]
        self._for_people, self._fast = parts[2] == ":people", parts[2] == ":fast"
        path = Path(model)
        # Every training run exports a `model.safetensors`, so its folder tells them apart.
        self.name = path.resolve().parent.name if path.stem == "model" else path.stem
        self.codec = Codec.load(model, device, precision, threads=threads)
        self.trained_through = self.codec.model.trained_through()
        self.version = self.codec.version
        self.one_rate = self.codec.model.config.one_rate
        self.qualities = (0,) if self.one_rate else (0, 15, 30, 45, 60, 80, 100)
        if self._for_people:
            self.name, self.version = f"{self.name} for people", f"{self.version}, for people"
        if self._fast:
            self.name, self.version = f"{self.name} fast", f"{self.version}, fast"
        if self._effort:
            self.codec.check_settings(Settings(effort=self._effort, through=self._through))
            self.name = f"{self.name} at effort {self._effort}"
            self.version = f"{self.version}, effort {self._effort}, {effort.METHOD}"
            networks = guides.BACKBONES
            if self._through:
                networks = [network_name(self._through)]
                self.name += f" through {networks[0].replace(':', ' ')}"
                self.version += (
                    f", through {weights_digest(load_through(self._through, torch.device('cpu')))}"
                )
            self.trained_through = sorted({*self.trained_through, *networks})

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        # A curve is of the lossy codec, as its rivals' are.
        data = self.codec.compress(
            image, None if self.one_rate else quality, effort=self._effort, through=self._through, exact=False
        )
        return Coded(len(data), len(data), self.codec.decompress(data, self._for_people, fast=self._fast))


class ModelFolder:
    """Models of one rate each, as one curve. A quality is a model's place in the order of their names."""

    one_rate = True

    def __init__(self, folder: Path, device: str | None, precision: Precision) -> None:
        self._models = [
            LearnedCodec(str(path), device, precision) for path in files_under(folder, {".safetensors"})
        ]
        if not self._models or not all(model.one_rate for model in self._models):
            raise ClipcodecError(
                f"a folder is a curve only if it holds models of one rate each: {folder} does not"
            )
        self.name, self.qualities = folder.resolve().name, range(len(self._models))
        self.version = "; ".join(model.version for model in self._models)
        self.trained_through = sorted({name for model in self._models for name in model.trained_through})

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        return self._models[quality].round_trip(image, 0)
