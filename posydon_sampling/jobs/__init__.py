"""The sampler inside POSYDON's own jobs: a single one, or the tasks of an array."""
