"""Tasks predict on each image, and leave the evidence for a whole set's score."""
