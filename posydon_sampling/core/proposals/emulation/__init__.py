"""Steering to an observed system, by predicting how near each binary will come to it."""
