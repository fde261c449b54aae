import csv

import numpy as np
import pytest
import timm
import torch
from clipcodec.codec import ClipcodecError
from clipcodec.metric import MEASURES, MLCLIPSim, load_measure
from clipcodec.metric.clipsim.pooling import load_pooling
from PIL import Image
from pytorch_msssim import ms_ssim

DISTORTIONS = {
    "x // 32 * 32": lambda x: x // 32 * 32,
    "every 4th pixel, repeated 4x4": lambda x: x[::4, ::4].repeat(4, 0).repeat(4, 1),
    "x // 2": lambda x: x // 2,
}


def batch(*images):
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 255


@pytest.fixture(scope="module")
def paper():
    return MLCLIPSim.load(view="paper", precision="float32")


@pytest.fixture(scope="module")
def default():
    return MLCLIPSim.load()


@pytest.fixture(scope="module")
def pairs(photo):
    x = np.array(photo.resize((224, 224)))
    return batch(x, x, x), batch(x, x // 8 * 8, x // 64 * 64)


def test_the_reference_values(shared, paper):
    with (shared / "spec/clip-similarities.tsv").open() as file:
        _, *rows = csv.reader(file, delimiter="\t")
    assert len(rows) == 6
    for name, distortion, *expected in rows:
        x = np.array(Image.open(shared / "data/kodak" / name))
        similarities = paper.similarities(batch(x), batch(DISTORTIONS[distortion](x)))
        assert similarities[0].tolist() == pytest.approx([float(value) for value in expected], abs=1e-4)


def test_the_authors_file_gives_the_papers_formula(paper, pairs, tmp_path):
    stored = {"module.group_weight": torch.tensor([2.0, 0, -2]), "module.global_weight": torch.tensor([1.0])}
    torch.save({"epoch": 3, "state_dict": stored}, tmp_path / "theirs.pth")
    similarities, share = paper.similarities(*pairs), torch.tensor(0.5).sigmoid()
    tokens = similarities[:, :12].view(3, 3, 4).mean(-1) @ torch.tensor([1.0, 0, -1]).softmax(0)
    scores = load_pooling(tmp_path / "theirs.pth")(paper.differences(*pairs))
    assert torch.allclose(scores, share * tokens + (1 - share) * similarities[:, 12])


@pytest.mark.parametrize("contents", [b"", b"text", {"other": torch.ones(1)}, {"code": print}])
def test_a_file_without_weights_is_refused(tmp_path, contents):
    path = tmp_path / "weights.pth"
    path.write_bytes(contents) if isinstance(contents, bytes) else torch.save(contents, path)
    with pytest.raises(ClipcodecError, match=r"weights\.pth"):
        load_pooling(path)


@pytest.mark.parametrize("size", [(200, 176), (333, 257)])
def test_ms_ssim_agrees_with_its_usual_library(photo, size):
    x = np.array(photo.resize(size))
    images = batch(x, x), batch(x // 32 * 32, x // 2)
    assert torch.allclose(load_measure("ms-ssim")(*images), ms_ssim(*images, 1, False), atol=1e-4)


def test_lpips_and_dists_agree_with_torchmetrics(pairs, monkeypatch):
    from torchmetrics.functional.image import dists, lpips

    vgg = timm.create_model("vgg16.tv_in1k", pretrained=True)
    monkeypatch.setattr(dists, "vgg16", lambda weights: vgg)
    monkeypatch.setattr(lpips, "_get_tv_model_features", lambda *_, **__: vgg.features)
    images = [x[1:, :, :90, :70] for x in pairs]
    expected = {
        "dists": dists.DISTSNetwork()(*images),
        "lpips": lpips._LPIPS(net="vgg")(*images, normalize=True),
    }
    for name, values in expected.items():
        assert torch.allclose(load_measure(name, precision="float32")(*images), values.flatten(), atol=1e-4)


@pytest.mark.parametrize("name", MEASURES)
def test_every_measure_behaves_alike(pairs, name):
    measure = load_measure(name)
    sign = 1 if measure.higher_is_better else -1
    reference, distorted = pairs[0][:1, :, :96, :96], pairs[1][:, :, :96, :96].clone().requires_grad_()
    scores = sign * measure(reference, distorted)
    assert scores.shape == (3,) and scores[0] > scores[1] > scores[2]
    assert scores[0].item() == pytest.approx({"psnr": 100}.get(name, max(sign, 0)), abs=5e-3)
    same, mild, rough = measure.distortion(reference, distorted).tolist()
    assert same == pytest.approx(0, abs=5e-3) and same < mild < rough
    scores[2].backward()
    assert sign * measure(reference, distorted[2:].detach() + 0.002 * distorted.grad[2:].sign()) > scores[2]
    assert all(weight.grad is None for weight in measure.parameters())
    assert measure(torch.rand(1, 3, 1, 2), torch.rand(1, 3, 1, 2)).isfinite()
    with pytest.raises(ClipcodecError, match="expected"):
        measure(reference * 255, reference * 255)


def test_the_default_precision_is_close_to_float32(paper, default, pairs):
    assert torch.allclose(default(*pairs), default.pooling(paper.differences(*pairs)), atol=0.003)


def test_heat_lies_where_the_damage_is(default, pairs):
    damaged = pairs[0][:1].clone()
    damaged[..., 32:64, 160:192] = 0.5
    row, column = divmod(default.heat_map(pairs[0][:1], damaged).argmax().item(), 14)
    assert row in (2, 3) and column in (10, 11)


def test_only_the_default_view_sees_every_pixel(paper, default, photo):
    reference = batch(np.array(photo.resize((1792, 1792))))
    distorted = reference.clone()
    distorted[:, :, ::8] = 1
    assert paper(reference, distorted).item() == pytest.approx(1, abs=1e-5)
    assert default(reference, distorted).item() < 0.995


def test_bad_input_is_refused(default, pairs):
    reference, distorted = pairs
    for bad in [
        (reference * 255, distorted * 255),
        (reference.byte(), distorted.byte()),
        (reference, distorted[:1]),
    ]:
        with pytest.raises(ClipcodecError, match="expected"):
            default(*bad)


@pytest.mark.parametrize("spoil", [lambda x: 255 * x, lambda x: 2 * x - 1, lambda x: x * torch.nan])
def test_the_distorted_images_range_is_checked_too(spoil):
    reference = torch.linspace(0, 1, 48).view(1, 3, 4, 4)
    assert load_measure("psnr")(reference, 1.4 * reference).isfinite()
    with pytest.raises(ClipcodecError, match="distorted"):
        load_measure("psnr")(reference, spoil(reference))
