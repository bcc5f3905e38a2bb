"""Tracks for the grid phases of a population that has already been evolved."""
