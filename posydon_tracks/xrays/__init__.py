"""From accretion to a luminosity function: emission -> exposure, weighted by a census."""
