"""The grid steps: the only part that imports POSYDON."""
