"""What every other package needs, and is about neither images nor networks."""
