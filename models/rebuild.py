"""`python -m models.rebuild` runs the package of this name."""
