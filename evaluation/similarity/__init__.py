"""Measures such as ML-CLIPSim, run on image files."""
