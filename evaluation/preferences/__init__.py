"""PCMP: which of two distortions models mind less, and how well a measure predicts that."""
