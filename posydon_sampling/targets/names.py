"""The columns and states of a simulated binary."""

from posydon_tracks.histories.columns import (
    BINARY_COLUMNS,
    SIMULATED_COLUMNS,
    STAR_COLUMNS,
    TEXT_COLUMNS,
)
from posydon_tracks.physics.states import BINARY_STATES, STAR_STATES

__all__ = [
    "BINARY_COLUMNS",
    "BINARY_STATES",
    "SIMULATED_COLUMNS",
    "STAR_COLUMNS",
    "STAR_STATES",
    "TEXT_COLUMNS",
]
