"""From accretion to a luminosity function: emission, then lifetimes, then their weighted sum."""
