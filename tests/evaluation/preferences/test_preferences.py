import json
from pathlib import Path

import numpy as np
import pytest
import torch
from clipcodec.evaluation.datasets import image_folder
from clipcodec.evaluation.judges.found_objects import Detections
from clipcodec.evaluation.preferences import opinion_sets, voters
from clipcodec.evaluation.preferences.agreement import Judgements
from clipcodec.evaluation.preferences.degradations import all_distortions
from clipcodec.evaluation.preferences.pair_building import build_pairs
from clipcodec.evaluation.preferences.pcmp_layout import Pair, image_path, read_pairs
from clipcodec.evaluation.preferences.pooling_fit import fit_pooling
from clipcodec.evaluation.tasks.fidelity import psnr
from clipcodec.metric.clipsim.pooling import FORMS
from PIL import Image

PAIRS = ("pairs", "photos", "--side", 48, "--models", "--classifier", "resnet18.a1_in1k")


def test_every_distortion_changes_the_picture_a_little(photo):
    distortions, photo = all_distortions([]), photo.resize((96, 80))
    assert len(distortions) == 66 - 12
    for distort in distortions.values():
        assert 12 < psnr(photo, distort(photo, np.random.default_rng(0))) < 50


def test_pairs_are_close_in_psnr_seeded_and_resumed(cli, photos, monkeypatch):
    assert cli(*PAIRS)[0] == 0 and cli(*PAIRS, "-o", "again")[0] == 0
    labels = Path("pcmp/labels.json").read_text()
    assert labels == Path("again/labels.json").read_text()
    for record in json.loads(labels)[::20]:
        reference, first, second = (
            Image.open(f"pcmp/images/{name}/{record['image']}.png")
            for name in ("ref", record["p0"], record["p1"])
        )
        assert abs(psnr(reference, first) - psnr(reference, second)) <= 0.5 and record["mean_vote"] in (
            0,
            0.5,
            1,
        )
    monkeypatch.setattr(voters, "_divergences", lambda *_: pytest.fail("voted again"))
    Path("pcmp/labels.json").unlink()
    assert cli(*PAIRS)[0] == 0 and Path("pcmp/labels.json").read_text() == labels


def test_fitting_and_benchmarking_in_the_authors_layout(cli, photo):
    records = []
    for image in range(3, 7):
        for name, bits in (("ref", 0), ("mild", 3), ("rough", 5), ("worst", 7)):
            Path(f"set/images/{name}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.array(photo)[40 * image :][:64, 200:264] >> bits << bits).save(
                f"set/images/{name}/{image}.png"
            )
        for a, b, vote in (
            ("mild", "rough", 0.8),
            ("worst", "mild", 0),
            ("rough", "worst", 0.9),
            ("rough", "mild", 0.2),
        ):
            records.append({"image": image, "p0": a, "p1": b, "mean_vote": vote})
    Path("set/labels.json").write_text(json.dumps(records))
    training, held_out = (
        {pair.reference for pair in read_pairs(Path("set"), split)} for split in ("training", "held-out")
    )
    assert len(training | held_out) == 4 and not training & held_out
    assert cli("fit-metric", "set", "--form", "fast", "-o", "mine", "--cache", "cache")[0] == 0
    output = cli("benchmark-metric", "set", "--measures", "mine", "lpips", "--json", "--cache", "cache")[1]
    assert [result["accuracy"][0] for result in json.loads(output).values()] == [100, 100]
    assert "no votes by 'x'" in cli("benchmark-metric", "set", "--voters", "x")[2]
    assert "overwritten" in cli("pairs", "set/images/ref", "-o", "set", *PAIRS[2:])[2]


@pytest.mark.parametrize(("form", "differences"), [("default", 25), ("fast", 6)])
def test_the_fit_finds_the_block_that_decides_the_votes(form, differences):
    torch.manual_seed(0)
    first, second = torch.rand(2, 500, differences)
    (logits,) = fit_pooling(FORMS[form](), first, second, (first[:, 4] < second[:, 4]).float()).parameters()
    assert logits.softmax(0)[4] > 0.9


def test_a_box_takes_only_a_free_box_of_its_class():
    before = Detections(np.array([[0, 0, 10, 10], [0, 0, 10, 10]]), np.array([0.9, 0.3]), ["cat", "cat"])
    after = Detections(np.array([[0, 0, 10, 5], [0, 0, 10, 10]]), np.array([0.8, 0.8]), ["cat", "dog"])
    assert voters.box_loss(before, after) == pytest.approx((0.9 * 0.5 + 0.3) / 1.2)
    assert voters.box_loss(before, before) == 0


def test_tied_votes_are_left_out_of_the_accuracy():
    pairs = [
        Pair("r", a, b, vote)
        for a, b, vote in [("a", "b", 1), ("b", "c", 0.5), ("c", "a", 0.6), ("c", "b", 0)]
    ]
    result = Judgements(pairs).agreement({("r", "a"): 3, ("r", "b"): 2, ("r", "c"): 1})
    assert result["accuracy"][0] == pytest.approx(200 / 3)


def test_a_table_with_the_users_columns(cli, photo):
    photo.resize((64, 64)).save("a.png")
    for quality in (5, 20, 50, 90):
        Image.open("a.png").save(f"{quality}.jpg", quality=quality)
    Path("t.csv").write_text(
        "Bad,Image,Source\n" + "".join(f"{1 / q},{q}.jpg,a.png\n" for q in (5, 20, 50, 90))
    )
    options = "--measures", "psnr", "--json", "--cache", "cache"
    output = cli(
        "benchmark-metric", "t.csv", "--columns", "source", "image", "bad", "--lower-is-better", *options
    )[1]
    assert json.loads(output)["psnr"]["SRCC"][0] == pytest.approx(1)
    assert "no column 'reference'" in cli("benchmark-metric", "t.csv", *options)[2]


def test_tid2013_whatever_the_letter_case(shared):
    found = opinion_sets.tid2013(shared / "data/tid2013")
    assert len(found) == 3000 and sum(one.reference.exists() and one.distorted.exists() for one in found) == 5


def test_live_leaves_out_copies_of_references(shared, tmp_path):
    for path in (shared / "data/live").glob("*.mat"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    (tmp_path / "jpeg").mkdir()
    found = opinion_sets.live(tmp_path)
    assert len(found) == 175 and len({one.reference for one in found}) == 29


def test_scoring_folders(cli, photos):
    Path("small").mkdir()
    for path in photos.iterdir():
        Image.open(path).save(f"small/{path.stem}.jpg", quality=10)
    rows = json.loads(cli("score", photos, "small", "--measures", "clipsim-fast", "psnr", "--json")[1])
    assert len(rows) == 5 and rows[0]["psnr"] == pytest.approx(
        psnr(Image.open(photos / "0.png"), Image.open("small/0.jpg"))
    )
    one = "score", photos / "0.png", "small/0.jpg", "--measures", "psnr", "--heat-map", "heat.png"
    assert cli(*one)[0] == 0 and Image.open("heat.png").size == (64, 48)
    assert "exists" in cli(*one)[2]
    Image.new("RGB", (9, 9)).save("small/0.jpg")
    assert "9x9" in cli("score", photos, "small", "--measures", "psnr")[2]
    Path("small/1.jpg").unlink()
    assert "1.png has no counterpart" in cli("score", photos, "small")[2]


def test_a_voter_prefers_the_image_that_changes_its_output_less(photos, tmp_path):
    def squared_errors(reference, distorted):
        return (distorted / 255 - reference / 255).square().mean((1, 2, 3)).tolist()

    build_pairs(image_folder(photos), tmp_path / "pcmp", [voters.Voter("pixels", "1", squared_errors)], [], 1)
    records = json.loads((tmp_path / "pcmp/labels.json").read_text())
    assert len(records) > 10
    for record in records:
        reference, first, second = (
            Image.open(image_path(tmp_path / "pcmp", record["image"], name))
            for name in ("ref", record["p0"], record["p1"])
        )
        assert record["mean_vote"] == 0.5 + 0.5 * np.sign(psnr(reference, first) - psnr(reference, second))
