"""The ways of making a track from a grid's tracks, behind the interface in `base`."""

import importlib
from typing import TYPE_CHECKING

from posydon_tracks.common.checks import require_known

if TYPE_CHECKING:
    from posydon_tracks.interpolation.methods.base import TrackMethod

DEFAULT_METHOD = "aligned"
METHODS = {
    "aligned": ("aligned", "Aligned"),
    "changepoint": ("changepoint", "Changepoint"),
    "changepoint_idw": ("changepoint", "InverseDistanceChangepoint"),
    "nearest": ("nearest", "Nearest"),
}
"""The module and class of each method; a method is imported when it is first used."""


def method_class(name: str) -> "type[TrackMethod]":
    """Return the class of the method with this name."""
    require_known(name, METHODS, "method")
    module, class_name = METHODS[name]
    return getattr(importlib.import_module(f"{__name__}.{module}"), class_name)
