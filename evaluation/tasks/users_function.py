"""The user's own `module:callable`, scored on class folders, or by agreement with itself on the originals."""

import inspect
import math
from pathlib import Path

import numpy as np
from PIL import Image
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image

from ...common.errors import ClipcodecError
from ...common.importing import import_named
from ..cache import content_key, file_digest
from ..codecs import PILLOW_CODECS
from ..datasets import Dataset, Sample
from ..datasets.class_names import class_name
from ..statistics.set_scores import Evidence
from .box_matching import CocoMatcher, as_coco_objects
from .output_kinds import Output, cosine_of, output_of, plain
from .segmentation import iou_tally
from .task import Size, Task, all_or_nothing

PROBES, PROBE_QUALITY = 8, 10


class UsersFunction(Task[Output]):
    """Agreement of the user's function with its own outputs on the originals.

    The callable takes a Pillow image. What it returns decides how agreement is counted.

    Its weights could be anywhere, so its results are reused only if it has a `version` attribute.
    """

    def __init__(self, name: str, dataset: Dataset) -> None:
        module, self._call = import_named(name)
        self.name = name
        # Its outputs tell whether the curves of earlier runs can be compared with this one's.
        probes = []
        for sample in dataset.samples[:: math.ceil(len(dataset.samples) / PROBES)]:
            image = dataset.image(sample)
            worse = PILLOW_CODECS["jpeg"].round_trip(image, PROBE_QUALITY).image
            probes += [self._output(sample, image), self._output(sample, worse)]
        self._kind, self.takes_small = probes[0].kind, probes[0].kind != "a class map"
        if self._kind == "numbers":
            self.takes_small = self._has_one_shape(
                dataset.samples[0], dataset.image(dataset.samples[0]), probes[0]
            )
        # A function that answers with the names of the folders is a classifier, and those are its labels.
        said = {class_name(probe.value) for probe in probes if probe.kind == "text"}
        labelled = dataset.labels == "folders" and not said.isdisjoint(map(class_name, dataset.classes))
        stated = getattr(self._call, "version", None)
        facts = file_digest(Path(inspect.getfile(module))), plain(probes), str(stated)
        super().__init__(name, f"source and outputs {content_key(*facts)[:16]}", labelled)
        self.reusable = stated is not None

    def _has_one_shape(self, sample: Sample, image: Image.Image, whole: Output) -> bool:
        """Whether the numbers are an embedding, and not a map that shrinks with the image."""
        try:
            return np.shape(self._output(sample, image.reduce(2)).value) == whole.value.shape
        # A function that takes one size alone may fail in any way.
        except Exception:
            return False

    def _output(self, sample: Sample, image: Image.Image) -> Output:
        return output_of(self._call, image, f"{self.name}, on {sample.id}")

    def predict(self, sample: Sample, images: Tensor) -> list[Output]:
        return [self._output(sample, to_pil_image(image)) for image in images]

    def target(self, sample: Sample, original: Tensor) -> Output:
        if self.labelled:
            return Output("text", class_name(sample.target))
        (output,) = self.predict(sample, original)
        if output.kind == "nothing":
            raise ClipcodecError(
                f"{self.name} returns None for {sample.id}: return its answer, or '' or [] for no answer"
            )
        if output.kind != self._kind:
            raise ClipcodecError(
                f"{self.name} returns {self._kind} at first, and {output.kind} for {sample.id}"
            )
        return output

    def prediction_in(self, target: Output) -> None:
        # A second call shows a function that does not agree with itself.
        return None

    def enlarged(self, prediction: Output, shown: Size, size: Size) -> Output:
        if prediction.kind == "detections":
            return prediction._replace(value=prediction.value.resized(shown, size))
        return prediction

    def judge(self, prediction: Output, target: Output) -> dict[str, Evidence]:
        given, wanted = prediction.value, target.value
        if self.labelled:
            return {f"{self.name} top-1 (%)": all_or_nothing(class_name(str(given)) == wanted)}
        if target.kind in ("text", "a decision"):
            evidence: dict[str, Evidence] = {f"{self.name} outputs kept (%)": all_or_nothing(given == wanted)}
            if target.kind == "text":
                text = given if prediction.kind == "text" else ""
                evidence[f"{self.name} text kept (%)"] = 100 * Levenshtein.normalized_similarity(text, wanted)
            return evidence
        if prediction.kind != target.kind or (target.kind != "detections" and given.shape != wanted.shape):
            raise ClipcodecError(
                f"{self.name} returns another kind or shape for a decoded image than for its original"
            )
        if target.kind == "detections":
            matcher = CocoMatcher((0, 0), as_coco_objects(wanted.confident()))
            return {f"{self.name} box AP kept (%)": {"coco-ap": matcher.match(given, "bbox")}}
        if target.kind == "a class map":
            return {f"{self.name} mIoU kept (%)": iou_tally(given, wanted)}
        return {f"{self.name} cosine (%)": 100 * cosine_of(given, wanted)}

    def show(self, sample: Sample, prediction: Output, canvas: Image.Image) -> str:
        return str(prediction.value)[:80] if prediction.kind in ("text", "a decision") else ""
