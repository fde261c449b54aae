"""Image classifiers from timm, transformers and open_clip."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from timm.data.imagenet_info import ImageNetInfo
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms import v2

from ...common.errors import ClipcodecError
from ...common.pretrained import loading
from ...metric.through import TIMM_PREFIXES
from .judge import Model, Runtime, load_whole, short_name
from .onnx_judge import QuickerInTime

PROMPT = "a photo of a {}."


class Preparation(NamedTuple):
    """A network's input: a square of this side, whose uint8 values `to_values` turns into its own."""

    side: int
    interpolation: str
    to_values: Callable[[Tensor], Tensor]
    note: str = ""

    @classmethod
    def normalising(cls, side: int, config: dict[str, Any]) -> "Preparation":
        normalise = v2.Normalize(config["mean"], config["std"])
        return cls(side, config["interpolation"], lambda images: normalise(images / 255))


class Classifier(Model):
    """An image classifier. It sees the centre square at its own size, so that what was coded is judged."""

    def __init__(
        self,
        name: str,
        network: nn.Module,
        library: str,
        runtime: Runtime,
        preparation: Preparation,
        classes: Sequence[str],
    ) -> None:
        side, interpolation, self._to_values, note = preparation
        super().__init__(name, network, library, runtime, f"{side} pixels{note}")
        self.classes, self._logits = classes, self.network
        if library == "timm" and (runtime.device.type, runtime.dtype) == ("cpu", torch.float32):
            self._logits = QuickerInTime(self.network)
        self._crop = v2.Compose([v2.Resize(side, v2.InterpolationMode(interpolation)), v2.CenterCrop(side)])

    def predict(self, images: Tensor) -> Tensor:
        """Returns log probabilities, shaped (images, classes)."""
        pixels = self._to_values(self._crop(images.to(self.runtime.device)))
        with self.runtime.inference():
            output = self._logits(pixels.contiguous(memory_format=torch.channels_last))
        return getattr(output, "logits", output).float().log_softmax(-1).cpu()


def load_classifier(name: str, runtime: Runtime) -> Classifier:
    """Loads a timm name, a Hugging Face repository or folder, or `clip:ARCHITECTURE/WEIGHTS`."""
    with loading(name):
        if name.startswith("clip:"):
            return _zero_shot(name.removeprefix("clip:"), runtime)
        if "/" in name and not name.startswith(TIMM_PREFIXES):
            return _from_transformers(name, runtime)
        return _from_timm(name.removeprefix("timm/"), runtime)


def _from_timm(name: str, runtime: Runtime) -> Classifier:
    import timm
    from timm.data.config import resolve_model_data_config

    network: Any = timm.create_model(name, pretrained=True)
    if not network.num_classes:
        raise ClipcodecError(f"{name} has no classifier head: compare its features through --callable")
    label = ".".join(filter(None, map(network.pretrained_cfg.get, ("architecture", "tag"))))
    classes = [f"class {index}" for index in range(network.num_classes)]
    if isinstance(names := network.pretrained_cfg.get("label_names"), list):
        classes = names
    elif len(classes) == 1000:
        classes = [names.split(",")[0] for names in ImageNetInfo().label_descriptions()]
    config = resolve_model_data_config(network)
    preparation = Preparation.normalising(config["input_size"][-1], config)
    return Classifier(label, network, "timm", runtime, preparation, classes)


def _from_transformers(name: str, runtime: Runtime) -> Classifier:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    processor: Any = AutoImageProcessor.from_pretrained(name)
    network = load_whole(AutoModelForImageClassification, name)

    def to_values(images: Tensor) -> Tensor:
        # Processors differ in more than their means: MobileViT's swaps channels, EfficientNet's scales twice.
        return processor(
            list(images), do_resize=False, do_center_crop=False, return_tensors="pt"
        ).pixel_values

    side = processor(torch.zeros(3, 256, 256), return_tensors="pt").pixel_values.shape[-1]
    interpolation = {0: "nearest-exact", 2: "bilinear"}.get(processor.resample, "bicubic")
    preparation = Preparation(side, interpolation, to_values, ", its own processor")
    classes = [network.config.id2label[index].split(",")[0] for index in range(network.config.num_labels)]
    return Classifier(short_name(name), network, "transformers", runtime, preparation, classes)


class ZeroShot(nn.Module):
    """CLIP over ImageNet's class names. They are embedded at the first call, so a cached run never waits."""

    def __init__(self, clip: Any, prompts: Tensor) -> None:
        super().__init__()
        self.clip, self._prompts, self._texts = clip, prompts, None

    def forward(self, pixels: Tensor) -> Tensor:
        if self._texts is None:
            self._texts = torch.cat(
                [self.clip.encode_text(some.to(pixels.device)) for some in self._prompts.split(100)]
            )
        images = self.clip.encode_image(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            return (
                self.clip.logit_scale.exp() * F.normalize(images.float()) @ F.normalize(self._texts.float()).T
            )


def _zero_shot(name: str, runtime: Runtime) -> Classifier:
    import open_clip

    architecture, _, weights = name.partition("/")
    weights = weights or "openai"
    # Weights that were trained with QuickGELU run under plain GELU too, and give wrong values.
    quick_gelu = open_clip.get_pretrained_cfg(architecture, weights).get("quick_gelu", False)
    clip: Any = open_clip.create_model(
        architecture, weights, force_quick_gelu=quick_gelu, require_pretrained=True
    )
    classes = open_clip.IMAGENET_CLASSNAMES
    prompts: Any = open_clip.get_tokenizer(architecture)([PROMPT.format(label) for label in classes])
    preparation = Preparation.normalising(clip.visual.image_size[-1], clip.visual.preprocess_cfg)
    if quick_gelu and weights != "openai":
        preparation = preparation._replace(note=", QuickGELU")
    return Classifier(
        f"CLIP {architecture} {short_name(weights)} zero-shot",
        ZeroShot(clip, prompts),
        "open_clip_torch",
        runtime,
        preparation,
        classes,
    )
