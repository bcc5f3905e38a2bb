"""Where along its intervals a binary meets a condition."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from posydon_tracks.base.arrays import Floats, Mask
from posydon_tracks.base.checks import require_known
from posydon_tracks.base.errors import InputError
from posydon_tracks.histories.intervals import Intervals
from posydon_tracks.histories.rows import Rows
from posydon_tracks.physics.states import BINARY_STATES, FAILED_STATE, STAR_STATES

Condition = str | Callable[[Rows], ArrayLike]

_STATES = (*BINARY_STATES, FAILED_STATE, *STAR_STATES)
_BISECTIONS = 30
_COMPARISON_PROBES = 2
_FUNCTION_PROBES = 16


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
    """One comparison or function. `columns` is None if it may read any."""

    function: Callable[[Rows], ArrayLike]
    columns: tuple[str, ...] | None

    def holds(
        self, intervals: Intervals, which: NDArray[np.intp], fraction: Floats | float
    ) -> Mask:
        result = np.asarray(self.function(intervals.at(which, fraction)))
        if result.dtype != bool or result.shape != which.shape:
            raise InputError("A condition must give True or False for each row.")
        return result

    def crossings(self, intervals: Intervals) -> tuple[NDArray[np.intp], Floats]:
        """Return the interval and the fraction of it at each change of the result."""
        every = np.arange(len(intervals))
        probes = _FUNCTION_PROBES if self.columns is None else _COMPARISON_PROBES
        results = np.array([self.holds(intervals, every, k / probes) for k in range(probes + 1)])
        probe, which = np.nonzero(results[1:] != results[:-1])
        before, width = results[probe, which], 1 / probes
        fraction: Floats = probe * np.float64(width)
        for _ in range(_BISECTIONS if len(which) else 0):
            width /= 2
            fraction += width * (self.holds(intervals, which, fraction + width) == before)
        inside = (fraction > 0) & (fraction + width < 1)
        return which[inside], fraction[inside]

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

    def evaluate(rows: Rows) -> ArrayLike:
        columns = {name: pd.Series(rows[name]) for name in names}
        if len(names) == 1 and names[0].endswith("state"):
            for word in words:
                require_known(word, [*_STATES, *columns[names[0]].cat.categories], "state")
        try:
            return pd.eval(text, engine="python", resolvers=[columns])
        except (TypeError, ValueError, NotImplementedError) as error:
            raise InputError(f"Cannot evaluate the condition {text!r}: {error}") from None

    return _Test(evaluate, names)


def _tests(node: _Logic | _Test) -> list[_Test]:
    if isinstance(node, _Test):
        return [node]
    return [test for operand in node.operands for test in _tests(operand)]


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
        cuts = [(np.arange(len(intervals)), np.zeros(len(intervals)))]
        cuts += [test.crossings(intervals) for test in _tests(self._root)]
        which, start = (np.concatenate(part) for part in zip(*cuts, strict=True))
        order = np.lexsort((start, which))
        which, start = which[order], start[order]
        end = np.where(np.diff(which, append=-1) == 0, np.roll(start, -1), 1.0)
        pieces = Pieces(which, start, end)[end > start]

        surely, maybe = _judge(self._root, intervals, pieces)
        undecided = pieces.which[maybe & ~surely]
        if len(undecided):
            step = intervals.chunk.step[intervals.row[undecided[0]]]
            remedy = f', or leave that step out with the condition "step_names != {step!r}"'
            raise intervals.unresolved_error(undecided[0], "tell when the condition holds", remedy)
        return pieces, surely
