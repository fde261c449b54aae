"""The vision models that judge decoded images, with one interface for each kind."""
