"""Where, between two rows, the result of a comparison changes.

A comparison has a *margin*, one side minus the other, which is above 0 on one side of each
crossing. A window narrower than the probes shows as a margin that turns back towards 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.base.arrays import Floats
from posydon_tracks.histories.chunks import Column
from posydon_tracks.histories.rows import Rows

Indices = NDArray[np.intp]
Margins = Callable[[Indices, Floats | float], Floats]
"""Gives (n_margins, n) for n intervals, each at a fraction of its length. The first is
the result itself, as 1 or 0."""

STRAIGHT_PROBES = np.linspace(0, 1, 3)
# The probes beside the ends show which way a margin sets out.
CURVED_PROBES = np.sort(np.r_[np.linspace(0, 1, 17), 1e-6, 1 - 1e-6])
_BISECTIONS = 30
_TURN_BISECTIONS = 20  # finds a window as narrow as 1e-7 of an interval
_SLOPE_STEP = 1e-3  # of the bracket that is searched for a turning point
_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)


def find_crossings(margins: Margins, n_intervals: int, probes: Floats) -> tuple[Indices, Floats]:
    """Return the interval, and the fraction of it, at each change of sign of any margin."""
    every = np.arange(n_intervals)
    sampled = [margins(every, fraction) for fraction in probes]
    n_margins = min(map(len, sampled))
    values = np.array([one[:n_margins] for one in sampled])
    above = values > 0

    def at(margin: Indices, which: Indices, fraction: Floats) -> Floats:
        found = margins(which, fraction)
        return found[np.minimum(margin, len(found) - 1), np.arange(len(which))]

    probe, margin, which = np.nonzero(above[1:] != above[:-1])
    brackets = [(margin, which, probes[probe], probes[probe + 1], above[probe, margin, which])]
    probe, margin, which = _turns_towards_zero(values[:, 1:])
    if len(which):
        margin += 1
        low, high, side = probes[probe - 1], probes[probe + 1], above[probe, margin, which]
        turn = _turning_point(at, margin, which, low, high, np.where(side, 1.0, -1.0))
        dips = (at(margin, which, turn) > 0) != side
        for bracket in ((margin, which, low, turn, side), (margin, which, turn, high, ~side)):
            brackets.append(tuple(part[dips] for part in bracket))

    margin, which, low, high, side = map(np.concatenate, zip(*brackets, strict=True))
    for _ in range(_BISECTIONS if len(which) else 0):
        middle = (low + high) / 2
        unchanged = (at(margin, which, middle) > 0) == side
        low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
    inside = (low > 0) & (high < 1)
    return which[inside], low[inside]


def _turns_towards_zero(values: Floats) -> tuple[Indices, ...]:
    """Return the probe, margin and interval where a margin is nearer 0 than at both sides."""
    size = np.abs(values)
    probe, margin, which = np.nonzero((size[1:-1] < size[:-2]) & (size[1:-1] <= size[2:]))
    before, here, after = (values[probe + step, margin, which] for step in range(3))
    series = values[:, margin, which]
    with np.errstate(invalid="ignore"):
        within_reach = np.abs(here) <= np.fmax.reduce(series) - np.fmin.reduce(series)
    turns = within_reach & ((before > 0) == (here > 0)) & ((after > 0) == (here > 0))
    return probe[turns] + 1, margin[turns], which[turns]


def _turning_point(
    at: Callable[[Indices, Indices, Floats], Floats],
    margin: Indices,
    which: Indices,
    low: Floats,
    high: Floats,
    sign: Floats,
) -> Floats:
    """Return where `sign` times each margin is least."""
    margin, which = np.tile(margin, 2), np.tile(which, 2)
    for _ in range(_TURN_BISECTIONS):
        middle, step = (low + high) / 2, (high - low) * _SLOPE_STEP
        before, after = sign * at(margin, which, np.r_[middle - step, middle + step]).reshape(2, -1)
        falls = after < before
        low, high = np.where(falls, middle - step, low), np.where(falls, high, middle + step)
    return (low + high) / 2


class WatchedRows(Rows):
    """Rows that note the columns which a function reads, and the margins of its comparisons."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.names: set[str] = set()
        self.margins: list[Floats] = []

    def __getitem__(self, name: str) -> Column:
        self.names.add(name)
        return _watched(self._rows[name], self.margins)

    def __setitem__(self, name: str, column: Column) -> None:
        self._rows[name] = column

    def take(self, rows: NDArray) -> Rows:
        """Return some of the rows, unwatched."""
        return self._rows.take(rows)


def _watched(values: Any, margins: list[Floats]) -> Any:
    if type(values) is not np.ndarray or values.dtype.kind != "f":
        return values
    view = values.view(_WatchedArray)
    view.margins = margins
    return view


class _WatchedArray(np.ndarray):
    """Adds to `margins` whenever it, or an array computed from it, is compared."""

    margins: list[Floats]

    def __array_finalize__(self, source: Any) -> None:
        self.margins = getattr(source, "margins", [])

    def __array_function__(self, *arguments: Any) -> Any:
        return _watched(super().__array_function__(*arguments), self.margins)

    def __array_wrap__(self, result: Any, context: Any = None, *more: Any) -> Any:
        if context and context[0] in (*_ORDERINGS, np.equal, np.not_equal):
            left, right = (np.asarray(side, dtype=float) for side in context[1][:2])
            with np.errstate(invalid="ignore"):
                self.margins += [left - right]
                self.margins += [] if context[0] in _ORDERINGS else [right - left]
        return super().__array_wrap__(result, context, *more)
