"""Which intervals of a history are inspirals, and the orbit within them."""

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.analysis.rows import Histories
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.physics.inspiral import merger_time, orbit_at, time_left_at
from posydon_tracks.common.physics.states import BOUND, COMPACT

ORBIT = ("orbital_period", "separation", "eccentricity")
"""The stored columns that change in an inspiral."""
NEEDED = ("S1_mass", "S2_mass", "orbital_period", "eccentricity")
"""The columns from which an inspiral follows."""

# Two rows belong to one inspiral if Peters gives the time between them, and the eccentricity, this
# well. A user's own step for compact pairs may well do something else.
_AGREEMENT = 0.02
# Of the merger time. POSYDON has two forms of Kepler's law, whose periods differ by 1.5e-4.
_ROUNDING = 1e-3


def is_compact_pair(histories: Histories, row: NDArray[np.intp]) -> Mask:
    """Say which of the intervals that end on these rows hold two compact objects in orbit."""
    pair = histories.is_one_of("S1_state", COMPACT) & histories.is_one_of("S2_state", COMPACT)
    pair &= histories.is_one_of("state", BOUND)
    return pair[row - 1] & pair[row]


def follows_peters(histories: Histories, row: NDArray[np.intp], duration: Floats) -> Mask:
    """Say which of these intervals last as long as gravitational radiation needs for them."""
    if not len(row) or not all(name in histories for name in NEEDED):
        return np.zeros(len(row), dtype=bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        whole = merger_time(*(histories[name][row - 1] for name in NEEDED))
        time_left, eccentricity = _time_left(histories, row), histories["eccentricity"]
        miss = np.abs(orbit_at(eccentricity[row - 1], time_left)[1] - eccentricity[row])
    on_time = (
        np.abs(whole * (1 - time_left) - duration) <= _AGREEMENT * duration + _ROUNDING * whole
    )
    # POSYDON calls every orbit circular at contact.
    return on_time & ((miss <= _AGREEMENT) | histories.is_one_of("state", ["contact"])[row])


def orbit_within(
    histories: Histories, name: str, row: NDArray[np.intp], fraction: Floats
) -> Floats:
    """Return a column of `ORBIT` at a `fraction` of the time of inspirals that end on `row`."""
    time_left = (1 - fraction) + fraction * _time_left(histories, row)
    period_ratio, eccentricity = orbit_at(histories["eccentricity"][row - 1], time_left)
    start, end = histories[name][row - 1], histories[name][row]
    power = 1 if name == "orbital_period" else 2 / 3
    inside = eccentricity if name == "eccentricity" else start * period_ratio**power
    # Rounding must not carry a value past either row.
    inside = inside.clip(np.minimum(start, end), np.maximum(start, end))
    return np.where(fraction <= 0, start, np.where(fraction >= 1, end, inside))


def fraction_at(histories: Histories, row: NDArray[np.intp], period_ratio: Floats) -> Floats:
    """Return the fraction of each inspiral's time at which a share of its first period is left."""
    time_left = time_left_at(histories["eccentricity"][row - 1], period_ratio)
    return (1 - time_left) / (1 - _time_left(histories, row))


def _time_left(histories: Histories, row: NDArray[np.intp]) -> Floats:
    period = histories["orbital_period"]
    return time_left_at(histories["eccentricity"][row - 1], period[row] / period[row - 1])
