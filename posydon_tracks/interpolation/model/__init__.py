"""The fitted model of a grid: its input, its file and its cache."""
