"""Sets in which each distorted image has a score of its own: TID2013, LIVE, and any CSV."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from scipy.io import loadmat

from ...common.errors import ClipcodecError
from ...common.text_files import Row, read_lines, read_table

LIVE_PARTS = {"jp2k": 227, "jpeg": 233, "wn": 174, "gblur": 174, "fastfading": 174}
LIVE_SCORES, TID_SCORES = "dmos_realigned.mat", "mos_with_names.txt"


class Opinion(NamedTuple):
    """People's score for one distorted image. Higher is better."""

    reference: Path
    distorted: Path
    score: float


def tid2013(folder: Path) -> list[Opinion]:
    """Reads TID2013's mean opinion scores."""
    # Its list and its files disagree on letter case.
    files = {(path.parent.name, path.name.lower()): path for path in folder.glob("*_images/*")}

    def find(kind: str, name: str) -> Path:
        return files.get((kind, name.lower()), folder / kind / name)

    opinions = []
    for line in read_lines(folder / TID_SCORES):
        score, name = line.split()[0], line.split()[-1]
        number = Row(str(folder / TID_SCORES), {"score": score}).number("score")
        opinions.append(
            Opinion(find("reference_images", f"{name[:3]}.bmp"), find("distorted_images", name), number)
        )
    if not opinions:
        raise ClipcodecError(f"{folder / TID_SCORES} is empty")
    return opinions


def live_parts(folder: Path) -> list[str]:
    """Lists those of LIVE's five folders that are there."""
    return [part for part in LIVE_PARTS if (folder / part).is_dir()]


def live(folder: Path) -> list[Opinion]:
    """Reads the scores of LIVE's parts that are there, without the copies of references that each holds."""
    scores = loadmat(folder / LIVE_SCORES, squeeze_me=True)
    names = loadmat(folder / "refnames_all.mat", squeeze_me=True)["refnames_all"]
    paths = [folder / part / f"img{n}.bmp" for part, count in LIVE_PARTS.items() for n in range(1, count + 1)]
    parts = live_parts(folder)
    rows = [
        row
        for row in zip(paths, names, scores["orgs"], scores["dmos_new"], strict=True)
        if row[0].parent.name in parts
    ]
    if not rows:
        raise ClipcodecError(f"{folder} has none of LIVE's folders: {', '.join(LIVE_PARTS)}")
    references = {name: path for path, name, is_copy, _ in rows if is_copy}
    return [
        Opinion(references[name], path, -float(score)) for path, name, is_copy, score in rows if not is_copy
    ]


def table(path: Path, columns: Sequence[str], lower_is_better: bool) -> list[Opinion]:
    """Reads a CSV whose `columns` name the reference, the distorted image and the score.

    Paths start beside it.
    """
    reference, distorted, score = columns = [column.strip().lower() for column in columns]
    return [
        Opinion(
            *(path.parent / row.cells[key].replace("\\", "/") for key in (reference, distorted)),
            score=row.number(score) * (-1 if lower_is_better else 1),
        )
        for row in read_table(path, columns)
    ]
