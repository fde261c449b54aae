import csv

import numpy as np
import pytest
import torch
from clipcodec.codec import ClipcodecError
from clipcodec.metric import MLCLIPSim, ResNetSimilarity
from PIL import Image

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


def test_equal_weights(paper, pairs):
    similarities = paper.similarities(*pairs)
    assert torch.allclose(paper(*pairs), (similarities[:, :12].mean(1) + similarities[:, 12]) / 2)


@pytest.mark.parametrize("name", ["default", "resnet"])
def test_scores_fall_with_damage_and_gradients_raise_them(request, pairs, name):
    metric = ResNetSimilarity() if name == "resnet" else request.getfixturevalue(name)
    reference, distorted = pairs[0], pairs[1].clone().requires_grad_()
    scores = metric(reference, distorted)
    assert scores.shape == (3,) and scores[0].item() == pytest.approx(1, abs=1e-4)
    assert scores[0] > scores[1] > scores[2]
    scores[2].backward()
    assert metric(reference, distorted.detach() + 0.002 * distorted.grad.sign())[2] > scores[2]
    assert all(weight.grad is None for weight in metric.parameters())


def test_the_default_precision_is_close_to_float32(paper, default, pairs):
    assert torch.allclose(default(*pairs), paper(*pairs), atol=0.003)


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
