"""Rare binaries by adaptive importance sampling."""

import lazy_loader

from posydon_tracks import __version__ as __version__

# The public names stand in __init__.pyi. Each is imported on first use, so --help is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
