"""A sampled run: the ini's settings, job arrays, workers and checkpoints."""
