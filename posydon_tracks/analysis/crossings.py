"""Where along its intervals a binary meets a condition.

A comparison has a *margin*, one side minus the other, which is above 0 on one side of each
crossing. A window narrower than the probes shows as a margin that turns back towards 0.
"""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.analysis.columns import DERIVED, is_linear, of_first_star, split_prefix
from posydon_tracks.analysis.conditions import (
    IN_A_BOUND_PAIR,
    Clause,
    Comparison,
    Logic,
    comparisons,
    parse,
    require_possible,
)
from posydon_tracks.analysis.inspirals import ORBIT
from posydon_tracks.analysis.intervals import Intervals, Pieces
from posydon_tracks.analysis.rows import Column, Rows
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import COMPACT

Indices = NDArray[np.intp]
Margins = Callable[[Indices, Floats | float], Floats]
"""Gives (n_margins, n) for n intervals, each at a fraction of its length. The first is
the result itself, as 1 or 0."""

_STRAIGHT_PROBES = np.linspace(0, 1, 3)
# The probes beside the ends show which way a margin sets out.
_CURVED_PROBES = np.sort(np.r_[np.linspace(0, 1, 17), 1e-6, 1 - 1e-6])
# Most of an inspiral's change comes in the last instants, so these go on to the end of precision.
_INSPIRAL_PROBES = np.union1d(_CURVED_PROBES, 1 - 0.25 ** np.arange(3, 27))
_BISECTIONS = 30
_TURN_BISECTIONS = 20  # finds a window as narrow as 1e-7 of an interval
_SLOPE_STEP = 1e-3  # of the bracket that is searched for a turning point
_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)
_WHO_ACCRETES = list(comparisons(parse(["accretor_number == 1", "accretor_number == 2"])))


def split(intervals: Intervals, condition: Logic) -> tuple[Pieces, Mask]:
    """Cut the intervals wherever a comparison changes, and say in which pieces all of it holds."""
    pieces = _cut(intervals, condition, _checked_columns(intervals, condition))
    return pieces, _where_it_holds(intervals, pieces, condition)


def holds_in(intervals: Intervals, pieces: Pieces, condition: Logic) -> Mask:
    """Say whether a condition holds in the middle of each piece, which may have no length."""
    _checked_columns(intervals, condition)
    return _where_it_holds(intervals, pieces, condition)


def _checked_columns(intervals: Intervals, condition: Logic) -> set[str]:
    read = {name for one in comparisons(condition) for name in one.columns}
    require_possible(condition, intervals.histories, read)
    if "event" in read:
        raise InputError("An event takes no time, so it is no condition. episodes() reports it.")
    return read


def _where_it_holds(intervals: Intervals, pieces: Pieces, condition: Logic) -> Mask:
    surely, maybe = _judge(condition, intervals, pieces)
    for interval in pieces.which[maybe & ~surely]:
        step = intervals.histories["step_names"][intervals.row[interval]]
        remedy = f', or leave that step out with the condition "step_names != {step!r}"'
        raise intervals.unresolved_error(interval, "tell when the condition holds", remedy)
    return surely


def _cut(intervals: Intervals, condition: Logic, read: set[str]) -> Pieces:
    """Cut at every crossing, and add the columns that functions ask for to `read`."""

    def margins(
        comparison: Comparison, which: Indices, fraction: Floats | float, accretor: int = 0
    ) -> Floats:
        rows = _WatchedRows(intervals.at(which, fraction))
        if accretor:
            rows["accretor_number"] = np.full(len(which), accretor)
        result = comparison.holds(rows)
        if result.shape != which.shape:
            raise InputError("A condition must give True or False for each row.")
        read.update(rows.read)
        made = [] if _is_straight(comparison) else rows.margins
        return np.array([result, *(one for one in made if one.shape == which.shape)], dtype=float)

    cuts = [(np.arange(len(intervals)), np.zeros(len(intervals)))]
    for one in comparisons(condition):
        bent = intervals.is_inspiral & _may_read_orbit(one)
        probes = _STRAIGHT_PROBES if _is_straight(one) else _CURVED_PROBES
        cuts.append(_crossings(partial(margins, one), np.flatnonzero(~bent), probes))
        if bent.any():
            cuts.append(_crossings(partial(margins, one), np.flatnonzero(bent), _INSPIRAL_PROBES))
    has_roles = any(name.startswith(IN_A_BOUND_PAIR) for name in read)
    if has_roles and len(changing := np.flatnonzero(intervals.may_change_donor())):
        # A change of donor can hide a crossing, so each star is also tried in the role throughout.
        searches = [partial(margins, one) for one in _WHO_ACCRETES]
        for one in filter(_may_read_numbers_in_role, comparisons(condition)):
            searches += [partial(margins, one, accretor=number) for number in (1, 2)]
        cuts += [_crossings(search, changing, _CURVED_PROBES) for search in searches]
    which, start = (np.concatenate(part) for part in zip(*cuts, strict=True))
    order = np.lexsort((start, which))
    which, start = which[order], start[order]
    end = np.where(np.diff(which, append=-1) == 0, np.roll(start, -1), 1.0)
    return Pieces(which, start, end)[end > start]


def _may_read_orbit(comparison: Comparison) -> bool:
    names = map(of_first_star, comparison.columns)
    return callable(comparison.test) or bool({*ORBIT, *DERIVED} & {*names})


def _may_read_numbers_in_role(comparison: Comparison) -> bool:
    in_role = any(name.startswith(IN_A_BOUND_PAIR) for name in comparison.columns)
    return callable(comparison.test) or (in_role and not comparison.words)


def _is_straight(comparison: Comparison) -> bool:
    """Say whether the result changes at most once between two rows."""
    if callable(comparison.test) or not all(map(is_linear, comparison.columns)):
        return False
    return not any(isinstance(node, ast.BinOp | ast.Call) for node in ast.walk(comparison.test))


def _judge(clause: Clause, intervals: Intervals, pieces: Pieces) -> tuple[Mask, Mask]:
    """Return where a clause surely holds, and where it may. A function may read any column."""
    if isinstance(clause, Comparison):
        holds = clause.holds(intervals.at(pieces.which, (pieces.start + pieces.end) / 2))
        if _asks_if_compact(clause):
            return holds, holds
        each = [intervals.known(name) for name in clause.columns] or [intervals.resolved]
        known = np.all(each, axis=0)[pieces.which]
        return holds & known, holds | ~known
    surely, maybe = zip(*(_judge(part, intervals, pieces) for part in clause.parts), strict=True)
    if clause.operator is ast.Not:
        surely, maybe = maybe, surely
    return clause.join(surely), clause.join(maybe)


def _asks_if_compact(comparison: Comparison) -> bool:
    """Say whether it tests only for compact objects, which never form between two rows."""
    if not (comparison.words and {*comparison.words} <= {*COMPACT}):
        return False
    prefix, quantity = split_prefix(comparison.columns[0])
    return quantity == "state" and prefix not in ("heavier", "lighter")


def _crossings(margins: Margins, every: Indices, probes: Floats) -> tuple[Indices, Floats]:
    """Return the interval, and the fraction of it, at each change of sign of any margin."""
    sampled = [margins(every, fraction) for fraction in probes]
    n_margins = min(map(len, sampled))
    values = np.array([one[:n_margins] for one in sampled])
    above = values > 0

    def at(margin: Indices, which: Indices, fraction: Floats) -> Floats:
        found = margins(every[which], fraction)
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
    return every[which[inside]], low[inside]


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


class _WatchedRows(Rows):
    """Rows that note the columns which a comparison reads, and the margins that it computes."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows.__getitem__, rows.names)
        self._rows, self.xray_model, self._star = rows, rows.xray_model, rows._star
        self.read: set[str] = set()
        self.margins: list[Floats] = []

    def __getitem__(self, name: str) -> Column:
        self.read.add(name)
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
