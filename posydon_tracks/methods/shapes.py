"""What the aligned method keeps of each node: its curve's corners, its totals and its traits."""

from typing import NamedTuple

import numpy as np
from numba import njit

from posydon_tracks.grids.grid import Grid
from posydon_tracks.methods.kriging import squared_distance
from posydon_tracks.physics.columns import (
    DEPLETED,
    LG_FAINT,
    LG_OVERFLOW,
    MASS_1,
    MASS_2,
    PERIOD,
    RATE,
    positions,
)
from posydon_tracks.tracks.between_rows import mass_moved, transfer_balance, transfer_totals

MAX_CORNERS = 32
N_TOTALS = 4
LIFETIME, ONSET, OVERFLOW_TIME, TRANSFERRED_MASS = range(N_TOTALS)

# A track is a curve in these stored columns, then its age and its transfer rate. The factors
# make a step of one about equally significant in each.
_COORDINATES = {
    "S1_log_L": 2.0,
    "S1_log_R": 2.0,
    "S2_log_L": 0.5,
    "S2_log_R": 1.0,
    "S1_mass": 2.0,
    "S2_mass": 1.0,
    "orbital_period": 0.5,
    "S1_center_h1": 1.0,
    "S1_center_he4": 2.0,
}
_LOG_L, _LOG_R, _LOG_R_2, _CENTRAL_H, _CENTRAL_HE = 0, 1, 3, 7, 8
_AGE, IS_ON, _LG_RATE = range(len(_COORDINATES), len(_COORDINATES) + 3)
_N_RELATIVE = 4  # the first ones count from the track's first row
_AGE_FACTOR, _ON_FACTOR, _RATE_FACTOR = 2.0, 2.0, 0.2
_CORNER_TOLERANCE = 0.02
_N_TRAITS = 18
_ONSET_SHARE = 0.1  # of the transferred mass, at which the onset is timed
_ONSET_PADDING = 0.5  # lifetimes added to that age, whose logarithm would plunge towards birth
_TELLING_SHARE = 0.01  # of the transferred mass; an episode that moves less does not matter


class Shapes(NamedTuple):
    """Per node, except `arc`."""

    arc: np.ndarray  # (n_rows,): length along the curve
    n_corners: np.ndarray  # (n,)
    corner_rows: np.ndarray  # (n, MAX_CORNERS), counted from the node's first row
    corners: np.ndarray  # (n, n_coordinates, MAX_CORNERS)
    totals: np.ndarray  # (n, N_TOTALS): log10 of three times and a share of M1; NaN for none
    residuals: np.ndarray  # the totals without their trend in M1
    balance: np.ndarray  # (n,): see `transfer_balance`
    traits: np.ndarray  # (n, n_traits): alike for tracks of like shape; also without that trend


def describe(grid: Grid) -> Shapes:
    """Return the shapes of all nodes."""
    n = len(grid)
    shapes = Shapes(
        np.zeros(len(grid.times), dtype=np.float32),
        np.zeros(n, dtype=np.int64),
        np.zeros((n, MAX_CORNERS), dtype=np.int32),
        np.zeros((n, len(_COORDINATES) + 3, MAX_CORNERS), dtype=np.float32),
        np.full((n, N_TOTALS), np.nan),
        np.full((n, N_TOTALS), np.nan),
        np.full(n, np.nan),
        np.zeros((n, _N_TRAITS)),
    )
    columns = positions(grid.columns, list(_COORDINATES))
    factors = np.where(columns >= 0, list(_COORDINATES.values()), 0.0)
    for node in np.flatnonzero(grid.has_track):
        own = slice(grid.starts[node], grid.stops[node])
        time, rows = grid.times[own], grid.stored[own]
        curve, arc = _curve(time, rows, columns, factors)
        chosen = _corner_rows(curve, arc)
        shapes.arc[own] = arc
        shapes.n_corners[node] = len(chosen)
        shapes.corner_rows[node, : len(chosen)] = chosen
        shapes.corners[node, :, : len(chosen)] = curve[chosen].T

        masses = grid.initial[node, :2, np.newaxis] * np.exp(rows[:, [MASS_1, MASS_2]].T)
        ages, rate = time.copy(), rows[:, RATE].astype(float)
        shapes.balance[node] = transfer_balance(ages, masses[0].copy(), masses[1].copy(), rate)
        overflow_time, mass = transfer_totals(ages, rate)
        totals = shapes.totals[node]
        totals[LIFETIME] = np.log10(time[-1])
        if overflow_time > 0:
            totals[OVERFLOW_TIME:] = np.log10([overflow_time, mass / grid.initial[node, 0]])
        if overflow_time > 0 and np.isnan(rate[0]):
            totals[ONSET] = np.log10(np.diff(ages) @ before_onset(ages, rate)[1:])
        shapes.traits[node] = _traits(ages, rate, rows[-1], curve, totals)

    for name in np.unique(grid.classes[grid.has_track]):
        members = grid.classes == name
        log_mass = np.log(grid.initial[members, 0])
        shapes.traits[members] = _without_trend(log_mass, shapes.traits[members])
        shapes.residuals[members] = _without_trend(log_mass, shapes.totals[members])
    return shapes


@njit(cache=True)
def before_onset(time: np.ndarray, lg_rate: np.ndarray) -> np.ndarray:
    """Return the share of the step to each row that counts for the total `ONSET`."""
    to_go, shares = _ONSET_SHARE * transfer_totals(time, lg_rate)[1], np.zeros(len(time))
    for row in range(1, len(time) if to_go > 0 else 0):
        moved = mass_moved(time[row] - time[row - 1], lg_rate[row - 1], lg_rate[row])
        shares[row] = 1.0 if moved < to_go else to_go / moved
        to_go -= moved
        if to_go <= 0:
            break
    return shares + _ONSET_PADDING


@njit(cache=True)
def _curve(
    time: np.ndarray, rows: np.ndarray, columns: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the curve, (n_rows, n_coordinates), and the strictly increasing length along it."""
    curve, arc = np.zeros((len(rows), len(columns) + 3)), np.zeros(len(rows))
    for row in range(len(rows)):
        before = max(row - 1, 0)
        for k, column in enumerate(columns):
            value = factors[k] * (rows[row, column] - (rows[0, column] if k < _N_RELATIVE else 0))
            curve[row, k] = curve[before, k] if np.isnan(value) else value
        curve[row, _AGE] = _AGE_FACTOR * time[row] / time[-1]
        if rows[row, RATE] >= LG_FAINT:
            curve[row, IS_ON] = _ON_FACTOR
            curve[row, _LG_RATE] = _RATE_FACTOR * (rows[row, RATE] - LG_FAINT)
        arc[row] = arc[before] + np.sqrt(squared_distance(curve[row], curve[before])) + 1e-3
    return curve, arc


@njit(cache=True)
def _corner_rows(curve: np.ndarray, arc: np.ndarray) -> np.ndarray:
    """Return the rows of a polygon that follows the curve, adding the furthest row each time."""
    apart = np.zeros(len(curve))  # squared, from the polygon; -1 for a corner
    before, after, furthest = 0, len(curve) - 1, 0
    for _ in range(MAX_CORNERS - 1):
        apart[before] = apart[after] = apart[furthest] = -1.0
        for row in range(before + 1, after):
            if row != furthest:
                first, last = (before, furthest) if row < furthest else (furthest, after)
                share = (arc[row] - arc[first]) / (arc[last] - arc[first])
                apart[row] = 0.0
                for k in range(curve.shape[1]):
                    chord = curve[first, k] + share * (curve[last, k] - curve[first, k])
                    apart[row] += (curve[row, k] - chord) ** 2
        before = after = furthest = int(np.argmax(apart))
        if apart[furthest] < _CORNER_TOLERANCE**2:
            break
        while apart[before] >= 0:
            before -= 1
        while apart[after] >= 0:
            after += 1
    return np.flatnonzero(apart < 0)


def _traits(
    time: np.ndarray, rate: np.ndarray, last: np.ndarray, curve: np.ndarray, totals: np.ndarray
) -> list[float]:
    """Return numbers that tell shapes apart; a difference of one is a different shape."""
    log_l, log_r = (
        curve[:, _LOG_L] / _COORDINATES["S1_log_L"],
        curve[:, _LOG_R] / _COORDINATES["S1_log_R"],
    )
    hr_steps = np.abs(np.diff(log_l + 1j * (log_l - 2 * log_r))) + 1e-12
    hr_length = hr_steps.sum()
    overflows = rate > LG_OVERFLOW
    edges = np.flatnonzero(np.diff(overflows, prepend=False, append=False)).reshape(-1, 2)
    moved = np.array([transfer_totals(time[a:b], rate[a:b])[1] for a, b in edges])
    has_overflow = not np.isnan(totals[OVERFLOW_TIME])
    return [
        1.5 * totals[LIFETIME],
        totals[OVERFLOW_TIME] if has_overflow else 0.0,
        0.5 * totals[TRANSFERRED_MASS] if has_overflow else 0.0,
        2 * 10 ** (totals[OVERFLOW_TIME] - totals[LIFETIME]) if has_overflow else 0.0,
        1.5 * np.count_nonzero(moved > _TELLING_SHARE * moved.sum()),
        float(has_overflow and curve[edges[0, 0], _CENTRAL_H] > DEPLETED),  # case A
        float(curve[-1, _CENTRAL_H] > DEPLETED),
        curve[-1, _CENTRAL_HE],
        0.2 * np.count_nonzero(overflows[1:] != overflows[:-1]),
        2 * last[MASS_1],
        0.5 * last[MASS_2],
        0.7 * last[PERIOD],
        log_l[-1],
        0.7 * log_r[-1],
        0.5 * curve[-1, _LOG_R_2],
        0.3 * hr_length,
        1.5 * hr_steps @ (log_l[1:] + log_l[:-1]) / hr_length,
        0.75 * hr_steps @ (log_r[1:] + log_r[:-1]) / hr_length,
    ]


def _without_trend(log_mass: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Subtract from each column the cubic in log M1 of least absolute deviation."""
    basis = np.vander(log_mass - log_mass.mean(), 4)
    residuals = table.copy()
    for values in residuals.T:
        known = np.isfinite(values)
        if known.sum() >= 12:
            weights = np.ones(known.sum())
            for _ in range(5):
                fit = np.linalg.lstsq(
                    basis[known] * weights[:, None], values[known] * weights, rcond=None
                )
                rest = values[known] - basis[known] @ fit[0]
                weights = (np.abs(rest) + 1e-3) ** -0.5
            values[known] = rest
    return residuals
