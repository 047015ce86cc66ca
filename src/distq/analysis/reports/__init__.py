"""Comparisons of stored runs, as tables, plots and a page."""
