"""Which rows of a track can be spared, since those around them reproduce them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from posydon_tracks.common.checks import require_number
from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    DEPLETED,
    LG_OVERFLOW,
    ON_ABOVE,
    Kind,
    of_kind,
    positions,
)
from posydon_tracks.common.physics.constants import LN10
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE
from posydon_tracks.interpolation.tracks.between_rows import mass_moved

_LG_NEGLIGIBLE = -12.0  # thinning keeps no detail of a transfer rate below this
# Thinning allows these multiples of the tolerance; for masses and period, of their logarithm.
_ALLOWED = {
    "lg_mtransfer_rate": 1.0,
    "S1_mass": 0.2,
    "S2_mass": 0.2,
    "orbital_period": 0.4,
    **{f"S{star}_log_{name}": 0.4 for star in (1, 2) for name in "LR"},
}
_ALLOWED_MASS = 0.04  # and this one, as a share of all that is transferred, in any one step
_STAGES = [
    f"S{star}_{name}"
    for star in (1, 2)
    for name in ("center_h1", "center_he4", "center_c12", "surface_h1")
]


def rows_to_keep(
    values: np.ndarray,
    columns: Sequence[str],
    tolerance: float = DEFAULT_TOLERANCE,
    offsets: np.ndarray | None = None,
    required: np.ndarray | None = None,
    also: tuple[tuple[str, float], ...] = (),
) -> np.ndarray:
    """Return booleans, (n_rows,), for the rows that describe tracks to within `tolerance` dex.

    The ends, the rows on both sides of each start and end of mass transfer and of each change
    of burning stage, and those marked in `required` always stay. `values` is one track unless
    `offsets` says otherwise. A tolerance of 0 keeps every row. `also` pairs more columns with the
    multiple of the tolerance that each is allowed.
    """
    if require_number(tolerance, "The tolerance, in dex,", at_least=0) == 0:
        return np.ones(len(values), dtype=bool)
    keep = np.zeros(len(values), dtype=bool) if required is None else np.array(required, bool)
    steering, allowed, is_linear, marked, levels, rate = _layout(tuple(columns), also)
    offsets = np.array([0, len(values)]) if offsets is None else offsets
    _keep_crossings(values, marked, levels, keep)
    allowed, allowed_mass = allowed * tolerance, _ALLOWED_MASS * tolerance
    _keep_worst(values, offsets, steering, allowed, is_linear, rate, allowed_mass, keep)
    return keep


@lru_cache
def _layout(columns: tuple[str, ...], also: tuple[tuple[str, float], ...]) -> tuple:
    allowed = _ALLOWED | dict(also)
    names = [name for name in allowed if name in columns]
    crossings = [("lg_mtransfer_rate", ON_ABOVE), ("lg_mtransfer_rate", LG_OVERFLOW)]
    crossings += [(name, DEPLETED) for name in _STAGES]
    crossings = [(name, level) for name, level in crossings if name in columns]
    return (
        positions(columns, names),
        np.array([allowed[name] for name in names], dtype=float),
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
    allowed_mass: float,
    keep: np.ndarray,
) -> None:
    """Between kept rows, keep the one furthest from the chord until all are near enough."""
    for track in range(len(offsets) - 1):
        start, last = offsets[track], offsets[track + 1] - 1
        keep[start] = keep[last] = True
        total = 0.0
        for row in range(start, last if rate >= 0 else start):
            total += _moved(values, row, row + 1, rate)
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
                        error /= LN10 * max(true, 1e-300)
                    if error > worst:
                        worst, worst_row = error, row
            if worst_row < 0 and end > start + 1 and total > 0:
                worst_row = _row_for_mass(values, start, end, rate, allowed_mass * total)
            if worst_row < 0:
                start = end
            else:
                keep[worst_row] = True


@njit(cache=True)
def _row_for_mass(values: np.ndarray, start: int, end: int, rate: int, allowed: float) -> int:
    """Return the row that best restores the mass moved between two, or -1 if none is needed."""
    true = 0.0
    for row in range(start, end):
        true += _moved(values, row, row + 1, rate)
    if abs(_moved(values, start, end, rate) - true) <= allowed:
        return -1
    misses = [
        abs(_moved(values, start, row, rate) + _moved(values, row, end, rate) - true)
        for row in range(start + 1, end)
    ]
    return start + 1 + int(np.argmin(np.array(misses)))


@njit(cache=True)
def _moved(values: np.ndarray, start: int, end: int, rate: int) -> float:
    return mass_moved(values[end, 0] - values[start, 0], values[start, rate], values[end, rate])
