"""From results to a page, plots and tables."""
