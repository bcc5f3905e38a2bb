"""Weighted points of the unit cube, their outcomes, and the estimate that they give."""
