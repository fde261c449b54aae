"""Times, each beside its peer's in the same run."""
