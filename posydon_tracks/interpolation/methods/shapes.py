"""What the aligned method keeps of each node: its curve's corners, its totals and its features."""

from typing import NamedTuple

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    DEPLETED,
    LG_FAINT,
    LG_OVERFLOW,
    MASS_1,
    MASS_2,
    PERIOD,
    RATE,
    positions,
)
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.kriging import squared_distance
from posydon_tracks.interpolation.tracks.between_rows import (
    mass_moved,
    transfer_balance,
    transfer_totals,
)

N_TOTALS = 4
LIFETIME, ONSET, OVERFLOW_TIME, TRANSFERRED_MASS = range(N_TOTALS)

_SCALES = np.array(list(tuning.CURVE_SCALES.values()))
_AGE, IS_ON, _LG_RATE = range(len(tuning.CURVE_SCALES), len(tuning.CURVE_SCALES) + 3)
_N_RELATIVE = 4  # the first ones count from the track's first row


class TrackShapes(NamedTuple):
    """Per node, except `arc`."""

    arc: np.ndarray  # (n_rows,): length along the curve
    n_corners: np.ndarray  # (n,)
    corner_rows: np.ndarray  # (n, tuning.MOST_CORNERS), counted from the node's first row
    corners: np.ndarray  # (n, n_coordinates, tuning.MOST_CORNERS)
    totals: np.ndarray  # (n, N_TOTALS): log10 of three times and a share of M1; NaN for none
    balance: np.ndarray  # (n,): see `transfer_balance`
    features: np.ndarray  # (n, n_features): alike for tracks of like shape


def describe(grid: Grid) -> TrackShapes:
    """Return the shapes of all nodes."""
    n = len(grid)
    shapes = TrackShapes(
        np.zeros(len(grid.times), dtype=np.float32),
        np.zeros(n, dtype=np.int64),
        np.zeros((n, tuning.MOST_CORNERS), dtype=np.int32),
        np.zeros((n, len(tuning.CURVE_SCALES) + 3, tuning.MOST_CORNERS), dtype=np.float32),
        np.full((n, N_TOTALS), np.nan),
        np.full(n, np.nan),
        np.zeros((n, len(tuning.FEATURE_SCALES))),
    )
    columns = positions(grid.columns, list(tuning.CURVE_SCALES))
    factors = np.where(columns >= 0, _SCALES, 0.0)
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
        shapes.features[node] = _features(ages, rate, rows[-1], curve, totals)

    np.nan_to_num(shapes.features, copy=False)
    return shapes


@njit(cache=True)
def before_onset(time: np.ndarray, lg_rate: np.ndarray) -> np.ndarray:
    """Return the share of the step to each row that counts for the total `ONSET`."""
    to_go, shares = tuning.ONSET_SHARE * transfer_totals(time, lg_rate)[1], np.zeros(len(time))
    for row in range(1, len(time) if to_go > 0 else 0):
        moved = mass_moved(time[row] - time[row - 1], lg_rate[row - 1], lg_rate[row])
        shares[row] = 1.0 if moved < to_go else to_go / moved
        to_go -= moved
        if to_go <= 0:
            break
    return shares + tuning.ONSET_PADDING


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
        curve[row, _AGE] = tuning.AGE_SCALE * time[row] / time[-1]
        if rows[row, RATE] >= LG_FAINT:
            curve[row, IS_ON] = tuning.SWITCH_SCALE
            curve[row, _LG_RATE] = tuning.RATE_SCALE * (rows[row, RATE] - LG_FAINT)
        arc[row] = arc[before] + np.sqrt(squared_distance(curve[row], curve[before])) + 1e-3
    return curve, arc


@njit(cache=True)
def _corner_rows(curve: np.ndarray, arc: np.ndarray) -> np.ndarray:
    """Return the rows of a polygon that follows the curve, adding the furthest row each time."""
    apart = np.zeros(len(curve))  # squared, from the polygon; -1 for a corner
    before, after, furthest = 0, len(curve) - 1, 0
    for _ in range(tuning.MOST_CORNERS - 1):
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
        if apart[furthest] < tuning.CORNER_TOLERANCE**2:
            break
        while apart[before] >= 0:
            before -= 1
        while apart[after] >= 0:
            after += 1
    return np.flatnonzero(apart < 0)


def _features(
    time: np.ndarray, rate: np.ndarray, last: np.ndarray, curve: np.ndarray, totals: np.ndarray
) -> list[float]:
    """Return the scaled numbers that tell shapes apart."""
    own = dict(zip(tuning.CURVE_SCALES, curve[:, :_AGE].T / _SCALES[:, np.newaxis], strict=True))
    log_l, log_r, is_young = own["S1_log_L"], own["S1_log_R"], own["S1_center_h1"] > DEPLETED
    hr_steps = np.abs(np.diff(log_l + 1j * (log_l - 2 * log_r))) + 1e-12
    overflows = rate > LG_OVERFLOW
    edges = np.flatnonzero(np.diff(overflows, prepend=False, append=False)).reshape(-1, 2)
    moved = np.array([transfer_totals(time[a:b], rate[a:b])[1] for a, b in edges])
    features = {
        "log time in overflow": totals[OVERFLOW_TIME],
        "share of life in overflow": 10 ** (totals[OVERFLOW_TIME] - totals[LIFETIME]),
        "episodes that matter": np.count_nonzero(moved > tuning.MINOR_EPISODE * moved.sum()),
        "starts and ends of overflow": np.count_nonzero(overflows[1:] != overflows[:-1]),
        "case A": totals[OVERFLOW_TIME] > -np.inf and is_young[overflows.argmax()],
        "ends on the main sequence": is_young[-1],
        "final central helium": own["S1_center_he4"][-1],
        "ln final mass": last[MASS_1],
        "ln final period": last[PERIOD],
        "final log L": log_l[-1],
        "final log R": log_r[-1],
        "length of the HR track": hr_steps.sum(),
        "mean log L along it": hr_steps @ (log_l[1:] + log_l[:-1]) / (2 * hr_steps.sum()),
        "mean log R along it": hr_steps @ (log_r[1:] + log_r[:-1]) / (2 * hr_steps.sum()),
    }
    return [scale * features[name] for name, scale in tuning.FEATURE_SCALES.items()]
