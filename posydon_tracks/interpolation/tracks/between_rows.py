"""What the rows of one track mean between them.

Every column is linear in time between two rows. A logarithmic rate or luminosity is that only
if it is on in both; otherwise it is off for the whole step.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import LG_OVERFLOW, OFF, ON_ABOVE, Kind, of_kind
from posydon_tracks.common.physics.constants import LN10


def rows_at(track: np.ndarray, columns: Sequence[str], ages: np.ndarray) -> np.ndarray:
    """Evaluate one track, (n_rows, n_columns) with time first, at `ages` in yr.

    Returns (n_ages, n_columns). Beyond the track's ends everything but the time is NaN.
    """
    ages = np.atleast_1d(np.asarray(ages, dtype=float))
    return tracks_at(track, np.array([0, len(track)]), columns, ages[np.newaxis])


def tracks_at(
    values: np.ndarray, offsets: np.ndarray, columns: Sequence[str], ages: np.ndarray
) -> np.ndarray:
    """As `rows_at` for n tracks and `ages` (n, n_ages); returns (n * n_ages, n_columns)."""
    return _evaluate(values, offsets, _switched(tuple(columns)), np.ascontiguousarray(ages))


@lru_cache
def _switched(columns: tuple[str, ...]) -> np.ndarray:
    return of_kind(columns, Kind.SWITCHED)


@njit(cache=True)
def _evaluate(
    values: np.ndarray, offsets: np.ndarray, switched: np.ndarray, ages: np.ndarray
) -> np.ndarray:
    found = np.empty((ages.size, values.shape[1]))
    for track in range(len(ages)):
        row, last = offsets[track], offsets[track + 1] - 1
        for k in range(ages.shape[1]):
            age, out = ages[track, k], found[track * ages.shape[1] + k]
            while row < last and values[row + 1, 0] <= age:
                row += 1
            while row > offsets[track] and values[row, 0] > age:
                row -= 1
            for column in range(1, len(out)):
                before = values[row, column]
                if age == values[row, 0]:
                    out[column] = before
                elif row == last or not age > values[row, 0]:
                    out[column] = np.nan
                elif switched[column] and min(before, values[row + 1, column]) < ON_ABOVE:
                    out[column] = OFF
                else:
                    share = (age - values[row, 0]) / (values[row + 1, 0] - values[row, 0])
                    out[column] = before + share * (values[row + 1, column] - before)
            out[0] = age
    return found


@register_jitable
def mean_rate(lg_start: Any, lg_end: Any) -> Any:
    """Return the mean of a rate whose logarithm runs straight; for scalars or arrays."""
    rise = LN10 * (lg_end - lg_start) + 1e-300  # so that a steady rate is no 0/0
    return np.exp(LN10 * lg_start) * (np.expm1(rise) / rise)


@njit(cache=True)
def mass_moved(duration: float, lg_start: float, lg_end: float) -> float:
    """Return the integral in Msun of a logarithmic rate over one step of `duration` yr."""
    is_on = lg_start > ON_ABOVE and lg_end > ON_ABOVE
    return duration * mean_rate(lg_start, lg_end) if is_on else 0.0


@njit(cache=True)
def time_above(duration: float, lg_start: float, lg_end: float, lg_level: float) -> float:
    """Return the part of one step, in yr, that a logarithmic rate spends above `lg_level`."""
    low, high = min(lg_start, lg_end), max(lg_start, lg_end)
    if not (lg_start > ON_ABOVE and lg_end > ON_ABOVE and high > lg_level):
        return 0.0
    return duration if low >= lg_level else duration * (high - lg_level) / (high - low)


@njit(cache=True)
def transfer_totals(time: np.ndarray, lg_rate: np.ndarray) -> tuple[float, float]:
    """Return one track's time in overflow (yr) and its transferred mass (Msun)."""
    overflow_time = mass = 0.0
    for row in range(len(time) - 1):
        step = time[row + 1] - time[row]
        overflow_time += time_above(step, lg_rate[row], lg_rate[row + 1], LG_OVERFLOW)
        mass += mass_moved(step, lg_rate[row], lg_rate[row + 1])
    return overflow_time, mass


@njit(cache=True)
def transfer_balance(
    time: np.ndarray, mass_1: np.ndarray, mass_2: np.ndarray, lg_rate: np.ndarray
) -> float:
    """Return log10 of the rate's integral over what the donor loses while it is on, or NaN."""
    moved = lost = 0.0
    for row in range(len(time) - 1):
        in_step = mass_moved(time[row + 1] - time[row], lg_rate[row], lg_rate[row + 1])
        if in_step > 0:
            moved += in_step
            lost += max(mass_1[row] - mass_1[row + 1], mass_2[row] - mass_2[row + 1])
    return np.log10(moved / lost) if lost > 0 else np.nan
