"""Importance sampling on the unit cube, with no astronomy in it."""
