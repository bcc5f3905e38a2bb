"""Tracks as rows: what holds on and between them, and how they are bent, cut and scored."""
