"""Times and peak memory, each beside its peer's in the same run."""
