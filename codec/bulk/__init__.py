"""Converting many files: where outputs go, which are up to date, and what became of each input."""
