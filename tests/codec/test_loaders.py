"""Real loaders, with several workers, give a converted set's labels unchanged, and its pictures."""

import io
import json
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
import webdataset
from clipcodec.codec import ClipcodecError, pillow_plugin  # noqa: F401
from clipcodec.codec.loading import Collate, read_bytes
from clipcodec.evaluation.tasks.fidelity import psnr
from PIL import Image
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import CocoDetection, ImageFolder, VOCDetection, VOCSegmentation
from torchvision.transforms.v2 import CenterCrop

COUNT = 4
ANNOTATION = """<annotation><size><width>96</width><height>64</height></size><object><name>person</name>
<bndbox><xmin>{}</xmin><ymin>2</ymin><xmax>60</xmax><ymax>50</ymax></bndbox></object></annotation>"""


def written(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


@pytest.fixture
def sets(cli, photo):
    """`set` holds one set in each layout, and `small` is its drop-in tree."""
    voc, ids = "set/voc/VOCdevkit/VOC2007", range(COUNT)
    for index in ids:
        crop = photo.crop((90 * index, 60, 90 * index + 96, 124))
        for folder in (f"set/classes/{'ab'[index % 2]}", "set/coco/val2017", f"{voc}/JPEGImages"):
            crop.save(written(f"{folder}/{index}.jpg"), quality=95)
        crop.quantize(4).save(written(f"{voc}/SegmentationClass/{index}.png"))
        written(f"{voc}/Annotations/{index}.xml").write_text(ANNOTATION.format(index))
    for task in ("Main", "Segmentation"):
        written(f"{voc}/ImageSets/{task}/val.txt").write_text("\n".join(map(str, ids)))
    labels = {
        "images": [{"id": index, "file_name": f"{index}.jpg"} for index in ids],
        "annotations": [{"id": index, "image_id": index, "bbox": [index, 2, 9, 9]} for index in ids],
    }
    written("set/coco/annotations/instances_val2017.json").write_text(json.dumps(labels))
    assert cli("compress", "set", "-o", "small", "--drop-in")[0] == 0


def loaded(dataset):
    return [batch[0] for batch in DataLoader(dataset, num_workers=2, collate_fn=list)]


def coco(root):
    return CocoDetection(f"{root}/val2017", f"{root}/annotations/instances_val2017.json")


def assert_alike(originals, converted):
    assert len(originals) == len(converted) > 0
    for (before, label), (after, same_label) in zip(originals, converted, strict=True):
        assert 17 < psnr(before, after) < 60
        if isinstance(label, Image.Image):
            assert (label.mode, label.tobytes()) == (same_label.mode, same_label.tobytes())
        else:
            assert label == same_label


TORCHVISION = {
    "ImageFolder": lambda root: ImageFolder(f"{root}/classes"),
    "CocoDetection": lambda root: coco(f"{root}/coco"),
    "VOCDetection": lambda root: VOCDetection(f"{root}/voc", "2007", "val"),
    "VOCSegmentation": lambda root: VOCSegmentation(f"{root}/voc", "2007", "val"),
}


@pytest.mark.parametrize("name", TORCHVISION)
def test_torchvision(sets, name):
    assert_alike(*(loaded(TORCHVISION[name](root)) for root in ("set", "small")))


@pytest.mark.slow
def test_the_reference_sets(cli, shared):
    for name in ("coco", "voc"):
        assert cli("compress", shared / "data" / name, "-o", name, "--drop-in", "--quality", 60)[0] == 0
    for build in (
        lambda root: coco(f"{root}/coco"),
        lambda root: VOCDetection(f"{root}/voc", "2007", "test"),
        TORCHVISION["VOCSegmentation"],
    ):
        both = build(shared / "data"), build(".")
        assert len(both[0]) == len(both[1])
        assert_alike(*(loaded(Subset(each, range(0, len(each), 10))) for each in both))


def test_webdataset(cli, sets):
    for index in range(COUNT):
        Path(f"set/coco/val2017/{index}.cls").write_text(str(index))
    cli("compress", "set/coco/val2017", "-o", "tars", "--pack", 2)
    shards = webdataset.WebDataset(sorted(map(str, Path("tars").glob("*.tar"))), shardshuffle=False)
    samples = sorted(loaded(shards.decode("pil").to_tuple("jpg", "cls")), key=lambda sample: sample[1])
    assert_alike([(Image.open(f"set/coco/val2017/{index}.jpg"), index) for index in range(COUNT)], samples)


@pytest.mark.parametrize("kind", ["imagefolder", "parquet"])
def test_datasets_keeps_the_bytes_through_map_and_saving(cli, sets, kind, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)

    def load(name, **source):
        return datasets.load_dataset(name, split="train", cache_dir="cache", **source)

    def stored(dataset):
        images = dataset.cast_column("image", datasets.Image(decode=False))["image"]
        return [image["bytes"] or Path(image["path"]).read_bytes() for image in images]

    original = load("imagefolder", data_dir="set/classes")
    if kind == "parquet":
        original.save_to_disk("embedded")
        datasets.load_from_disk("embedded").to_parquet("set.parquet")
        cli("compress", "set.parquet", "-o", "small.parquet")
        small = load("parquet", data_files="small.parquet")
    else:
        small = load("imagefolder", data_dir="small/classes")
    small.map(lambda row: row | {"width": row["image"].width}, num_proc=2).save_to_disk("saved")
    saved = datasets.load_from_disk("saved")
    assert stored(saved) == stored(small) and all(data.startswith(b"CLC") for data in stored(saved))
    assert_alike(*([(row["image"], row["label"]) for row in loaded(each)] for each in (original, saved)))


def test_collate_decodes_in_the_training_process(sets, photo):
    photo.resize((70, 60)).convert("L").save("small/classes/a/plain.jpg")
    dataset = ImageFolder("small/classes", loader=read_bytes)
    ((files, labels),) = DataLoader(dataset, COUNT + 1, num_workers=2, collate_fn=Collate(CenterCrop(48)))
    images = files.to("cpu")
    assert (images.shape, images.dtype) == ((COUNT + 1, 3, 48, 48), torch.uint8)
    assert labels.tolist() == dataset.targets
    for image, data in zip(images, files.files, strict=True):
        expected = CenterCrop(48)(Image.open(io.BytesIO(data)).convert("RGB"))
        assert np.abs(image.permute(1, 2, 0).numpy() - np.asarray(expected, int)).mean() < 1
    with pytest.raises(ClipcodecError, match="differ in size"):
        Collate()(files.files).to("cpu")
