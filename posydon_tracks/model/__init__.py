"""The fitted model of a grid: its input, its file and cache, and its validation."""
