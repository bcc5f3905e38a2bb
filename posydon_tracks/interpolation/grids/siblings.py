"""Rows that a downsampled run borrows from its siblings, the runs with the same star 1.

Until it overflows, star 1 takes nearly the same path through the HR diagram in all of them, and
each has kept other rows of that path. So a long step is bent through those that lie beside it.
"""

from collections.abc import Sequence

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    LG_OVERFLOW,
    ON_ABOVE,
    OVERFLOWS,
    RATE,
    TIME,
    positions,
)
from posydon_tracks.interpolation.tracks.between_rows import rows_at
from posydon_tracks.interpolation.tracks.constrain import constrain

_SURFACE = ("S1_log_Teff", "S1_log_L", "S1_log_R")
_LG_UNDISTURBED = -6.0  # a first row of overflow with a lower rate is still on the path
# Lengths in (4 log Teff, log L): of a step worth bending, and of a bend worth a row.
_LONG, _VISIBLE = 0.15, 0.01
_WIDTH, _WIDEST = 0.4, 0.3  # a sibling's row counts within this share of a step, and this length
_N_PARTS = 4


def detached_path(runs: Sequence[np.ndarray], columns: Sequence[str]) -> np.ndarray:
    """Return age, 4 log Teff and log L of star 1 before overflow in these runs, by age: (n, 3)."""
    surface = positions(columns, _SURFACE)
    paths = [np.empty((0, 3))]
    for run in runs if surface.min() >= 0 else ():
        onset = np.argmax(np.append(run[:, RATE] > LG_OVERFLOW, True))
        rows = run[: onset + 1]
        paths.append(rows[rows[:, RATE] < _LG_UNDISTURBED][:, [TIME, *surface[:2]]] * [1, 4, 1])
    path = np.concatenate(paths)
    return path[np.argsort(path[:, 0])]


def follow_path(track: np.ndarray, columns: Sequence[str], path: np.ndarray) -> np.ndarray:
    """Return a run with rows added before its transfer starts, where `path` leaves its steps."""
    if not len(path):
        return track
    log_teff, log_l, log_r, overflow = positions(columns, [*_SURFACE, OVERFLOWS[0]])
    own = track[: np.argmax(np.append(track[:, RATE] > ON_ABOVE, True)) + 1]
    ages, bends = _bends(own[:, TIME].copy(), 4 * own[:, log_teff] + 1j * own[:, log_l], path)
    rows, after = rows_at(track, columns, ages), np.searchsorted(track[:, TIME], ages)
    swelling = (bends.imag - bends.real) / 2
    rows[:, log_l] += bends.imag
    rows[:, log_r] += swelling
    if overflow >= 0:
        rows[:, overflow] = (1 + rows[:, overflow]) * 10**swelling - 1
    constrain(rows, np.arange(len(rows) + 1), columns)
    # A star that grew larger than at both ends of its step might overflow.
    fits = rows[:, log_r] < np.maximum(track[after - 1, log_r], track[after, log_r])
    return np.insert(track, after[fits], rows[fits], axis=0)


@njit(cache=True)
def _bends(ages: np.ndarray, places: np.ndarray, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ages within long steps, and the path's median departure from the step at each."""
    found_ages, bends = [], []
    firsts = np.searchsorted(path[:, 0], ages)
    for row in range(len(ages) - 1):
        step, duration = places[row + 1] - places[row], ages[row + 1] - ages[row]
        if not abs(step) > _LONG or duration < 1:
            continue
        during = path[firsts[row] : firsts[row + 1]]
        relative = (during[:, 1] + 1j * during[:, 2] - places[row]) / step
        is_near = np.abs(relative.imag) < min(_WIDTH, _WIDEST / abs(step))
        relative = relative[is_near & (np.abs(relative.real - 0.5) < 0.45)]
        for part in range(_N_PARTS):
            beside = relative[np.floor(relative.real * _N_PARTS) == part]
            if len(beside):
                median = beside[np.argsort(beside.imag)[len(beside) // 2]]
                if abs(median.imag * step) > _VISIBLE:
                    found_ages.append(ages[row] + median.real * duration)
                    bends.append(1j * median.imag * step)
    return np.array(found_ages, dtype=np.float64), np.array(bends, dtype=np.complex128)
