"""Image classifiers from timm, transformers and open_clip."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.data.imagenet_info import ImageNetInfo
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms import v2

from ...metric.hub import loading
from .model import Model, Runtime, short_name

PROMPT = "a photo of a {}."


class Classifier(Model):
    """Sees the centre square at its own size, with no further crop: what was coded is judged."""

    def __init__(
        self,
        name: str,
        network: nn.Module,
        library: str,
        runtime: Runtime,
        view: dict[str, Any],
        classes: Sequence[str],
    ) -> None:
        side = view["input_size"][-1]
        super().__init__(name, network, library, runtime, f"{side} pixels")
        self.classes = classes
        self._crop = v2.Compose(
            [v2.Resize(side, v2.InterpolationMode(view["interpolation"])), v2.CenterCrop(side)]
        )
        self._normalise = v2.Normalize(view["mean"], view["std"])

    def predict(self, images: Tensor) -> Tensor:
        """Log probabilities."""
        pixels = self._normalise(self._crop(images.to(self.runtime.device)) / 255)
        with self.runtime.inference():
            output = self.network(pixels.contiguous(memory_format=torch.channels_last))
        return getattr(output, "logits", output).float().log_softmax(-1).cpu()


def load_classifier(name: str, runtime: Runtime) -> Classifier:
    """A timm name, a Hugging Face repository or folder, or `clip:ARCHITECTURE/WEIGHTS`."""
    with loading(name):
        if name.startswith("clip:"):
            return _zero_shot(name.removeprefix("clip:"), runtime)
        if "/" in name and not name.startswith(("timm/", "hf-hub:", "hf_hub:", "local-dir:")):
            return _from_transformers(name, runtime)
        return _from_timm(name.removeprefix("timm/"), runtime)


def _from_timm(name: str, runtime: Runtime) -> Classifier:
    import timm
    from timm.data.config import resolve_model_data_config

    network: Any = timm.create_model(name, pretrained=True)
    label = ".".join(filter(None, map(network.pretrained_cfg.get, ("architecture", "tag"))))
    classes = [f"class {index}" for index in range(network.num_classes)]
    if len(classes) == 1000:
        classes = [names.split(",")[0] for names in ImageNetInfo().label_descriptions()]
    return Classifier(label, network, "timm", runtime, resolve_model_data_config(network), classes)


def _from_transformers(name: str, runtime: Runtime) -> Classifier:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    processor: Any = AutoImageProcessor.from_pretrained(name)
    network = AutoModelForImageClassification.from_pretrained(name, dtype=torch.float32)
    view = {
        "input_size": processor(torch.zeros(3, 256, 256), return_tensors="pt").pixel_values.shape,
        "interpolation": "bilinear" if processor.resample == 2 else "bicubic",
        "mean": processor.image_mean,
        "std": processor.image_std,
    }
    classes = [network.config.id2label[index].split(",")[0] for index in range(network.config.num_labels)]
    return Classifier(short_name(name), network, "transformers", runtime, view, classes)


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
    # OpenAI's weights run under plain GELU too, and give wrong values.
    clip: Any = open_clip.create_model(
        architecture, weights, force_quick_gelu=weights == "openai", require_pretrained=True
    )
    classes = open_clip.IMAGENET_CLASSNAMES
    prompts: Any = open_clip.get_tokenizer(architecture)([PROMPT.format(label) for label in classes])
    view = clip.visual.preprocess_cfg | {"input_size": clip.visual.image_size}
    return Classifier(
        f"CLIP {architecture} {short_name(weights)} zero-shot",
        ZeroShot(clip, prompts),
        "open_clip_torch",
        runtime,
        view,
        classes,
    )
