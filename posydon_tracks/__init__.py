"""Whole time series through POSYDON's MESA grids."""

import lazy_loader

__version__ = "0.1.0"

# The public names stand in __init__.pyi. Each is imported on first use, so --help is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
