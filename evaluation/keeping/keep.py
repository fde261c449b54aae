"""Judges by name, as the encoder's `Keeper`."""

import inspect
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...common.errors import ClipcodecError
from ...common.importing import import_named
from ...common.precision import Precision
from ...common.pretrained import loading
from ...metric.through import TIMM_PREFIXES
from ..cache import file_digest
from ..judges.classifiers import load_classifier
from ..judges.detectors import load_detector
from ..judges.judge import Runtime, as_batch
from ..judges.ocr import RAPIDOCR, TextReader
from ..judges.segmenters import SHIPPED_HEAD, load_segmenter
from ..tasks.output_kinds import Output, output_of
from .rules import Answer, is_kept

LIBRARIES = ("clip:", "torchvision:", "yolo:", *TIMM_PREFIXES)
Function = Callable[[Image.Image], Any]
Judge = str | Function


class _Loaded(NamedTuple):
    """`answer` takes images of one size."""

    answer: Callable[[list[Image.Image]], list[Answer]]
    version: str
    through: str | None = None


class Keep:
    """The judges whose answers `Codec.compress(image, keep=...)` must keep.

    Each is a model's name, `module:function`, or a function of a Pillow image. To set its threshold, give a
    pair of that and a number.
    """

    def __init__(
        self, *judges: Judge | tuple[Judge, float], device: str | None = None, precision: Precision = "auto"
    ) -> None:
        if not judges:
            raise ClipcodecError("name a judge to keep")
        pairs = [judge if isinstance(judge, tuple) else (judge, None) for judge in judges]
        self._thresholds, runtime = [threshold for _, threshold in pairs], Runtime.choose(device, precision)
        if not all(0 <= threshold <= 1 for threshold in self._thresholds if threshold is not None):
            raise ClipcodecError("a threshold is from 0 to 1")
        self._judges = [_load(judge, runtime) for judge, _ in pairs]
        # Effort through one judge would be at the cost of the others.
        self.through = self._judges[0].through if len(judges) == 1 else None

    def __repr__(self) -> str:
        return f"Keep({[judge.version for judge in self._judges]}, {self._thresholds})"

    def answers(self, images: Sequence[Image.Image]) -> list[tuple[Answer, ...]]:
        """Returns every judge's answer for each image."""
        found: dict[int, tuple[Answer, ...]] = {}
        for size in dict.fromkeys(image.size for image in images):
            indices = [index for index, image in enumerate(images) if image.size == size]
            by_judge = [judge.answer([images[index] for index in indices]) for judge in self._judges]
            found.update(zip(indices, zip(*by_judge, strict=True), strict=True))
        return [found[index] for index in range(len(images))]

    def keeps(self, answer: tuple[Answer, ...], wanted: tuple[Answer, ...]) -> bool:
        """Tells whether every judge's answer is kept."""
        if any(one.output.kind == "nothing" for one in wanted):
            raise ClipcodecError("the function returns None for it: return its answer, or '' or [] for none")
        return all(map(is_kept, answer, wanted, self._thresholds))


def _load(judge: Judge, runtime: Runtime) -> _Loaded:
    if not isinstance(judge, str):
        return _function(judge, repr(judge))
    if judge == RAPIDOCR:
        return _function(TextReader(), judge)
    if ":" in judge and not judge.startswith(LIBRARIES) and not Path(judge).exists():
        module, function = import_named(judge)
        return _function(function, f"{judge} {file_digest(Path(inspect.getfile(module)))}")
    model: Any
    if (kind := _kind_of(judge)) == "classes":
        model, at_once = load_classifier(judge, runtime), 16
    else:
        model, at_once = (load_detector if kind == "detections" else load_segmenter)(judge, runtime), 1

    def answer(images: list[Image.Image]) -> list[Answer]:
        values = [value for some in runtime.split(as_batch(images), at_once) for value in model.predict(some)]
        return [Answer(Output(kind, x.numpy() if kind == "classes" else x), images[0].size) for x in values]

    has_stages = kind == "classes" and hasattr(model.network, "forward_intermediates")
    return _Loaded(answer, f"{model.name}, {model.version}", judge if has_stages else None)


def _kind_of(name: str) -> Any:
    """What a model of this name gives: classes, detections or a class map."""
    if name.startswith("yolo:") or "+" in name or "@" in name:
        return "detections"
    if name == SHIPPED_HEAD or name.endswith(".safetensors"):
        return "a class map"
    if name.startswith("torchvision:"):
        from torchvision import models

        is_detector = name.partition(":")[2].partition("=")[0] in models.list_models(models.detection)
        return "detections" if is_detector else "a class map"
    if "/" not in name or name.startswith(LIBRARIES):
        return "classes"
    from transformers import AutoConfig

    with loading(name):
        architectures = " ".join(AutoConfig.from_pretrained(name).architectures or ())
    if "ObjectDetection" in architectures:
        return "detections"
    return "a class map" if "SemanticSegmentation" in architectures else "classes"


def _function(function: Function, name: str) -> _Loaded:
    output = partial(output_of, function, who="the function to keep")

    def answer(image: Image.Image) -> Answer:
        first = output(image)
        # These have no score to hold a margin on, so they must also survive another machine's rounding.
        again = output(_nudged(image)) if first.kind in ("text", "a decision") else None
        return Answer(first, image.size, again)

    # Its weights could be anywhere, so only a `version` says that it answers as it did in an earlier run.
    version = getattr(function, "version", None) or uuid.uuid4()
    return _Loaded(lambda images: list(map(answer, images)), f"{name}, {version}")


def _nudged(image: Image.Image) -> Image.Image:
    values = np.asarray(image, np.int16)
    noise = np.random.default_rng(0).integers(-1, 2, values.shape, np.int16)
    return Image.fromarray((values + noise).clip(0, 255).astype(np.uint8))
