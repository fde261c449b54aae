"""ML-CLIPSim: CLIP's image tower, the cosines between its features, and their pooling into one score."""
