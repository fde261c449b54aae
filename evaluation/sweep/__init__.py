"""Coding a dataset with several codecs at several qualities, and judging every decoded image."""
