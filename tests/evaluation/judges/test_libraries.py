"""Each adapter against its library's own way of running a model. The weights are untrained."""

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from clipcodec.codec import ClipcodecError
from clipcodec.common.pretrained import loading
from clipcodec.evaluation.codecs import load_codec
from clipcodec.evaluation.judges.classifiers import load_classifier
from clipcodec.evaluation.judges.detectors import load_detector
from clipcodec.evaluation.judges.judge import Runtime, as_batch, load_torchvision
from clipcodec.evaluation.judges.segmenters import DINO, DinoPatches
from clipcodec.evaluation.sweep.plan import default_workers
from PIL import AvifImagePlugin

EXACT = Runtime.choose("cpu", "float32")


@pytest.mark.parametrize("family", ["MobileViT", "EfficientNet"])
def test_a_classifier_gets_its_own_processors_values(tmp_path, photo, family):
    small = {"width_coefficient": 0.25, "depth_coefficient": 0.25, "hidden_dim": 320}
    config = getattr(transformers, f"{family}Config")(**(small if family == "EfficientNet" else {}))
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(tmp_path)
    square = {"height": 64, "width": 64}
    processor = getattr(transformers, f"{family}ImageProcessor")(size=square, crop_size=square)
    processor.save_pretrained(tmp_path)
    model, image, seen = load_classifier(str(tmp_path), EXACT), photo.resize((64, 64)), []
    model.network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model.predict(as_batch([image]))
    assert torch.allclose(seen[0], processor(image, return_tensors="pt").pixel_values, atol=1e-5)


def test_a_model_without_a_head_is_refused(tmp_path, monkeypatch):
    config = transformers.ResNetConfig(depths=[1], hidden_sizes=[8])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    transformers.ConvNextImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(ClipcodecError, match="not trained for this task"):
        load_classifier(str(tmp_path), EXACT)
    headless = timm.create_model("test_resnet", num_classes=0)
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: headless)
    with pytest.raises(ClipcodecError, match="no classifier head"):
        load_classifier("test_resnet", EXACT)


@pytest.mark.parametrize("side", ["", "@400"])
def test_rt_detr(tmp_path, photo, runtime, side):
    backbone = transformers.RTDetrResNetConfig(depths=[1] * 4, hidden_sizes=[16] * 4, out_indices=[2, 3, 4])
    config = transformers.RTDetrConfig(
        backbone_config=backbone, encoder_in_channels=[16] * 3, decoder_layers=2, num_queries=10
    )
    transformers.RTDetrForObjectDetection(config).save_pretrained(tmp_path)
    transformers.RTDetrImageProcessor(size={"height": 128, "width": 128}).save_pretrained(tmp_path)
    (found,) = load_detector(f"{tmp_path}{side}", runtime).predict(as_batch([photo.resize((90, 60))]))
    assert found.boxes.shape == (10, 4) and np.isfinite(found.boxes).all()


@pytest.mark.parametrize(
    ("tag", "quick"), [("metaclip_400m", True), ("openai", True), ("laion2b_e16", False)]
)
def test_open_clip_gets_the_activation_of_its_weights(monkeypatch, tag, quick):
    def create_model(*_, force_quick_gelu, **__):
        raise ClipcodecError(str(force_quick_gelu))

    monkeypatch.setattr("open_clip.create_model", create_model)
    with pytest.raises(ClipcodecError, match=str(quick)):
        load_classifier(f"clip:ViT-B-32/{tag}", EXACT)


def test_torchvisions_weights_from_a_file_run_as_they_do_by_name(tmp_path, monkeypatch):
    name = "fasterrcnn_resnet50_fpn"
    state = torchvision.models.get_model(name, weights_backbone=None).state_dict()
    state = {key: value for key, value in state.items() if "num_batches" not in key}
    state["backbone.body.bn1.running_var"].fill_(1e-5)
    torch.save(state, tmp_path / "weights.pt")
    monkeypatch.setattr(torchvision.models.WeightsEnum, "get_state_dict", lambda *_, **__: state)
    by_name, from_file = (load_torchvision(one, EXACT)[0] for one in (name, f"{name}={tmp_path}/weights.pt"))
    x = torch.ones(1, 64, 2, 2)
    assert torch.allclose(by_name.network.backbone.body.bn1(x), from_file.network.backbone.body.bn1(x))


def test_a_dropped_download_is_one_line():
    class Dropped(Exception):
        """Like the HTTP library's, it is no OSError."""

    with pytest.raises(ClipcodecError, match="cannot load the model 'a'"), loading("a"):
        raise Dropped


def test_avif_is_pinned_and_recorded(photo, monkeypatch):
    files = set()
    for threads in (1, 8):
        monkeypatch.setattr(AvifImagePlugin, "DEFAULT_MAX_THREADS", threads)
        files |= {load_codec(name).encode(photo, 30) for name in ("avif", "avif-ssim", "avif-psnr")}
    assert len(files) == 3
    assert all(word in load_codec("avif").version for word in ("'tune': 'iq'", "'max_threads': 2"))


def test_workers_keep_to_a_containers_limit(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 96)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    assert default_workers(Runtime(torch.device("cuda"), torch.float32)) <= 1


def test_a_timm_classifier_gets_timms_own_values(photo):
    model, image = load_classifier("resnet18.a1_in1k", EXACT), photo.resize((224, 224))
    config = timm.data.resolve_model_data_config(model.network) | {"crop_pct": 1.0}
    expected = model.network(timm.data.create_transform(**config)(image)[None]).log_softmax(-1)
    assert torch.allclose(model.predict(as_batch([image])), expected, atol=1e-3)


def test_the_segmenters_backbone_gets_its_own_processors_values(photo):
    backbone, image, seen = DinoPatches(), photo.resize((56, 56)), []
    backbone.dino.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    backbone(as_batch([image]))
    processor = transformers.AutoImageProcessor.from_pretrained(DINO, do_resize=False, do_center_crop=False)
    assert torch.allclose(seen[0], processor(image, return_tensors="pt").pixel_values, atol=1e-5)
