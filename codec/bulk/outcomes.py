"""Converting a run of images in groups, so that one that fails spares the others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...common.errors import ClipcodecError
from .conversions import Conversion, Opened

# So many are opened before any is coded, so that those of one size can be coded together.
FILES_AT_ONCE, PIXELS_AT_ONCE = 32, 4_000_000


class Member(NamedTuple):
    """An input's bytes, and the name of its output."""

    name: str
    data: bytes


class Outcome(NamedTuple):
    """An output, unless it failed. If it is its input, `copied` says why. `problem` is for the user.

    `unkept` says that no quality keeps its answer.
    """

    data: bytes | None
    exact: bool = False
    copied: str = ""
    problem: str = ""
    unkept: bool = False


def reason(error: Exception) -> str:
    """Returns the words for whatever one file made a library raise."""
    return str(error) if isinstance(error, ClipcodecError | OSError) else repr(error)


def outcomes(conversion: Conversion, members: Iterable[Member]) -> Iterator[Outcome]:
    """Yields what became of each member, in their order."""
    group: list[tuple[Member, Opened | Outcome]] = []
    pixels = 0
    for member in members:
        try:
            opened = conversion.open(member.data, member.name)
            group.append((member, Outcome(member.data, copied=opened.copied) if opened.copied else opened))
            pixels += opened.pixels
        except Exception as error:
            group.append((member, _failure(conversion, member, error)))
        if len(group) == FILES_AT_ONCE or pixels >= PIXELS_AT_ONCE:
            yield from _finished(conversion, group)
            group, pixels = [], 0
    yield from _finished(conversion, group)


def _finished(conversion: Conversion, group: Sequence[tuple[Member, Opened | Outcome]]) -> Iterator[Outcome]:
    to_code = [one for _, one in group if isinstance(one, Opened)]
    together = _until_a_failure(conversion, to_code)
    for member, one in group:
        if isinstance(one, Outcome):
            yield one
            continue
        try:
            # After a failure the rest go one by one, which names the file at fault.
            data = next(together, None) or next(conversion.outputs([one]))
        except Exception as error:
            yield _failure(conversion, member, error)
            continue
        unkept = conversion.gave_up(one, data)
        if conversion.only_if_smaller and (unkept or len(data) >= len(member.data)):
            yield Outcome(member.data, copied="that would not get smaller", unkept=unkept)
        else:
            yield Outcome(data, one.exact or unkept, unkept=unkept)


def _until_a_failure(conversion: Conversion, inputs: Sequence[Opened]) -> Iterator[bytes]:
    if len(inputs) > 1:
        with suppress(Exception):
            yield from conversion.outputs(inputs)


def _failure(conversion: Conversion, member: Member, error: Exception) -> Outcome:
    if conversion.only_if_smaller:
        return Outcome(member.data, copied="that could not be converted", problem=f"copied: {reason(error)}")
    return Outcome(None, problem=reason(error))
