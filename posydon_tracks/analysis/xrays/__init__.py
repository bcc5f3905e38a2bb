"""The X-ray emission of a history, and the luminosity function of a population."""
