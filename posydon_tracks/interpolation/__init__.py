"""From a grid file to the track and the end state of any binary in it."""
