"""The adapters, on real weights where those download, and otherwise on the libraries' real architectures."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from clipcodec.codec import ClipcodecError
from clipcodec.evaluation.datasets.class_names import VOC_CLASSES
from clipcodec.evaluation.judges import detectors
from clipcodec.evaluation.judges.classifiers import load_classifier
from clipcodec.evaluation.judges.detectors import load_detector
from clipcodec.evaluation.judges.judge import Runtime, as_batch
from clipcodec.evaluation.judges.segmenters import load_segmenter
from clipcodec.evaluation.judges.vlm import VisionLanguageModel
from clipcodec.evaluation.results.curves import read_curve
from PIL import Image
from pycocotools import mask as run_lengths
from skimage import data

DETR, VLM = "facebook/detr-resnet-50@320", "HuggingFaceTB/SmolVLM-256M-Instruct"
EXACT = Runtime.choose("cpu", "float32")


@pytest.fixture(scope="module")
def cat():
    return as_batch([Image.fromarray(data.chelsea())])


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "clip:ViT-B-32"])
def test_classifiers_know_a_cat(runtime, cat, name, monkeypatch):
    monkeypatch.setattr("open_clip.IMAGENET_CLASSNAMES", ["tench", "tabby cat", "espresso"])
    model = load_classifier(name, runtime)
    assert model.classes[model.predict(cat).argmax()] in ("tabby", "tabby cat", "Egyptian cat", "tiger cat")


def test_a_cat_is_found_and_masked(runtime, cat):
    found = load_detector(f"{DETR}+dinov2-voc", runtime).predict(cat)[0].confident()
    index = found.labels.index("cat")
    left, top, right, bottom = found.boxes[index]
    assert right - left > 300 and bottom - top > 250
    assert run_lengths.decode(found.masks[index]).mean() > 0.6


def test_a_fitted_segmenter_learns_its_masks(cli, runtime, cat):
    for folder in ("JPEGImages", "SegmentationClass", "ImageSets/Segmentation"):
        Path("voc", folder).mkdir(parents=True)
    classes = np.zeros(cat.shape[2:], np.uint8)
    classes[:, : classes.shape[1] // 2] = 8
    Image.fromarray(cat[0].permute(1, 2, 0).numpy()).save("voc/JPEGImages/a.jpg", quality=95)
    Image.fromarray(classes).save("voc/SegmentationClass/a.png")
    Path("voc/ImageSets/Segmentation/train.txt").write_text("a")
    assert cli("fit-segmenter", "voc", "-o", "head.safetensors")[0] == 0
    assert (load_segmenter("head.safetensors", runtime).predict(cat)[0] == classes).mean() > 0.8


def test_folding_norms_changes_no_detection(cat, monkeypatch):
    (folded,) = load_detector(DETR, EXACT).predict(cat)
    monkeypatch.setattr(detectors, "_fold_frozen_norms", lambda network: None)
    (plain,) = load_detector(DETR, EXACT).predict(cat)
    assert np.allclose(folded.boxes, plain.boxes, atol=0.1) and folded.labels == plain.labels


@pytest.mark.slow
def test_sharing_an_image_among_questions_changes_no_answer(cat):
    model, tokens = VisionLanguageModel(VLM, EXACT), torch.arange(0, 40000, 99)
    prompts = ["Is there a cat?", "What is the colour of the eyes in this picture?"]
    shared = model.next_word_logits(cat, [prompt + model._after for prompt in prompts], [tokens] * 2)
    inputs = model._processor(
        text=model._before + prompts[0] + model._after, images=[cat[0]], return_tensors="pt"
    )
    assert torch.allclose(shared[0][0], model.network(**inputs).logits[0, -1, tokens], atol=0.01)


@pytest.mark.slow
def test_both_kinds_of_question(cli):
    Path("set/SEED-Bench-image").mkdir(parents=True)
    Image.fromarray(data.chelsea()).save("set/SEED-Bench-image/17", "jpeg")
    choices = dict(
        zip(["choice_a", "choice_b", "choice_c", "choice_d"], ["Horse", "Fish", "Cat", "Owl"], strict=True)
    )
    question = {"question": "Which animal is this?", "data_id": "17", "answer": "C"} | choices
    Path("set/SEED-Bench.json").write_text(
        json.dumps({"questions": [question, question | {"data_type": "video"}]})
    )
    asked = [("cat", "yes"), ("bus", "no"), ("train", "yes")]
    lines = [
        {"image": "17", "text": f"Is there a {name} in the image?", "label": label} for name, label in asked
    ]
    Path("pope.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def evidence(folder, *options):
        cli(
            "evaluate",
            folder,
            "--vlm",
            VLM,
            "--codecs",
            "jpeg",
            "--qualities",
            50,
            "--fidelity",
            "-o",
            "out",
            *options,
        )
        return read_curve(Path("out/uncompressed.curve.json")).points[0].values

    assert evidence("set/SEED-Bench-image", "--labels", "pope.jsonl")["SmolVLM-256M-Instruct F1 (%)"] == [
        {"ratio": [2, 3]}
    ]
    Path("out").rename("earlier")
    assert evidence("set")["SmolVLM-256M-Instruct accuracy (%)"] == [{"ratio": [1, 1]}]


def saved(tmp_path, architecture, change, **options):
    torch.manual_seed(0)
    network = (
        torchvision.models.get_model(architecture, weights_backbone=None, **options)
        .eval()
        .requires_grad_(False)
    )
    change(network)
    torch.save(network.state_dict(), tmp_path / "weights.pt")
    return network, f"torchvision:{architecture}={tmp_path / 'weights.pt'}"


@pytest.mark.parametrize("architecture", ["fasterrcnn_mobilenet_v3_large_320_fpn", "maskrcnn_resnet50_fpn"])
def test_torchvision_detectors(tmp_path, runtime, cat, architecture):
    def sees_dogs(network):
        network.roi_heads.box_predictor.cls_score.weight.zero_()
        network.roi_heads.box_predictor.cls_score.bias[18] = 9

    network, name = saved(tmp_path, architecture, sees_dogs)
    detector = load_detector(name, runtime)
    for one in (network, detector._model.network):
        one.transform.min_size, one.rpn._post_nms_top_n["testing"] = (96,), 4
    (found,), (expected,) = detector.predict(cat), network([cat[0] / 255])
    assert set(found.labels) == {"dog"} and np.allclose(found.boxes, expected["boxes"], atol=0.5)
    if "masks" in expected:
        assert (run_lengths.decode(found.masks[0]) == (expected["masks"][0, 0] > 0.5).numpy()).mean() > 0.99


def test_torchvision_segmenter(tmp_path, runtime, cat):
    architecture = "deeplabv3_mobilenet_v3_large"
    _, name = saved(
        tmp_path, architecture, lambda network: network.classifier[-1].bias[8].fill_(99), aux_loss=True
    )
    segmenter = load_segmenter(name, runtime)
    (classes,) = segmenter.predict(cat)
    assert segmenter.classes == list(VOC_CLASSES) and classes.shape == cat.shape[2:] and (classes == 8).all()
    with pytest.raises(ClipcodecError, match="fcn_resnet50"):
        load_segmenter(name.replace(architecture, "fcn_resnet50"), runtime)


def test_a_transformers_segmenter(tmp_path, runtime, cat):
    import transformers

    config = transformers.SegformerConfig(id2label={0: "wall", 1: "Sofa"}, depths=[1] * 4)
    network = transformers.SegformerForSemanticSegmentation(config).requires_grad_(False)
    network.decode_head.classifier.bias[1] = 99
    network.save_pretrained(tmp_path)
    transformers.SegformerImageProcessor(size=64).save_pretrained(tmp_path)
    segmenter = load_segmenter(str(tmp_path), runtime)
    assert segmenter.classes[segmenter.predict(cat)[0][299, 450]] == "couch"


def test_yolo(tmp_path, runtime, cat, monkeypatch):
    from importlib.util import find_spec

    if not find_spec("ultralytics"):
        pytest.skip("needs the yolo extra")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    opener, threads = Image.open, torch.get_num_threads()
    detector, seen = load_detector("yolo:yolov8n-seg.yaml", runtime), []
    from ultralytics.utils.events import events

    head = detector.network.model[-1]
    detector.network.names = {index: "Sofa" if index == 57 else str(index) for index in range(80)}
    head.cv3[2][-1].bias[57] = 5
    head.cv4[2][-1].bias.fill_(1)
    head.proto.cv3.bn.bias.fill_(1)
    detector.network.model[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    red = torch.zeros_like(cat)
    red[:, 0] = 255
    (found,) = detector.predict(red)
    assert seen[-1][0, :, 200, 200].tolist() == [1, 0, 0]
    assert (
        set(found.labels) == {"couch"}
        and 400 < found.boxes[:, 2].max() <= 451
        and found.boxes[:, 3].max() <= 300
    )
    assert found.masks[0]["size"] == [300, 451] and len(found.masks) == len(found.labels)
    assert Image.open is opener and torch.get_num_threads() == threads and not events.enabled


def test_compressai(photo, monkeypatch):
    zoo = pytest.importorskip("compressai.zoo", reason="needs the zoo extra")
    from clipcodec.evaluation.codecs import load_codec

    def untrained(quality, pretrained):
        (network := zoo.bmshj2018_hyperprior(quality)).update()
        return network

    monkeypatch.setitem(zoo.image_models, "bmshj2018-hyperprior", untrained)
    codec = load_codec("compressai:bmshj2018-hyperprior")
    coded = codec.round_trip(photo.resize((70, 50)), 1)
    assert codec.qualities == tuple(range(1, 9)) and coded.counted > 0 and coded.image.size == (70, 50)
