"""Evolving chosen binaries of a finished run again, with dense histories."""
