"""Training a network from a recipe: its crops, objective, optimisers and run folder."""
