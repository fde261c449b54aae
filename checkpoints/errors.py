"""The one error that every layer raises for a problem the user can mend."""


class ClipcodecError(Exception):
    """Its message is one line, fit to show as it is."""
