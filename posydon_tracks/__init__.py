"""Whole time series through POSYDON's MESA grids."""

import sys

import lazy_loader

from posydon_tracks.base.import_hook import CompiledFirst

__version__ = "0.1.0"

sys.meta_path.insert(0, CompiledFirst)

# The public names stand in __init__.pyi. Each is imported on first use, so --help is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
