"""Telling a dataset's photos from its labels, which must not change."""

import re
from pathlib import PurePath

import numpy as np

from ..encoder.pictures import can_stand_in
from ..images import jpeg
from ..images.raster import Raster

# What soft masks and 8-bit maps are called. They have too many values to pass for data.
_LABEL_WORDS = """
alpha annotation depth disp disparity flow groundtruth gt instance label mask matte normalmap normals panoptic
seg segmentation semantic trimap truth
"""
LABEL_WORDS = frozenset(word + plural for word in _LABEL_WORDS.split() for plural in ("", "s"))
# Shares of pixels that equal their neighbours: above them an image is a mask, and a JPEG may be one.
FLAT, RATHER_FLAT = 0.9, 0.5


def why_not_a_photo(raster: Raster, file: bytes, name: str) -> str:
    """Returns why an image of a dataset must stay as it is, in words for a summary, or nothing."""
    if not can_stand_in(raster) or raster.rounded:
        return "masks or other data"
    some_rows = np.atleast_3d(np.asarray(raster.image))[::8]
    flatness = (some_rows[:, 1:] == some_rows[:, :-1]).all(-1).mean() if raster.image.width > 1 else 1
    if flatness > FLAT:
        return "masks or other data"
    path = PurePath(name)
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", f"{path.parent.name} {path.name}")
    may_be_a_label = flatness > RATHER_FLAT or not file.startswith(jpeg.SIGNATURE)
    return "named like labels" if may_be_a_label and LABEL_WORDS.intersection(map(str.lower, words)) else ""
