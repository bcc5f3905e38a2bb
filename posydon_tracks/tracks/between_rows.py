"""What the rows of one track mean between them, and which of them can be spared.

Every column is linear in time between two rows. A logarithmic rate or luminosity is that only
if it is on in both; otherwise it is off for the whole step.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numba import njit

from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.columns import (
    DEPLETED,
    LG_OVERFLOW,
    OFF,
    ON_ABOVE,
    Kind,
    of_kind,
    positions,
)

DEFAULT_TOLERANCE = 0.05
"""The error in dex that thinning allows in luminosity, radius and transfer rate."""

_LN10 = float(np.log(10))
_LG_NEGLIGIBLE = -12.0  # thinning keeps no detail of a transfer rate below this

# Thinning allows these multiples of the tolerance; for masses and period, of their logarithm.
_ALLOWED = {
    "lg_mtransfer_rate": 1.0,
    "S1_mass": 0.2,
    "S2_mass": 0.2,
    "orbital_period": 0.4,
    **{f"S{star}_log_{name}": 1.0 for star in (1, 2) for name in "LR"},
}
_STAGES = [
    f"S{star}_{name}"
    for star in (1, 2)
    for name in ("center_h1", "center_he4", "center_c12", "surface_h1")
]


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


@njit(cache=True)
def mass_moved(duration: float, lg_start: float, lg_end: float) -> float:
    """Return the integral in Msun of a logarithmic rate over one step of `duration` yr."""
    if not (lg_start > ON_ABOVE and lg_end > ON_ABOVE):
        return 0.0
    rise = _LN10 * (lg_end - lg_start)
    mean = np.expm1(rise) / rise if abs(rise) > 1e-9 else 1.0
    return duration * np.exp(_LN10 * lg_start) * mean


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


def rows_to_keep(
    values: np.ndarray,
    columns: Sequence[str],
    tolerance: float = DEFAULT_TOLERANCE,
    offsets: np.ndarray | None = None,
    required: np.ndarray | None = None,
) -> np.ndarray:
    """Return booleans, (n_rows,), for the rows that describe tracks to within `tolerance` dex.

    The ends, the rows on both sides of each start and end of mass transfer and of each change
    of burning stage, and those marked in `required` always stay. `values` is one track unless
    `offsets` says otherwise. A tolerance of 0 keeps every row.
    """
    if not (isinstance(tolerance, int | float | np.number) and 0 <= tolerance < np.inf):
        raise InputError(f"The tolerance must be a number of dex, 0 or more, not {tolerance!r}.")
    if tolerance == 0:
        return np.ones(len(values), dtype=bool)
    keep = np.zeros(len(values), dtype=bool) if required is None else np.array(required, bool)
    steering, allowed, is_linear, marked, levels, rate = _thinning_layout(tuple(columns))
    offsets = np.array([0, len(values)]) if offsets is None else offsets
    _keep_crossings(values, marked, levels, keep)
    _keep_worst(values, offsets, steering, allowed * tolerance, is_linear, rate, keep)
    return keep


@lru_cache
def _thinning_layout(columns: tuple[str, ...]) -> tuple:
    names = [name for name in _ALLOWED if name in columns]
    crossings = [("lg_mtransfer_rate", ON_ABOVE), ("lg_mtransfer_rate", LG_OVERFLOW)]
    crossings += [(name, DEPLETED) for name in _STAGES]
    crossings = [(name, level) for name, level in crossings if name in columns]
    return (
        positions(columns, names),
        np.array([_ALLOWED[name] for name in names], dtype=float),
        of_kind(names, Kind.INITIAL).astype(bool),
        positions(columns, [name for name, _ in crossings]),
        np.array([level for _, level in crossings], dtype=float),
        positions(columns, ["lg_mtransfer_rate"])[0],
    )


@njit(cache=True)
def _keep_crossings(
    values: np.ndarray, marked: np.ndarray, levels: np.ndarray, keep: np.ndarray
) -> None:
    for row in range(len(values) - 1):
        for k in range(len(marked)):
            if (values[row, marked[k]] > levels[k]) != (values[row + 1, marked[k]] > levels[k]):
                keep[row] = keep[row + 1] = True


@njit(cache=True)
def _keep_worst(
    values: np.ndarray,
    offsets: np.ndarray,
    steering: np.ndarray,
    allowed: np.ndarray,
    is_linear: np.ndarray,
    rate: int,
    keep: np.ndarray,
) -> None:
    """Between kept rows, keep the one furthest from the chord until all are near enough."""
    for track in range(len(offsets) - 1):
        start, last = offsets[track], offsets[track + 1] - 1
        keep[start] = keep[last] = True
        while start < last:
            end = start + 1
            while not keep[end]:
                end += 1
            worst, worst_row = 1.0, -1
            span = max(values[end, 0] - values[start, 0], 1e-300)
            for row in range(start + 1, end):
                share = (values[row, 0] - values[start, 0]) / span
                for k in range(len(steering)):
                    first, true = values[start, steering[k]], values[row, steering[k]]
                    chord = first + share * (values[end, steering[k]] - first)
                    if steering[k] == rate and max(chord, true) < _LG_NEGLIGIBLE:
                        continue
                    error = abs(chord - true) / allowed[k]
                    if is_linear[k]:
                        error /= _LN10 * max(true, 1e-300)
                    if error > worst:
                        worst, worst_row = error, row
            if worst_row < 0:
                start = end
            else:
                keep[worst_row] = True
