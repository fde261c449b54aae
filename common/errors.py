"""The one error that every layer raises for a problem the user can mend."""

from collections.abc import Sequence


class ClipcodecError(Exception):
    """A problem that the user can mend. Its message is one line, fit to show as it is."""


def first_line(error: BaseException) -> str:
    """Returns the first line of a library's error, to go into one of ours."""
    return (str(error).strip() or repr(error)).splitlines()[0]


def some_of(names: Sequence[object], most: int = 3) -> str:
    """Lists the first few names for a message, and counts the rest."""
    listed = ", ".join(map(str, names[:most]))
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed
