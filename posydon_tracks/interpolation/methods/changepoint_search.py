"""Greedy changepoints of one quantity, and their blend over several tracks."""

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import OFF, ON_ABOVE, TIME


@njit(cache=True)
def changepoints(time: np.ndarray, value: np.ndarray, n_points: int) -> np.ndarray:
    """Return the ages and values, (2, n_points), of the points that outline a signal.

    From the two ends, the row furthest from the present outline joins it, again and again.
    A signal with too few rows is upsampled evenly between them.
    """
    n_rows = len(time)
    points = np.empty((2, n_points))
    if n_rows <= n_points:
        points[0], points[1] = time[-1], value[-1]
        for row in range(n_rows - 1):
            first = row * (n_points - 1) // (n_rows - 1)
            last = (row + 1) * (n_points - 1) // (n_rows - 1)
            for at in range(first, last):
                share = (at - first) / (last - first)
                points[0, at] = time[row] + share * (time[row + 1] - time[row])
                points[1, at] = value[row] + share * (value[row + 1] - value[row])
        return points

    residual = np.full(n_rows, -1.0)  # -1 marks a changepoint
    _fill_residuals(time, value, 0, n_rows - 1, residual)
    for _ in range(n_points - 2):
        worst = before = after = int(np.argmax(residual))
        while residual[before] >= 0:
            before -= 1
        while residual[after] >= 0:
            after += 1
        residual[worst] = -1.0
        _fill_residuals(time, value, before, worst, residual)
        _fill_residuals(time, value, worst, after, residual)
    chosen = np.flatnonzero(residual < 0)
    for at in range(n_points):
        points[0, at], points[1, at] = time[chosen[at]], value[chosen[at]]
    return points


@njit(cache=True)
def _fill_residuals(
    time: np.ndarray, value: np.ndarray, first: int, last: int, residual: np.ndarray
) -> None:
    slope = (value[last] - value[first]) / (time[last] - time[first])
    for row in range(first + 1, last):
        error = abs(value[first] + slope * (time[row] - time[first]) - value[row])
        residual[row] = 0.0 if np.isnan(error) else error


@njit(cache=True)
def _segments(value: np.ndarray, is_switched: bool) -> np.ndarray:
    """Return the row ranges, (n, 2), in which a signal is on."""
    edges = []
    was_on = False
    for row in range(len(value) + 1):
        is_on = row < len(value) and (value[row] > ON_ABOVE or not is_switched)
        if is_on != was_on:
            edges.append(row)
        was_on = is_on
    return np.array(edges, dtype=np.int64).reshape(-1, 2)


@njit(cache=True)
def _outline(
    signals: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    column: int,
    n_points: int,
    is_switched: bool,
) -> np.ndarray:
    """Blend the changepoints of one column: (n_segments, 2, n_points).

    A switched signal is blended segment by segment, over the tracks that have as many segments
    as the heaviest.
    """
    lifetime = 0.0
    for track in range(len(weights)):
        lifetime += weights[track] * signals[TIME, offsets[track + 1] - 1]
    heaviest = np.argmax(weights)
    n_segments = len(
        _segments(signals[column, offsets[heaviest] : offsets[heaviest + 1]], is_switched)
    )
    outline = np.zeros((n_segments, 2, n_points))
    used_weight = used_lifetime = 0.0
    for track in range(len(weights)):
        time = signals[TIME, offsets[track] : offsets[track + 1]]
        value = signals[column, offsets[track] : offsets[track + 1]]
        segments = _segments(value, is_switched)
        if len(segments) == n_segments:
            used_weight += weights[track]
            used_lifetime += weights[track] * time[-1]
            for k in range(n_segments):
                start, stop = segments[k]
                points = changepoints(time[start:stop], value[start:stop], n_points)
                for at in range(n_points):
                    outline[k, 0, at] += weights[track] * points[0, at]
                    outline[k, 1, at] += weights[track] * points[1, at]
    for k in range(n_segments):
        for at in range(n_points):
            outline[k, 0, at] = min(lifetime, outline[k, 0, at] * (lifetime / used_lifetime))
            outline[k, 1, at] /= used_weight
    return outline


@njit(cache=True)
def blend_changepoints(
    signals: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    n_points: np.ndarray,
    is_switched: np.ndarray,
    sets_ages: np.ndarray,
) -> np.ndarray:
    """Blend the tracks in `signals`, (n_columns, n_rows), each column on its own.

    The result, (n_ages, n_columns), has a row at each changepoint of the columns in `sets_ages`.
    """
    outlines = [
        _outline(signals, offsets, weights, column, n_points[column], is_switched[column])
        for column in range(len(signals))
    ]
    lifetime = outlines[TIME][0, 0, -1]
    found = [0.0]
    for column in sets_ages:
        for segment in outlines[column]:
            for age in segment[0]:
                found.append(age)
            if is_switched[column]:  # an off row just outside each end
                found.append(max(0.0, segment[0, 0] * (1 - 1e-12)))
                found.append(min(lifetime, segment[0, -1] * (1 + 1e-12)))
    ages = np.unique(np.array(found))

    track = np.full((len(ages), len(signals)), OFF)
    for column in range(len(signals)):
        for segment in outlines[column]:
            at = 0
            for row in range(len(ages)):
                if not is_switched[column] or segment[0, 0] <= ages[row] <= segment[0, -1]:
                    while at < segment.shape[1] - 2 and segment[0, at + 1] < ages[row]:
                        at += 1
                    step = segment[0, at + 1] - segment[0, at]
                    share = min(1.0, (ages[row] - segment[0, at]) / step) if step > 0 else 0.0
                    rise = segment[1, at + 1] - segment[1, at]
                    track[row, column] = segment[1, at] + share * rise
    for row in range(len(ages)):
        track[row, TIME] = ages[row]
    return track
