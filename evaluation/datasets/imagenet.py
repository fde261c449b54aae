"""ImageNet: in class folders named by WordNet id, or in one folder with a label list."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from scipy.io import loadmat
from timm.data.imagenet_info import ImageNetInfo
from torchvision.transforms import CenterCrop, Compose, InterpolationMode, Resize

from ...checkpoints.errors import ClipcodecError
from ...codec.files import read_lines
from .dataset import Dataset, Sample, image_folder

CLASSES = 1000
PROTOCOL = "short side 256 (bicubic), centre 224×224 coded"
_VIEW = Compose([Resize(256, InterpolationMode.BICUBIC), CenterCrop(224)])


def has_class_folders(root: Path) -> bool:
    return any(path.is_dir() for path in root.glob("n" + "[0-9]" * 8))


def imagenet(root: Path, listing: Path | None = None) -> Dataset:
    samples = image_folder(root).samples
    names = [_stem(sample.id) for sample in samples]
    listed = _read_listing(listing, names) if listing else {}
    if absent := sorted(listed.keys() - set(names)):
        raise ClipcodecError(f"{listing} lists {absent[0]}, which is not in {root}")
    # A subset lacks some folders, so their order is not the class index.
    classes = {wnid: index for index, wnid in enumerate(ImageNetInfo().label_names())}
    classes |= {str(index): index for index in range(CLASSES) if listing}
    labelled = []
    for sample, name in zip(samples, names, strict=True):
        label = listed.get(name) if listing else sample.id.split("/")[0]
        if label not in classes:
            raise ClipcodecError(
                f"{sample.path} has no ImageNet-1k class in {listing or 'the name of its folder'}"
            )
        labelled.append(Sample(sample.id, sample.path, classes[label]))
    return Dataset("ImageNet", labelled, "classes", PROTOCOL, _VIEW)


def _stem(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).stem.lower()


def _read_listing(listing: Path, names: list[str]) -> dict[str, str]:
    """Each image's WordNet id or class index. Lines that name no image go with the images in sorted order."""
    rows = [re.split(r"[\s,;]+", line.lower().replace('"', "")) for line in read_lines(listing)]
    if all(len(row) > 1 for row in rows):
        has_heading = rows and not re.fullmatch(r"n?\d+", rows[0][1])
        return {_stem(row[0]): row[1] for row in rows[bool(has_heading) :]}
    labels = [row[0] for row in rows]
    if len(labels) != len(names):
        raise ClipcodecError(f"{listing} has {len(labels)} labels for {len(names)} images")
    if any(label.isdecimal() for label in labels):
        # The development kit numbers the classes in an order of its own.
        if not (meta := listing.with_name("meta.mat")).exists():
            raise ClipcodecError(f"{listing} holds bare numbers, which need the development kit's {meta}")
        synsets: Any = loadmat(meta, squeeze_me=True)["synsets"]
        wnids = dict(zip(map(str, synsets["ILSVRC2012_ID"]), synsets["WNID"], strict=True))
        labels = [wnids.get(label, "") for label in labels]
    return dict(zip(names, labels, strict=True))
