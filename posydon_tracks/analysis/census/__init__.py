"""Counting systems, stars and events in a galaxy: one pass over the histories, with errors."""
