"""The results folder: what a sweep writes and a report reads."""
