"""The rates of several population files, side by side."""
