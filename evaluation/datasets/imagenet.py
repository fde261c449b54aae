"""ImageNet: in class folders named by WordNet id or by index, or in any folder with a label list."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from scipy.io import loadmat
from timm.data.imagenet_info import ImageNetInfo
from torchvision.transforms import CenterCrop, Compose, InterpolationMode, Resize

from ...codec.images.reading import IMAGE_SUFFIXES
from ...common.errors import ClipcodecError
from ...common.text_files import read_lines
from .dataset import Dataset, image_folder

CLASSES = 1000
PROTOCOL = "short side 256 (bicubic), centre 224×224 coded"
_VIEW = Compose([Resize(256, InterpolationMode.BICUBIC), CenterCrop(224)])
_INDICES = {str(index): index for index in range(CLASSES)}
# A name, which may have spaces if it has a suffix; a WordNet id or an index; and any further columns.
_ROW = re.compile(r"(.+?\.[a-z]\w{1,3}|.+?)[\s,;]+(n\d+|\d+)([\s,;].*)?")


def has_class_folders(root: Path) -> bool:
    """Tells whether `root` has folders that are named as ImageNet's classes are."""
    return any(path.is_dir() for path in root.glob("n" + "[0-9]" * 8)) or _has_numbered_folders(root)


def _has_numbered_folders(root: Path) -> bool:
    """As ImageNet-V2 has. A few that count up from 0 or 1 are someone's own classes."""
    names = {path.name for path in root.glob("[!.]*/")}
    if not names or not names <= _INDICES.keys():
        return False
    numbers = sorted(map(int, names))
    counts_up = numbers[0] <= 1 and numbers[-1] - numbers[0] + 1 == len(numbers)
    return len(numbers) == CLASSES or not counts_up


def imagenet(root: Path, listing: Path | None = None) -> Dataset:
    """Builds a dataset whose targets are class indices, from `listing` or else from the folders' names."""
    samples, notes = image_folder(root).samples, []
    # A subset lacks some folders, so their order is not the class index.
    classes = {wnid: index for index, wnid in enumerate(ImageNetInfo().label_names())}
    if listing:
        labels = _read_listing(listing, [sample.id for sample in samples])
        classes |= _INDICES
    else:
        labels = {sample.id: sample.id.split("/")[0] for sample in samples}
        if _has_numbered_folders(root):
            classes = _INDICES
            notes.append("the folders' numbers were taken as ImageNet's classes: if not, pass --no-labels")
    labelled = []
    for sample in samples:
        if (label := labels.get(sample.id)) not in classes:
            raise ClipcodecError(
                f"{sample.path} has no ImageNet-1k class in {listing or 'the name of its folder'}"
            )
        labelled.append(sample._replace(target=classes[label]))
    return Dataset("ImageNet", labelled, "classes", PROTOCOL, _VIEW, notes=notes)


def _read_listing(listing: Path, ids: Sequence[str]) -> dict[str, str]:
    """Each image's WordNet id or class index. Lines that name no image go with the images in sorted order."""
    lines = [line.lower().replace('"', "").strip(",; \t") for line in read_lines(listing)]
    lines = [line for line in lines if line]
    if not any(map(_ROW.fullmatch, lines)):
        return _in_sorted_order(listing, lines, ids)
    images, labels = _ImagesByName(ids), {}
    for number, line in enumerate(lines):
        row = _ROW.fullmatch(line)
        if not row and number == 0:
            continue  # a heading
        if not row:
            raise ClipcodecError(f"{listing}: '{line}' is not a file's name and its class")
        found = images.find(row[1])
        if len(found) != 1:
            problem = f"could be {found[0]} or {found[1]}: give its folder too" if found else "is not there"
            raise ClipcodecError(f"{listing} lists {row[1]}, which {problem}")
        if labels.setdefault(found[0], row[2]) != row[2]:
            raise ClipcodecError(f"{listing} gives {found[0]} two labels")
    return labels


class _ImagesByName:
    """A list's paths may start higher or lower than the images' folder, and may lack or change the suffix."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._by_ending: dict[tuple[str, ...], list[str]] = {}
        for image in ids:
            for ending in _endings(image):
                self._by_ending.setdefault(ending, []).append(image)

    def find(self, name: str) -> list[str]:
        """The images whose paths share the longest ending with `name`."""
        found = next((self._by_ending[ending] for ending in _endings(name) if ending in self._by_ending), [])
        suffix = PurePosixPath(name).suffix
        return [image for image in found if image.lower().endswith(suffix)] or found


def _endings(name: str) -> list[tuple[str, ...]]:
    """The longest first. The first starts with "", and so fits only a path that is equal."""
    path = PurePosixPath(name.lower().replace("\\", "/"))
    parts = ("", *(path.with_suffix("") if path.suffix in IMAGE_SUFFIXES else path).parts)
    return [parts[start:] for start in range(len(parts))]


def _in_sorted_order(listing: Path, labels: list[str], ids: Sequence[str]) -> dict[str, str]:
    if len(labels) != len(ids):
        raise ClipcodecError(f"{listing} has {len(labels)} labels for {len(ids)} images")
    if any(label.isdecimal() for label in labels):
        # The development kit numbers the classes in an order of its own.
        if not (meta := listing.with_name("meta.mat")).exists():
            raise ClipcodecError(f"{listing} holds bare numbers, which need the development kit's {meta}")
        synsets: Any = loadmat(meta, squeeze_me=True)["synsets"]
        wnids = dict(zip(map(str, synsets["ILSVRC2012_ID"]), synsets["WNID"], strict=True))
        labels = [wnids.get(label, "") for label in labels]
    return dict(zip(ids, labels, strict=True))
