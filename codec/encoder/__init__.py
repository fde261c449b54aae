"""Choices that only the encoder makes. The decoder need not know of them."""
