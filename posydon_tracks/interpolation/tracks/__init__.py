"""Tracks as rows: what holds on and between them, and how they are bent, cut and scored."""

DEFAULT_TOLERANCE = 0.05
"""The error in dex that thinning allows in the transfer rate; other columns get less."""
