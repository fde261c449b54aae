"""The bytes of a `.clc` file: its container, probability tables and entropy coder. It needs no torch."""
