"""A PCMP folder: `images/ref/ID.png`, `images/DISTORTION/ID.png` and `labels.json`."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...common.errors import ClipcodecError
from ...common.text_files import read_text

LABELS, ABOUT, REFERENCE = "labels.json", "about.json", "ref"
ONE_HELD_OUT_IN = 5

Split = Literal["training", "held-out"]


class Pair(NamedTuple):
    """Two distortions of one reference. `vote` is the share of voters that prefers `first`."""

    reference: Path
    first: Path
    second: Path
    vote: float


def image_path(folder: Path, image_id: str, distortion: str) -> Path:
    """Returns where one distortion of one image lies."""
    return folder / "images" / distortion / f"{image_id}.png"


def read_pairs(folder: Path, split: Split, voters: Sequence[str] = ()) -> list[Pair]:
    """Reads the pairs of the training or the held-out images. With `voters`, only their votes count."""
    pairs = []
    try:
        for record in json.loads(read_text(folder / LABELS)):
            image_id = str(record["image"]).removesuffix(".png")
            if (zlib.crc32(image_id.encode()) % ONE_HELD_OUT_IN == 0) == (split == "held-out"):
                paths = (
                    image_path(folder, image_id, name) for name in (REFERENCE, record["p0"], record["p1"])
                )
                pairs.append(Pair(*paths, vote=_vote(record, voters)))
    except (KeyError, TypeError, ValueError) as error:
        raise ClipcodecError(f"{folder / LABELS} is not a list of pairs: {error!r}") from error
    if not pairs:
        raise ClipcodecError(f"{folder} has no {split} pairs: build it from more photos")
    return pairs


def _vote(record: dict[str, Any], voters: Sequence[str]) -> float:
    if not voters:
        return _share(record["mean_vote"])
    votes = record.get("votes", {})
    if unknown := [name for name in voters if name not in votes]:
        raise ClipcodecError(
            f"no votes by '{unknown[0]}': the labels have {', '.join(votes) or 'only their mean'}"
        )
    return sum(_share(votes[name]) for name in voters) / len(voters)


def _share(vote: Any) -> float:
    if not 0 <= float(vote) <= 1:
        raise ValueError(f"the vote {vote} is not between 0 and 1")
    return float(vote)
