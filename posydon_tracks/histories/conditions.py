"""Where along its intervals a binary meets a condition."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from posydon_tracks.base.arrays import Floats, Mask
from posydon_tracks.base.checks import require_known
from posydon_tracks.base.errors import InputError
from posydon_tracks.histories.crossings import (
    CURVED_PROBES,
    STRAIGHT_PROBES,
    WatchedRows,
    find_crossings,
)
from posydon_tracks.histories.intervals import INSTANT, Intervals
from posydon_tracks.histories.rows import Rows
from posydon_tracks.physics.states import BINARY_STATES, FAILED_STATE, STAR_STATES

Condition = str | Callable[[Rows], ArrayLike]

_STATES = (*BINARY_STATES, FAILED_STATE, *STAR_STATES)
_ROLES = ("accretor_", "donor_")
_FIXED_IN_AN_INTERVAL = ("_state", "step_names")


@dataclass(frozen=True)
class Pieces:
    """Parts of intervals, in order, from fraction `start` to fraction `end` of interval `which`."""

    which: NDArray[np.intp]
    start: Floats
    end: Floats

    def __getitem__(self, chosen: NDArray) -> "Pieces":
        return Pieces(self.which[chosen], self.start[chosen], self.end[chosen])


@dataclass(frozen=True)
class _Test:
    """One comparison or function.

    `columns` is None if it may read any, and `read` gathers those that it did. A test that is
    not `straight` may change more than once between two rows.
    """

    function: Callable[[WatchedRows], ArrayLike]
    columns: tuple[str, ...] | None
    straight: bool = False
    read: set[str] = field(default_factory=set)

    def margins(
        self, intervals: Intervals, which: NDArray[np.intp], fraction: Floats | float
    ) -> Floats:
        """Return the result, as 1 or 0, and below it the margins of the comparisons made."""
        rows = WatchedRows(intervals.at(which, fraction))
        result = np.asarray(self.function(rows))
        if result.dtype != bool or result.shape != which.shape:
            raise InputError("A condition must give True or False for each row.")
        self.read.update(rows.names)
        margins = (one for one in rows.margins if one.shape == which.shape)
        return np.array([result, *margins], dtype=float)

    def holds(
        self, intervals: Intervals, which: NDArray[np.intp], fraction: Floats | float
    ) -> Mask:
        return self.margins(intervals, which, fraction)[0] > 0

    def holds_for_some_accretor(self, intervals: Intervals) -> Mask:
        """Say where the test holds if the accretor is star 1, star 2 or neither."""
        results = []
        for number in range(3):
            rows = WatchedRows(intervals.at(np.arange(len(intervals)), 0.5))
            rows["accretor_number"] = np.full(len(intervals), number)
            results.append(np.asarray(self.function(rows)))
        return np.any(results, axis=0)

    def crossings(self, intervals: Intervals) -> tuple[NDArray[np.intp], Floats]:
        """Return the interval and the fraction of it wherever the result may change."""
        probes = STRAIGHT_PROBES if self.straight else CURVED_PROBES
        return find_crossings(partial(self.margins, intervals), len(intervals), probes)

    def known(self, intervals: Intervals) -> Mask:
        if self.columns is None:
            return intervals.resolved
        return np.all([intervals.known(name) for name in self.columns], axis=0)


@dataclass(frozen=True)
class _Logic:
    operator: type[ast.AST]
    operands: Sequence["_Logic | _Test"]


def _parse(condition: Condition) -> _Logic | _Test:
    if callable(condition):
        return _Test(condition, None)
    if not isinstance(condition, str):
        raise InputError("A condition is text, such as \"state == 'RLO2'\", or a function.")
    text = condition.replace("&", " and ").replace("|", " or ")
    try:
        return _from_syntax(ast.parse(f"({text}\n)", mode="eval").body)
    except SyntaxError as error:
        raise InputError(f"Cannot read the condition {condition!r}: {error.msg}.") from None


def _from_syntax(node: ast.expr) -> _Logic | _Test:
    if isinstance(node, ast.BoolOp):
        return _Logic(type(node.op), [_from_syntax(value) for value in node.values])
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.Invert):
        return _Logic(ast.Not, [_from_syntax(node.operand)])
    if isinstance(node, ast.Compare) and len(node.ops) > 1:
        links = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
        return _Logic(ast.And, [_from_syntax(ast.Compare(a, [op], [b])) for (a, b), op in links])

    text = ast.unparse(node)
    called = {call.func for call in ast.walk(node) if isinstance(call, ast.Call)}
    names = tuple({n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n not in called})
    constants = (n.value for n in ast.walk(node) if isinstance(n, ast.Constant))
    words = [] if called else [value for value in constants if isinstance(value, str)]
    if not names:
        raise InputError(f"The condition {text!r} names no column.")

    straight = not called and "separation" not in names
    straight &= not any(isinstance(part, ast.BinOp) for part in ast.walk(node))
    differences = [] if straight else list(_differences(node))

    def evaluate(rows: WatchedRows) -> ArrayLike:
        columns = {name: pd.Series(rows[name]) for name in names}
        if len(names) == 1 and names[0].endswith("state"):
            for word in words:
                require_known(word, [*_STATES, *columns[names[0]].cat.categories], "state")
        solve = partial(pd.eval, engine="python", resolvers=[columns])
        try:
            result = solve(text)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"Cannot evaluate the condition {text!r}: {error}") from None
        rows.margins.clear()
        for difference in differences:
            with suppress(TypeError):  # Text has no margin.
                rows.margins.append(np.asarray(solve(difference), dtype=float))
        return result

    return _Test(evaluate, names, straight)


def _differences(node: ast.expr) -> Iterator[str]:
    """Yield the margin of each comparison within an expression, as a query."""
    for part in ast.walk(node):
        sides: list[tuple[ast.expr, ast.expr]] = []
        match part:
            case ast.Call(ast.Attribute(value, "between"), limits):
                sides = [(value, limit) for limit in limits[:2]]
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
                sides = [(left, right), (right, left)]
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_], others):
                sides = list(pairwise([left, *others]))
        yield from (ast.unparse(ast.BinOp(one, ast.Sub(), other)) for one, other in sides)


def _tests(node: _Logic | _Test) -> list[_Test]:
    if isinstance(node, _Test):
        return [node]
    return [test for operand in node.operands for test in _tests(operand)]


def _required(node: _Logic | _Test) -> list[_Test]:
    """Return the tests that have to hold for the whole to hold."""
    if isinstance(node, _Test):
        return [node]
    operands = node.operands if node.operator is ast.And else ()
    return [test for operand in operands for test in _required(operand)]


def _judge(node: _Logic | _Test, intervals: Intervals, pieces: Pieces) -> tuple[Mask, Mask]:
    """Return where the condition surely holds, and where it may."""
    if isinstance(node, _Test):
        holds = node.holds(intervals, pieces.which, (pieces.start + pieces.end) / 2)
        known = node.known(intervals)[pieces.which]
        return holds & known, holds | ~known
    surely, maybe = zip(*(_judge(part, intervals, pieces) for part in node.operands), strict=True)
    if node.operator is ast.Not:
        return ~maybe[0], ~surely[0]
    combine = np.all if node.operator is ast.And else np.any
    return combine(surely, axis=0), combine(maybe, axis=0)


class Conditions:
    """Conditions that must all hold, each a pandas query or a function of `Rows`."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        if not conditions:
            raise InputError("Give at least one condition.")
        self._root = _Logic(ast.And, [_parse(condition) for condition in conditions])

    def split(self, intervals: Intervals) -> tuple[Pieces, Mask]:
        """Cut the intervals wherever a comparison changes, and say in which pieces all hold."""
        pieces = self._cut(intervals)
        surely, maybe = _judge(self._root, intervals, pieces)
        undecided = pieces.which[maybe & ~surely]
        if len(undecided):
            step = intervals.chunk.step[intervals.row[undecided[0]]]
            remedy = f', or leave that step out with the condition "step_names != {step!r}"'
            raise intervals.unresolved_error(undecided[0], "tell when the condition holds", remedy)
        if any(name.startswith(_ROLES) for test in _tests(self._root) for name in test.read):
            self._require_roles_to_apply(intervals.transfer_between_stars())
        return pieces, surely

    def _cut(self, intervals: Intervals) -> Pieces:
        cuts = [(np.arange(len(intervals)), np.zeros(len(intervals)))]
        cuts += [test.crossings(intervals) for test in _tests(self._root)]
        which, start = (np.concatenate(part) for part in zip(*cuts, strict=True))
        order = np.lexsort((start, which))
        which, start = which[order], start[order]
        end = np.where(np.diff(which, append=-1) == 0, np.roll(start, -1), 1.0)
        return Pieces(which, start, end)[end > start]

    def _require_roles_to_apply(self, readings: Sequence[Intervals]) -> None:
        """Refuse if it matters whether two living stars count as donor and accretor."""
        for test in _required(self._root):
            if all(name.endswith(_FIXED_IN_AN_INTERVAL) for name in test.columns or [""]):
                possible = np.flatnonzero(test.holds_for_some_accretor(readings[0]))
                readings = [one[possible] for one in readings]
        if not len(readings[0]):
            return
        years = np.array([self._years(one) for one in readings])
        for interval in np.flatnonzero(np.ptp(years, axis=0) > INSTANT):
            index = readings[0].chunk.index[readings[0].row[interval]]
            raise InputError(
                "accretor_* and donor_* stand for a compact object and its companion, but the "
                f"condition would also apply to the two living stars of binary {index}. For those, "
                "use S1_* and S2_* with \"state == 'RLO1'\" or 'RLO2'. To leave them out, add the "
                "condition \"accretor_state in ['WD', 'NS', 'BH']\"."
            )

    def _years(self, intervals: Intervals) -> Floats:
        """Return how long the conditions hold in each interval."""
        pieces = self._cut(intervals)
        shares = (pieces.end - pieces.start) * _judge(self._root, intervals, pieces)[0]
        return np.bincount(pieces.which, shares, len(intervals)) * intervals.duration
