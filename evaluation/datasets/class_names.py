"""Models and datasets number classes in many ways, so they meet by name."""

import re
from collections.abc import Collection, Iterable, Mapping

from ...common.errors import ClipcodecError

BACKGROUND, ALL_OTHERS = "background", "*"
# VOC's spellings of the classes that it shares with COCO.
_SYNONYMS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
    "tv/monitor": "tv",
}


def class_name(name: str) -> str:
    """Returns a name in lower case, with spaces between its words, and in COCO's spelling."""
    name = re.sub(r"[\s_]+", " ", name).strip().lower()
    return _SYNONYMS.get(name, name)


VOC_CLASSES = tuple(
    class_name(name)
    for name in (  # noqa: SIM905
        "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
        "person pottedplant sheep sofa train tvmonitor"
    ).split()
)


def match_classes(
    labelled: Iterable[str], judge: str, known: Collection[str], renames: Mapping[str, str]
) -> dict[str, str]:
    """Returns the judge's name for each labelled class, or "" for one that is left out.

    `renames` are the user's, and may leave out with "". `*` stands for all that the judge does not know.
    """
    renames = {class_name(ours): class_name(theirs) for ours, theirs in renames.items()}
    matched = {}
    for label in labelled:
        name = class_name(label)
        if not name:
            raise ClipcodecError("a labelled object has no class name")
        matched[label] = renames.get(name, name if name in known else renames.get(ALL_OTHERS, name))
    if unknown := sorted({name for name in matched.values() if name and name not in known}):
        choices = sorted(set(known) - {"n/a"})
        raise ClipcodecError(
            f"{judge} does not know the classes {', '.join(map(repr, unknown))}, which would score 0. "
            f"Map each with --classes '{unknown[0]}=ITS NAME', leave it out with '{unknown[0]}=', or leave "
            f"out all with '{ALL_OTHERS}='. It knows: {', '.join(choices[:100])}"
        )
    if not set(matched.values()) - {"", BACKGROUND}:
        raise ClipcodecError(
            f"the labels hold no class for {judge} to find: pass --no-labels to score by agreement"
        )
    return matched
