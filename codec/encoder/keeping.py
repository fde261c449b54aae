"""Finding each image's smallest file whose real decoding keeps a model's answer."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, Protocol, runtime_checkable

from PIL import Image

# Most answers survive a low quality, so the search climbs. A lucky low one is found that way, too.
LADDER = (0, 7, 15, 24, 35, 47, 60, 75, 90, 100)
# An answer that hangs on fine texture comes and goes with the quality, and giving up costs far more bytes.
SECOND_CHANCES = (11, 19, 29, 41, 53, 67, 71, 80, 85, 88, 92, 94, 96, 98, 99)
CLOSE_ENOUGH = 8  # qualities

Decode = Callable[[list[bytes]], list[Image.Image]]


@runtime_checkable
class Keeper(Protocol):
    """Judges whose answers must not change. Its `repr` changes whenever they might answer otherwise."""

    through: str | None
    """The name of a network that effort can aim at, to keep these answers in fewer bytes."""

    def answers(self, images: Sequence[Image.Image]) -> list[Any]:
        """Returns the answer for each upright RGB image."""
        ...

    def keeps(self, answer: Any, wanted: Any) -> bool:
        """Tells whether an answer is that on the original, with a margin."""
        ...


def _qualities_to_try() -> Generator[int, bool, None]:
    """Is sent whether each quality kept the answer. Once one has, all later ones are lower."""
    failed = kept = LADDER[0]
    for kept in LADDER:
        if (yield kept):
            break
        failed = kept
    else:
        for kept in SECOND_CHANCES:
            if (yield kept):
                return
        return
    while kept - failed > CLOSE_ENOUGH:
        middle = (failed + kept) // 2
        if (yield middle):
            kept = middle
        else:
            failed = middle


def smallest_keeping(
    keeper: Keeper,
    originals: Sequence[Image.Image],
    encode: Callable[[list[int], int], list[bytes]],
    decodings: Sequence[Decode],
) -> list[bytes | None]:
    """Returns a verified file for each original, or None where no quality keeps its answer.

    `encode` codes the originals of these indices at one quality. The searches keep step, to share batches.
    A file must keep the answer in each of the `decodings`.
    """
    wanted, searches = keeper.answers(originals), [_qualities_to_try() for _ in originals]
    best: list[bytes | None] = [None] * len(originals)
    trying = {index: next(search) for index, search in enumerate(searches)}
    while trying:
        files: dict[int, bytes] = {}
        for quality in sorted(set(trying.values())):
            indices = [index for index in trying if trying[index] == quality]
            files.update(zip(indices, encode(indices, quality), strict=True))
        kept = list(files)
        for decode in decodings:
            answers = keeper.answers(decode([files[index] for index in kept]))
            kept = [
                index
                for index, answer in zip(kept, answers, strict=True)
                if keeper.keeps(answer, wanted[index])
            ]
        for index, file in files.items():
            if is_kept := index in kept:
                best[index] = min(file, best[index] or file, key=len)
            try:
                trying[index] = searches[index].send(is_kept)
            except StopIteration:
                del trying[index]
    return best
