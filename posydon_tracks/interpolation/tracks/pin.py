"""Bend a track so that it ends in a given state, as far as physics allows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    FED_BY_TRANSFER,
    LG_OVERFLOW,
    MASS_1,
    MASS_2,
    ON_ABOVE,
    OVERFLOWS,
    PERIOD,
    RATE,
    TIME,
    Kind,
    of_kind,
)
from posydon_tracks.interpolation.tracks.constrain import constrain
from posydon_tracks.interpolation.tracks.lobes import keep_contact

_ROUNDING = 1e-9
# A correction grows as this power of the age and of the way that its column has come. The start
# of a track is known well and the given end is not, so most of the correction comes late.
_LATENESS = 6
# Overflow is stretched by this power of the factor that stretches the rest of a track.
_GIVE_OF_OVERFLOW = 0.1
_NEWTON_STEPS = 20  # The stretch is the root of a convex and almost straight function.


class _Layout(NamedTuple):
    linear: np.ndarray
    logarithmic: np.ndarray
    fed_by_transfer: np.ndarray


@lru_cache
def _layout(columns: tuple[str, ...]) -> _Layout:
    logarithmic = of_kind(columns, Kind.HUGE)
    logarithmic[PERIOD] = True
    # The sign of the overflow decides a row's state, and a rate is on or off.
    overflow = np.array([name in OVERFLOWS for name in columns])
    linear = ~(logarithmic | overflow | of_kind(columns, Kind.SWITCHED))
    linear[[TIME, MASS_1, MASS_2]] = False
    fed = [name in FED_BY_TRANSFER for name in columns]
    return _Layout(*map(np.flatnonzero, (linear, logarithmic, fed)))


def start_at(
    track: np.ndarray,
    columns: Sequence[str],
    initial: ArrayLike,
    compact_accretor: bool = False,
    offsets: np.ndarray | None = None,
) -> np.ndarray:
    """Return a track scaled to start at age 0 with these two masses and period.

    The other arguments are those of `pin`. With `offsets`, `initial` has a row for each track.
    """
    offsets = np.array([0, len(track)]) if offsets is None else offsets
    orbit, first, lengths = slice(MASS_1, PERIOD + 1), offsets[:-1], np.diff(offsets)
    scaled = track.copy()
    scaled[:, TIME] -= track[first, TIME].repeat(lengths)
    scaled[:, orbit] *= np.divide(initial, track[first, orbit]).repeat(lengths, axis=0)
    scaled[first, orbit] = initial
    if compact_accretor:
        for masses in np.split(scaled[:, MASS_2], offsets[1:-1]):
            np.maximum.accumulate(masses, out=masses)
    constrain(scaled, offsets, columns, reference=track)
    return scaled


def pin(
    track: np.ndarray,
    columns: Sequence[str],
    end: np.ndarray,
    compact_accretor: bool = False,
    offsets: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a track that keeps its first row and ends at `end`, and whether `end` is unphysical.

    The correction of each column comes late, and that of the masses where they change.
    Rates keep their episodes, and are scaled to move the mass that the donor now loses.

    Parameters
    ----------
    track : (n_rows, n_columns) float64
        One track from age 0, with the `BASIC_COLUMNS` first, or n of them end to end.
    columns : sequence of str
    end : (n_columns,) or (n, n_columns) float64
        The last row to aim for; NaN leaves a column as it is, but for age, masses and period.
    compact_accretor : bool
        Star 2 is a compact object, which cannot lose mass.
    offsets : (n + 1,) int, optional
        The first row of each of n tracks, and the number of rows.

    Returns
    -------
    pinned : (n_rows, n_columns) float64
    unphysical : () or (n,) bool
        `end` has more mass than the start, or a lighter compact object. The masses at fault
        then stay the track's own.
    """
    offsets = np.array([0, len(track)]) if offsets is None else offsets
    layout, pinned = _layout(tuple(columns)), track.copy()
    unphysical = _pin(pinned, offsets, np.array(end, order="C", ndmin=2), layout, compact_accretor)
    keep_contact(pinned, columns, track, columns)
    constrain(pinned, offsets, columns, reference=track)
    _follow_transfer_rate(pinned, track[:, RATE], layout.fed_by_transfer)
    return pinned, unphysical.reshape(end.shape[:-1])


@njit(cache=True, error_model="numpy")
def _pin(
    values: np.ndarray, offsets: np.ndarray, ends: np.ndarray, layout: _Layout, compact: bool
) -> np.ndarray:
    unphysical = np.empty(len(ends), np.bool_)
    for k in range(len(ends)):
        track, end = values[offsets[k] : offsets[k + 1]], ends[k]
        _stretch_ages(track, end[TIME])
        for column in layout.linear:
            _bend(track, column, end[column], np.int64(_LATENESS))
        for column in layout.logarithmic:
            _bend_logarithm(track, column, end[column])
        # A period that the track holds constant has no change to carry its correction.
        left = end[PERIOD] / track[-1, PERIOD]
        for row in range(len(track)):
            track[row, PERIOD] *= left ** (row / (len(track) - 1))
        unphysical[k] = _pin_masses(track, end[MASS_1], end[MASS_2], compact)
    return unphysical


@njit(cache=True, error_model="numpy")
def _stretch_ages(track: np.ndarray, duration: float) -> None:
    """Make the ages end at `duration`, with episodes of overflow changed least."""
    steps, powers = np.empty(len(track) - 1), np.empty(len(track) - 1)
    in_overflow = outside = 0.0
    for row in range(len(steps)):
        steps[row] = track[row + 1, TIME] - track[row, TIME]
        if track[row, RATE] > LG_OVERFLOW and track[row + 1, RATE] > LG_OVERFLOW:
            powers[row], in_overflow = _GIVE_OF_OVERFLOW, in_overflow + steps[row]
        else:
            powers[row], outside = 1.0, outside + steps[row]
    stretch = 0.0  # The logarithm of the factor.
    for _ in range(_NEWTON_STEPS):
        slow, fast = in_overflow * np.exp(_GIVE_OF_OVERFLOW * stretch), outside * np.exp(stretch)
        slope = (_GIVE_OF_OVERFLOW * slow + fast) / (slow + fast)
        stretch -= np.log((slow + fast) / duration) / slope
    track[0, TIME] = 0.0
    for row in range(len(steps)):
        track[row + 1, TIME] = track[row, TIME] + steps[row] * np.exp(powers[row] * stretch)


@njit(cache=True, error_model="numpy")
def _bend(track: np.ndarray, column: int, end: float, lateness: int) -> None:
    """Spread a column's miss over its changes: evenly, or with this power of `lateness`.

    The column stays within the range of its values and its end.
    """
    miss = end - track[-1, column]
    if not np.isfinite(miss):
        return
    way, least, most = np.zeros(len(track)), end, end
    for row in range(len(track)):
        value = track[row, column]
        least, most = value if value < least else least, value if value > most else most
        if row:
            change = abs(value - track[row - 1, column])
            way[row] = way[row - 1] + (change if np.isfinite(change) else 0.0)
    for row in range(len(track) if way[-1] > 0 else 0):
        progress = way[row] / way[-1]
        if lateness:
            progress = (progress * track[row, TIME] / track[-1, TIME]) ** lateness
        bent = track[row, column] + miss * progress
        track[row, column] = least if bent < least else most if bent > most else bent


@njit(cache=True, error_model="numpy")
def _bend_logarithm(track: np.ndarray, column: int, end: float) -> None:
    if not end > 0:
        return
    logs = np.empty((len(track), 3))  # Ages, and the logarithm twice: to keep and to bend.
    for row in range(len(track)):
        logs[row, TIME] = track[row, TIME]
        logs[row, 1] = logs[row, 2] = np.log(track[row, column])
    _bend(logs, np.int64(2), np.log(end), np.int64(_LATENESS))
    for row in range(len(track)):
        if np.isfinite(logs[row, 1]):
            track[row, column] *= np.exp(logs[row, 2] - logs[row, 1])


@njit(cache=True, error_model="numpy")
def _pin_masses(track: np.ndarray, end_1: float, end_2: float, compact_accretor: bool) -> bool:
    """Pin both masses in place; return whether their ends are unphysical."""
    first_2, first_total = track[0, MASS_2], track[0, MASS_1] + track[0, MASS_2]
    if end_1 + end_2 > first_total * (1 + _ROUNDING):
        return True
    shrinks = compact_accretor and end_2 < first_2 * (1 - _ROUNDING)
    end_2 = track[-1, MASS_2] if shrinks else end_2
    if end_1 + end_2 > first_total:
        end_2 = first_total - end_1
    for column, end in ((MASS_1, end_1), (MASS_2, end_2)):
        _bend(track, np.int64(column), end, np.int64(0))
        left = end - track[-1, column]  # For a mass that the track holds constant.
        for row in range(len(track)):
            track[row, column] += left * row / (len(track) - 1)
    least_total, last_total, heaviest = np.inf, track[-1, MASS_1] + track[-1, MASS_2], 0.0
    for row in range(len(track)):
        total = track[row, MASS_1] + track[row, MASS_2]
        least_total = min(least_total, total)
        track[row, MASS_2] += max(least_total, last_total) - total
        if compact_accretor:
            heaviest = max(heaviest, track[row, MASS_2])
            track[row, MASS_2] = min(heaviest, max(first_2, end_2))
    return shrinks


def _follow_transfer_rate(pinned: np.ndarray, old_rate: np.ndarray, fed: np.ndarray) -> None:
    """Scale the part of each star's mass change that comes from the transfer, in place."""
    changed = np.flatnonzero((old_rate > ON_ABOVE) & (pinned[:, RATE] != old_rate))
    block = np.ix_(changed, fed)
    old, flow = pinned[block], 10 ** old_rate[changed, np.newaxis]
    part = np.minimum(10**old, flow)
    scaled = np.log10(10**old - part + part * 10 ** pinned[changed, RATE, np.newaxis] / flow)
    pinned[block] = np.where(old > ON_ABOVE, scaled, old)
