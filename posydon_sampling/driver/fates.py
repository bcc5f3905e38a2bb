"""How a replay knows that it repeated a binary."""

from collections.abc import Mapping
from typing import Any

import numpy as np

FATE_NUMBERS = ("time", "S1_mass", "S2_mass", "orbital_period", "eccentricity")
FATE_STATES = ("S1_state", "S2_state")
KICKS = ("S1_natal_kick_velocity", "S2_natal_kick_velocity")
_TOLERANCE = 1e-4  # Another kind of processor rounds differently.


def has_row(history: Mapping[str, np.ndarray], row: Mapping[str, Any], at_end: bool) -> bool:
    """Say whether a history has a row, or ends on one, with the fate that `row` holds."""
    same = np.ones(len(history["time"]), dtype=bool)
    for name in row.keys() & FATE_NUMBERS:
        same &= is_close(history[name], row[name])
    for name in row.keys() & FATE_STATES:
        same &= history[name] == row[name]
    return bool(same[-1] if at_end else same.any())


def is_close(values: Any, others: Any) -> np.ndarray:
    """Compare numbers, of which None and NaN are alike."""
    pair = np.asarray(values, dtype=float), np.asarray(others, dtype=float)
    return np.isclose(*pair, rtol=_TOLERANCE, atol=1e-8, equal_nan=True)
