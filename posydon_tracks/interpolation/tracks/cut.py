"""Where a track stops, and how its rows fit between two rows of a history."""

from collections.abc import Sequence

import numpy as np

from posydon_tracks.common.physics.columns import TIME
from posydon_tracks.interpolation.tracks.between_rows import rows_at
from posydon_tracks.interpolation.tracks.constrain import constrain

TICK = 5e-5
"""The time in yr that keeps rows apart: half an hour, which 1e10 yr still resolves."""


def age_of_crossing(
    ages: np.ndarray, values: np.ndarray, level: float, interpolate: bool = True
) -> float | None:
    """Return the age at which `values` first reach `level`, from either side, or None.

    Without `interpolate` it is the age of the last row that has not passed the level.
    """
    distance = values - level
    crossed = np.flatnonzero(distance[:-1] * distance[1:] <= 0)
    if not len(crossed):
        return None
    row = crossed[0]
    before, after = distance[row : row + 2]
    if before == 0 or (after != 0 and not interpolate):
        return float(ages[row])
    return float(ages[row] + (ages[row + 1] - ages[row]) * before / (before - after))


def cut_at(track: np.ndarray, columns: Sequence[str], age: float) -> np.ndarray:
    """Return the rows of one track before `age`, and a last row at that age."""
    age = float(np.clip(age, track[0, TIME], track[-1, TIME]))
    last = rows_at(track, columns, np.array([age]))
    constrain(last, np.array([0, 1]), columns)
    return np.concatenate([track[track[:, TIME] < age], last])


def strictly_inside(track: np.ndarray, duration: float) -> np.ndarray:
    """Return a track's rows at ages that rise strictly from above 0 to below `duration`.

    The first and last rows move in by one `TICK`. The rows that a history has on either side
    may differ from them, and then differ for no time at all.
    """
    if duration < 3 * TICK:
        return track[:0].copy()
    ages = track[:, TIME]
    inner = np.flatnonzero((ages[1:-1] >= 2 * TICK) & (ages[1:-1] <= duration - 2 * TICK)) + 1
    rows = track[[0, *inner, -1]]
    rows[[0, -1], TIME] = TICK, duration - TICK
    return rows


def up_to(track: np.ndarray, columns: Sequence[str], age: float) -> np.ndarray:
    """Return the rows that follow a history's row at age 0, the last being the track at `age`."""
    if age < track[-1, TIME]:
        track = cut_at(track, columns, age)
    return np.concatenate([strictly_inside(track, track[-1, TIME])[:-1], track[-1:]])
