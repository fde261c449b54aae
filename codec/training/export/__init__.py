"""The last step of training: fitting a parser and a light synthesis, and exporting the graphs."""
