"""Running a network: from its model file, in tiles and batches, between pixels and coded symbols."""
