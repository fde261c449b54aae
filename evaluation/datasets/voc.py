"""PASCAL VOC's boxes and class maps, and the sets that labelling tools write in its layout."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ...codec.images.frames import labelled_frame
from ...codec.images.reading import IMAGE_SUFFIXES, compressed_twins
from ...common.errors import ClipcodecError, some_of
from ...common.text_files import read_lines
from ...common.voc_annotations import read_annotation
from ...common.walking import files_under
from .class_maps import CVAT_FILE, IGNORED, LABELME_FILE, find_legend
from .dataset import Dataset, Sample, image_folder


def find_voc(folder: Path) -> Path | None:
    """Returns the folder that has `ImageSets`: `folder` itself, or a year's folder in or under it."""
    years = [
        path.parent for above in ("", "VOC*/", "VOCdevkit/VOC*/") for path in folder.glob(f"{above}ImageSets")
    ]
    if len(years) > 1:
        raise ClipcodecError(f"{folder} holds several years of VOC: name one, such as {years[0]}")
    return years[0] if years else None


def voc_boxes(root: Path, listing: Path | None = None) -> Dataset:
    """Builds a dataset whose targets are lists of boxes.

    2007 is scored on its test images with 11-point AP. Later years publish no test labels, so on val.
    """
    is_2007 = "2007" in root.resolve().name
    listing = listing or _find_listing(root / "ImageSets/Main", "test" if is_2007 else "val")
    samples = []
    for name, photo, labels in _listed(listing, root, "Annotations", [".xml"]):
        objects, size = read_annotation(labels)
        samples.append(Sample(name, photo, objects, labelled_frame(photo, size)))
    classes = sorted({entry.label for sample in samples for entry in sample.target})
    name = f"{root.resolve().name} {listing.stem}"
    return Dataset(name, samples, "voc-boxes", eleven_point=is_2007, classes=classes)


def loose_voc_boxes(folder: Path) -> Dataset | None:
    """Builds a dataset from XML files without a list of ids, as Roboflow and Label Studio write them."""
    files = [
        file
        for file in files_under(folder, [".xml"])
        if b"<annotation" in file.read_bytes().replace(b"\0", b"")[:1000]
    ]
    # CVAT's own format has <annotations>, for a whole set.
    if not (files := [file for file in files if file.name.lower() != "annotations.xml"]):
        return None
    by_stem: dict[str, list[Sample]] = {}
    for sample in (every := image_folder(folder).samples):
        by_stem.setdefault(sample.path.stem.casefold(), []).append(sample)
    samples = []
    for file in files:
        found = by_stem.get(file.stem.casefold(), [])
        found = [sample for sample in found if sample.path.parent == file.parent] or found
        if len(found) != 1:
            raise ClipcodecError(f"{file} needs one image of its name, and has {len(found)}")
        objects, size = read_annotation(file)
        samples.append(found[0]._replace(target=objects, frame=labelled_frame(found[0].path, size)))
    left_out = sorted({sample.id for sample in every} - {sample.id for sample in samples})
    notes = [f"images without an XML file ({some_of(left_out)}) were left out"] if left_out else []
    classes = sorted({entry.label for sample in samples for entry in sample.target})
    return Dataset(folder.resolve().name, samples, "voc-boxes", classes=classes, notes=notes)


def voc_class_maps(root: Path, listing: Path | None = None) -> Dataset:
    """Builds a dataset whose targets are the paths of class maps."""
    listing = listing or _find_listing(root / "ImageSets/Segmentation", "val")
    legend, samples, held = find_legend(root), [], set[int]()
    for name, photo, labels in _listed(listing, root, "SegmentationClass", [".png"]):
        indices = legend.read(labels)
        held.update(np.flatnonzero(np.bincount(indices[indices != IGNORED])).tolist())
        samples.append(Sample(name, photo, labels, labelled_frame(photo, indices.shape[::-1])))
    name = f"{root.resolve().name} segmentation {listing.stem}"
    classes = [legend.names[index] for index in sorted(held)]
    notes = []
    if not legend.file and not re.fullmatch(r"VOC20\d\d", root.resolve().name):
        notes.append(
            f"the class maps were read in VOC's order, and so hold {some_of(classes, 8)}: "
            f"if that is wrong, list your classes in {LABELME_FILE} or {CVAT_FILE}"
        )
    return Dataset(name, samples, "class-maps", classes=classes, legend=legend, notes=notes)


def _find_listing(folder: Path, usual: str) -> Path:
    """The usual list of ids, or else the only one. Lists like `cat_val.txt` repeat another, for one class."""
    lists = {path.stem.lower(): path for path in files_under(folder, [".txt"])}
    if usual in lists:
        return lists[usual]
    whole = [path for stem, path in lists.items() if "_" not in stem or stem.rpartition("_")[2] not in lists]
    if len(whole) != 1:
        others = f", such as {whole[0]}" if whole else ""
        raise ClipcodecError(f"{folder} has no {usual}.txt: name a list of ids with --labels{others}")
    return whole[0]


def _listed(
    listing: Path, root: Path, labels: str, suffixes: Collection[str]
) -> list[tuple[str, Path, Path]]:
    """Each id in the list, with its photo and its file of labels."""
    photos, label_files = _FilesById(root / "JPEGImages", IMAGE_SUFFIXES), _FilesById(root / labels, suffixes)
    listed = []
    for line in dict.fromkeys(read_lines(listing)):
        # A class's list has a flag after each id, and an id may have spaces.
        name = line if line in photos or line.split()[0] not in photos else line.split()[0]
        photo = photos.find(name, ".jpg")
        stem = photo.relative_to(photos.folder).with_suffix("").as_posix()
        listed.append((name, photo, label_files.find(stem, *suffixes)))
    return listed


class _FilesById:
    """An id is a file's path in the folder, with or without its suffix, in any letter case."""

    def __init__(self, folder: Path, suffixes: Collection[str]) -> None:
        self.folder = folder
        self._files: dict[str, list[Path]] = {}
        paths = files_under(folder, suffixes)
        twins = compressed_twins(map(str, paths))
        for path in (path for path in paths if str(path) not in twins):
            relative = path.relative_to(folder)
            for name in (relative, relative.with_suffix("")):
                self._files.setdefault(_key(name.as_posix()), []).append(path)

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._files

    def find(self, name: str, usual_suffix: str) -> Path:
        usual, found = self.folder / f"{name}{usual_suffix}", self._files.get(_key(name), [])
        if usual in found:
            return usual
        if not found:
            raise ClipcodecError(f"{usual} is listed, but missing")
        if len(found) > 1:
            raise ClipcodecError(f"the id '{name}' fits both {found[0]} and {found[1]}")
        return found[0]


def _key(name: str) -> str:
    return name.strip('"').replace("\\", "/").casefold()
