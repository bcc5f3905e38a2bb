"""Where a track stops, and how its rows fit between two rows of a history."""

from collections.abc import Sequence

import numpy as np

from posydon_tracks.common.physics.columns import TIME
from posydon_tracks.interpolation.tracks.between_rows import rows_at, tracks_at
from posydon_tracks.interpolation.tracks.constrain import constrain

TICK = 5e-5
"""The time in yr that keeps rows apart: half an hour, which 1e10 yr still resolves."""
SHORTEST = 3 * TICK
"""The least duration in yr that has room for a first and a last row."""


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


def end_early(
    values: np.ndarray, offsets: np.ndarray, columns: Sequence[str], ages: np.ndarray
) -> None:
    """Give each track's last row the values at its age among `ages`, if that is earlier.

    `rows_inside` then drops the rows that have been overtaken.
    """
    last = offsets[1:] - 1
    early = ages < values[last, TIME]
    rows = tracks_at(values, offsets, columns, ages[:, np.newaxis])[early]
    constrain(rows, np.arange(len(rows) + 1), columns)
    values[last[early]] = rows


def rows_inside(
    values: np.ndarray, offsets: np.ndarray, durations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and offsets of tracks whose ages lie strictly between 0 and `durations`.

    The first and last rows move in by one `TICK`. The rows that a history has on either side
    may differ from them, and then differ for no time at all. Durations are `SHORTEST` or more.
    """
    ages, lengths = values[:, TIME], offsets[1:] - offsets[:-1]
    keep = (ages >= 2 * TICK) & (ages <= (durations - 2 * TICK).repeat(lengths))
    keep[offsets[:-1]] = keep[offsets[1:] - 1] = True
    kept = keep.nonzero()[0]
    rows, offsets = values[kept], kept.searchsorted(offsets)
    rows[offsets[:-1], TIME], rows[offsets[1:] - 1, TIME] = TICK, durations - TICK
    return rows, offsets


def strictly_inside(track: np.ndarray, duration: float) -> np.ndarray:
    """Return the `rows_inside` of one track; there are none if the `duration` is too short."""
    if duration < SHORTEST:
        return track[:0].copy()
    return rows_inside(track, np.array([0, len(track)]), np.array([duration]))[0]


def up_to(track: np.ndarray, columns: Sequence[str], age: float) -> np.ndarray:
    """Return the rows that follow a history's row at age 0, the last being the track at `age`."""
    if age < track[-1, TIME]:
        track = cut_at(track, columns, age)
    return np.concatenate([strictly_inside(track, track[-1, TIME])[:-1], track[-1:]])
