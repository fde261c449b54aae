"""The one error that every layer raises for a problem the user can mend."""


class ClipcodecError(Exception):
    """Its message is one line, fit to show as it is."""


def first_line(error: BaseException) -> str:
    """Of a library's error, to go into one of ours."""
    return (str(error).strip() or repr(error)).splitlines()[0]
