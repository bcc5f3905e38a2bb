"""The ages that a census looks at, and how much mass was formed at each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.analysis.intervals import INSTANT
from posydon_tracks.common.arrays import Floats, Mask, row_ranges
from posydon_tracks.common.checks import require_number
from posydon_tracks.common.errors import InputError

Indices = NDArray[np.intp]

LEAST_YEARS = 2e4  # The age of the universe in Myr is less.
MOST_WINDOWS = 10_000


@dataclass(frozen=True)
class Windows:
    """Ranges of years from `start` to `end`, or instants, each of which adds to one result `row`.

    A year counts for a rate that runs linearly from `start_rate` to `end_rate`: the Msun/yr that
    were formed that long ago, or one over the length of a range that is averaged over. An instant
    counts for its rate.
    """

    start: Floats
    end: Floats
    start_rate: Floats
    end_rate: Floats
    row: Indices

    @property
    def are_instants(self) -> bool:
        """Whether they have no length. Instants and ranges are never mixed."""
        return bool((self.start == self.end).all())

    @property
    def are_flat(self) -> bool:
        """Whether each has one rate throughout."""
        return bool((self.start_rate == self.end_rate).all())

    @property
    def row_totals(self) -> Floats:
        """What something that is there all the time counts for in each row."""
        years = 1.0 if self.are_instants else self.end - self.start
        return np.bincount(self.row, years * (self.start_rate + self.end_rate) / 2).astype(float)

    def rate(self, window: Indices, years: Floats) -> Floats:
        """Return the rate at a time within each of these windows."""
        if self.are_flat:
            return self.start_rate[window]
        slope = (self.end_rate - self.start_rate) / (self.end - self.start)
        return (self.start_rate[window] + slope[window] * (years - self.start[window])).clip(0)

    def are_met(self, start: Floats, end: Floats) -> Mask:
        """Mark the stretches from `start` to `end` that meet a window."""
        first, stop = self._candidates(start, end)
        return stop > first

    def overlaps(self, start: Floats, end: Floats) -> tuple[Indices, Indices]:
        """Return each pair of a stretch from `start` to `end` and a window that it meets.

        A stretch holds its end and not its start, and so does a window.
        """
        order, (first, stop) = self._order, self._candidates(start, end)
        stretch = np.flatnonzero(stop > first)
        position, offsets = row_ranges(first[stretch], stop[stretch])
        stretch, window = np.repeat(stretch, np.diff(offsets)), order[position]
        if (np.diff(self.end[order]) >= 0).all():
            return stretch, window
        meets = (self.end[window] > start[stretch]) | (self.end[window] == end[stretch])
        return stretch[meets], window[meets]

    @cached_property
    def _order(self) -> Indices:
        return np.argsort(self.start, kind="stable")

    def _candidates(self, start: Floats, end: Floats) -> tuple[Indices, Indices]:
        """Return the range in `_order` of the windows that each stretch may meet."""
        reach = np.maximum.accumulate(self.end[self._order])
        if self.are_instants:
            return np.searchsorted(reach, start, "right"), np.searchsorted(reach, end, "right")
        first = np.searchsorted(reach, start, "right")
        first[start == end] = np.searchsorted(reach, end[start == end])
        return first, np.searchsorted(self.start[self._order], end)

    def as_ages(self) -> "Windows":
        """Return instants a moment earlier: a track that is stopped at an age ends just before."""
        if not self.are_instants:
            return self
        earlier = np.maximum(self.start - INSTANT, INSTANT)
        return replace(self, start=earlier, end=earlier)

    def as_countdown(self) -> "Windows":
        """Return years before an event on a clock that runs forwards, and is 0 at the event."""
        moment = INSTANT * self.are_instants
        return replace(self, start=-self.end - moment, end=-self.start - moment)

    def until(self, last: float) -> "Windows":
        """Return the parts of the ranges that lie before `last`."""
        kept = np.flatnonzero(self.start < last)
        end = np.minimum(self.end[kept], last)
        rates = self.start_rate[kept], self.rate(kept, end)
        return Windows(self.start[kept], end, *rates, self.row[kept])


def constant_rate(rate: float, duration: float) -> Windows:
    """Return star formation at `rate` Msun/yr over the last `duration` years."""
    start, end, rates = np.array([[0.0], [duration], [rate]])
    return Windows(start, end, rates, rates, np.zeros(1, np.intp))


def listed_times(times: Any, name: str) -> Windows:
    """Return a window for a number, for each number of a list, or for each pair of a list."""
    try:
        given = np.array(list(times) if np.iterable(times) else [times])
    except ValueError:
        given = np.array([])
    is_list = given.ndim == 1 or given.shape[1:] == (2,)
    if not (is_list and given.dtype.kind in "iuf" and 1 <= len(given) <= MOST_WINDOWS):
        raise InputError(
            f"{name} takes years: a number, a list of up to {MOST_WINDOWS:,} numbers, or a list of "
            f"(first, last) pairs to average between; not {times!r:.80}."
        )
    for years in given.ravel().tolist():
        require_number(years, f"{name}, in years,", at_least=0)
    start, end = given.astype(float).T if given.ndim == 2 else [given.astype(float)] * 2
    if given.ndim == 2 and (end <= start).any():
        raise InputError(f"Each range of {name} is a rising pair, unlike {given[end <= start][0]}.")
    rates = 1 / (end - start) if given.ndim == 2 else np.ones(len(given))
    return Windows(start, end, rates, rates, np.arange(len(given)))


def require_years(value: float, what: str) -> float:
    """Return an age or a duration, unless it is so small that it must be in another unit."""
    require_number(value, f"{what}, in years,", above=0)
    if value < LEAST_YEARS:
        raise InputError(f"{what} is in years, not Myr or Gyr: {value:g} is too small.")
    return float(value)
