"""Bend a track so that it ends in a given state, as far as physics allows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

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
    initial: Sequence[float],
    compact_accretor: bool = False,
) -> np.ndarray:
    """Return a track scaled to start at age 0 with these two masses and period.

    The other arguments are those of `pin`.
    """
    scaled = track.copy()
    scaled[:, TIME] -= track[0, TIME]
    scaled[:, MASS_1 : PERIOD + 1] *= np.divide(initial, track[0, MASS_1 : PERIOD + 1])
    scaled[0, MASS_1 : PERIOD + 1] = initial
    if compact_accretor:
        scaled[:, MASS_2] = np.maximum.accumulate(scaled[:, MASS_2])
    constrain(scaled, np.array([0, len(scaled)]), columns, reference=track)
    return scaled


def pin(
    track: np.ndarray, columns: Sequence[str], end: np.ndarray, compact_accretor: bool = False
) -> tuple[np.ndarray, bool]:
    """Return a track that keeps its first row and ends at `end`, and whether `end` is unphysical.

    The correction of each column comes late, and that of the masses where they change.
    Rates keep their episodes, and are scaled to move the mass that the donor now loses.

    Parameters
    ----------
    track : (n_rows, n_columns) float64
        One track from age 0, with the `BASIC_COLUMNS` first.
    columns : sequence of str
    end : (n_columns,) float64
        The last row to aim for; NaN leaves a column as it is, but for age, masses and period.
    compact_accretor : bool
        Star 2 is a compact object, which cannot lose mass.

    Returns
    -------
    pinned : (n_rows, n_columns) float64
    unphysical : bool
        `end` has more mass than the start, or a lighter compact object. The masses at fault
        then stay the track's own.
    """
    layout = _layout(tuple(columns))
    pinned = track.copy()
    pinned[:, TIME] = ages = _stretched_ages(track, end[TIME])
    pinned[:, layout.linear] = _bend(track[:, layout.linear], end[layout.linear], ages)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(track[:, layout.logarithmic])
        shift = _bend(logs, np.log(end[layout.logarithmic]), ages) - logs
    pinned[:, layout.logarithmic] *= np.exp(np.nan_to_num(shift))
    # A period or mass that the track holds constant has no change to carry its correction.
    pinned[:, PERIOD] *= np.geomspace(1, end[PERIOD] / pinned[-1, PERIOD], len(track))
    unphysical = _pin_masses(
        pinned[:, MASS_1 : MASS_2 + 1], end[[MASS_1, MASS_2]], compact_accretor
    )
    keep_contact(pinned, columns, track, columns)
    constrain(pinned, np.array([0, len(pinned)]), columns, reference=track)
    _follow_transfer_rate(pinned, track[:, RATE], layout.fed_by_transfer)
    return pinned, unphysical


def _stretched_ages(track: np.ndarray, duration: float) -> np.ndarray:
    """Return ages that end at `duration`, with episodes of overflow changed least."""
    steps = np.diff(track[:, TIME])
    overflowing = np.minimum(track[1:, RATE], track[:-1, RATE]) > LG_OVERFLOW
    powers = np.where(overflowing, _GIVE_OF_OVERFLOW, 1.0)
    reach = 1 + abs(np.log(duration / steps.sum())) / _GIVE_OF_OVERFLOW
    stretch = brentq(lambda log: steps @ np.exp(powers * log) / duration - 1, -reach, reach)
    return np.append(0.0, np.cumsum(steps * np.exp(powers * stretch)))


def _bend(values: np.ndarray, end: np.ndarray, ages: np.ndarray | None = None) -> np.ndarray:
    """Spread each column's miss over its changes: evenly, or late if `ages` are given.

    A column stays within the range of its values and its end.
    """
    with np.errstate(invalid="ignore"):
        changes = np.abs(np.diff(values, axis=0, prepend=values[:1]))
        miss = end - values[-1]
    way = np.cumsum(np.where(np.isfinite(changes), changes, 0.0), axis=0)
    progress = np.divide(way, way[-1], out=np.zeros_like(way), where=way[-1] > 0)
    if ages is not None:
        progress = (progress * ages[:, np.newaxis] / ages[-1]) ** _LATENESS
    bent = values + np.where(np.isfinite(miss), miss, 0.0) * progress
    return np.clip(bent, np.fmin(np.fmin.reduce(values), end), np.fmax(np.fmax.reduce(values), end))


def _pin_masses(masses: np.ndarray, end: np.ndarray, compact_accretor: bool) -> bool:
    """Pin both masses, (n_rows, 2), in place; return whether `end` is unphysical."""
    start = masses[0]
    grows = end.sum() > start.sum() * (1 + _ROUNDING)
    shrinks = compact_accretor and end[1] < start[1] * (1 - _ROUNDING)
    if grows:
        return True
    target = np.array([end[0], masses[-1, 1]]) if shrinks else end
    if target.sum() > start.sum():
        target = np.array([end[0], start.sum() - end[0]])
    masses[:] = _bend(masses, target)
    masses += np.linspace(0, target - masses[-1], len(masses))
    total = masses.sum(axis=1)
    masses[:, 1] += np.maximum(np.minimum.accumulate(total), total[-1]) - total
    if compact_accretor:
        masses[:, 1] = np.minimum(np.maximum.accumulate(masses[:, 1]), max(start[1], target[1]))
    return bool(shrinks)


def _follow_transfer_rate(pinned: np.ndarray, old_rate: np.ndarray, fed: np.ndarray) -> None:
    """Scale the part of each star's mass change that comes from the transfer, in place."""
    changed = np.flatnonzero((old_rate > ON_ABOVE) & (pinned[:, RATE] != old_rate))
    block = np.ix_(changed, fed)
    old, flow = pinned[block], 10 ** old_rate[changed, np.newaxis]
    part = np.minimum(10**old, flow)
    scaled = np.log10(10**old - part + part * 10 ** pinned[changed, RATE, np.newaxis] / flow)
    pinned[block] = np.where(old > ON_ABOVE, scaled, old)
