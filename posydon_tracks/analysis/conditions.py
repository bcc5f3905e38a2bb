"""The one language of conditions, such as ``"CO_state == 'BH' and 1 < orbital_period <= 10"``.

It is that of pandas' queries, as far as they look at one row at a time. The text is parsed and
interpreted here, and never run as Python.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from posydon_tracks.analysis.columns import NO_TEXT, TEXT_COLUMNS, TEXT_VALUES
from posydon_tracks.analysis.rows import Rows
from posydon_tracks.common.arrays import Mask
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import (
    BOUND,
    COMPACT,
    FAILED_STATE,
    NOT_LIVING,
    STAR_STATES,
)

Condition = str | Callable[[Rows], ArrayLike]

MAX_LENGTH = 5000
IN_A_BOUND_PAIR = ("accretor_", "donor_")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow: np.float_power,
    ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
}  # fmt: skip
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_FUNCTIONS = (
    "abs", "sqrt", "exp", "expm1", "log", "log10", "log1p", "floor", "ceil", "arctan2",
    *(arc + name + h for arc in ("", "arc") for name in ("sin", "cos", "tan") for h in ("", "h")),
)  # fmt: skip
_TEXT_METHODS = ("contains", "startswith", "endswith", "match", "fullmatch")


@dataclass(frozen=True)
class Comparison:
    """The smallest part of a condition: an expression, or a function that may read any column.

    For ``column in words`` and its kin, `words` is set; `wanted` is False if they are negated.
    """

    test: ast.expr | Callable[[Any], ArrayLike]
    columns: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    wanted: bool = True

    def holds(self, rows: Rows) -> Mask:
        """Mark the rows that meet it."""
        if self.words:
            found = rows.is_one_of(self.columns[0], self.words)
            return found if self.wanted else ~found
        result = np.asarray(self.test(rows) if callable(self.test) else _evaluate(self.test, rows))
        if result.dtype != bool or result.ndim != 1:
            raise InputError("A condition must give True or False for each row.")
        return result


@dataclass(frozen=True)
class Logic:
    """Parts of a condition, joined by ``ast.And`` or ``ast.Or``; or one part under ``ast.Not``."""

    operator: type[ast.AST]
    parts: Sequence["Logic | Comparison"]

    def holds(self, rows: Rows) -> Mask:
        """Mark the rows that meet it."""
        return self.join([part.holds(rows) for part in self.parts])

    def join(self, results: Sequence[Mask]) -> Mask:
        """Return the result of the whole from those of its parts."""
        if self.operator is ast.Not:
            return ~results[0]
        return reduce(operator.and_ if self.operator is ast.And else operator.or_, results)


Clause = Logic | Comparison


def parse(conditions: Sequence[Condition]) -> Logic:
    """Return the clauses that must all hold for all `conditions` to hold."""
    return _all_of([_parse_one(condition) for condition in conditions])


def comparisons(clause: Clause) -> Iterator[Comparison]:
    """Yield every comparison within a clause."""
    if isinstance(clause, Comparison):
        yield clause
    else:
        for part in clause.parts:
            yield from comparisons(part)


def require_possible(condition: Logic, rows: Rows, named: Iterable[str]) -> None:
    """Refuse a state or event that is misspelt and not in `rows`, or that a role never has.

    `named` are the columns that are read together with the condition.
    """
    no_donor = set(NOT_LIVING) - ({"WD"} if rows.white_dwarf_donors else set())
    never = {"CO_state": set(STAR_STATES) - set(COMPACT), "donor_state": no_donor}
    has_roles = any(name.startswith(IN_A_BOUND_PAIR) for name in named)
    for one in (one for one in comparisons(condition) if one.words):
        (column,) = one.columns
        for word in one.words:
            if word not in TEXT_VALUES.get(column, [word]) and not np.any(rows[column] == word):
                require_known(word, TEXT_VALUES[column], f"value of {column}")
        if one.wanted and set(one.words) <= never.get(column, set()):
            raise InputError(
                f"{column} is never {one.words[0]!r}: CO_* is a compact object, and donor_* a "
                "living star. Use S1_* and S2_*, or a target's white_dwarf_donors."
            )
        if column == "state" and one.wanted and not set(one.words) & set(BOUND):
            if one.words == (FAILED_STATE,):
                raise InputError("No condition is judged on the row of a failure; see oneline.")
            if has_roles and one in condition.parts:
                raise InputError(
                    f"A binary that is {one.words[0]!r} has no accretor or donor. Use CO_*, "
                    "CO_companion_*, S1_* or S2_*."
                )


def _all_of(clauses: Sequence[Clause]) -> Logic:
    nested = (c.parts if isinstance(c, Logic) and c.operator is ast.And else [c] for c in clauses)
    return Logic(ast.And, [part for parts in nested for part in parts])


def _parse_one(condition: Condition) -> Clause:
    if callable(condition):
        return Comparison(condition)
    problem = "write it as text, such as \"state == 'RLO2'\""
    if isinstance(condition, str) and len(condition) <= MAX_LENGTH:
        # As in pandas, & and | bind as loosely as the words, except between quotes.
        words = {"&": " and ", "|": " or "}
        text = re.sub(r"""(['"]).*?\1|[&|]""", lambda m: words.get(m[0], m[0]), condition)
        try:
            return _clause(ast.parse(f"({text}\n)", mode="eval").body)
        except (SyntaxError, RecursionError) as error:
            problem = error.args[0]
    raise InputError(f"Cannot read the condition {condition!r:.200}: {problem}.")


def _clause(node: ast.expr) -> Clause:
    """Split off the logic, and write each comparison with its column on the left."""
    match node:
        case ast.BoolOp(joint, values):
            parts = [_clause(value) for value in values]
            return _all_of(parts) if isinstance(joint, ast.And) else Logic(ast.Or, parts)
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            return Logic(ast.Not, [_clause(operand)])
        case ast.Call(ast.Attribute(value, "between"), [low, high], []):
            return _clause(ast.Compare(low, [ast.LtE(), ast.LtE()], [value, high]))
        case ast.Call(ast.Attribute(value, "isin"), [choices], []):
            return _clause(ast.Compare(value, [ast.In()], [choices]))
        case ast.Compare(left, signs, others) if len(signs) > 1:
            links = zip(pairwise([left, *others]), signs, strict=True)
            return _all_of([_clause(ast.Compare(a, [sign], [b])) for (a, b), sign in links])
        case ast.Compare(left, [sign], [right]) if not (
            _columns(left) or isinstance(sign, ast.In | ast.NotIn)
        ):
            node = ast.Compare(right, [_MIRRORED.get(type(sign), type(sign))()], [left])
    if not (columns := _columns(node)):
        raise InputError(f"The condition {ast.unparse(node)!r} names no column.")
    match node:
        case ast.Compare(
            ast.Name(name), [ast.Eq() | ast.In() | ast.NotEq() | ast.NotIn() as sign], [right]
        ) if name in TEXT_COLUMNS:
            items = getattr(right, "elts", [right])
            words: tuple[Any, ...] = tuple(getattr(one, "value", None) for one in items)
            if words and all(isinstance(word, str) for word in words):
                return Comparison(node, columns, words, isinstance(sign, ast.Eq | ast.In))
    return Comparison(node, columns)


def _columns(node: ast.expr) -> tuple[str, ...]:
    called = {call.func for call in ast.walk(node) if isinstance(call, ast.Call)}
    names = (one.id for one in ast.walk(node) if isinstance(one, ast.Name) and one not in called)
    return tuple(dict.fromkeys(names))


def _evaluate(node: ast.expr, rows: Rows) -> Any:
    try:
        with np.errstate(all="ignore"):
            return _value(node, rows)
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, OverflowError, re.error) as error:
        raise InputError(f"Cannot evaluate the condition {ast.unparse(node)!r}: {error}") from None


def _value(node: ast.expr, rows: Rows) -> Any:
    match node:
        case ast.Name(name):
            return rows[name]
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return tuple(_value(item, rows) for item in items)
        case ast.Compare(left, [sign], [right]):
            return _compare(_value(left, rows), type(sign), _value(right, rows))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand, rows))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, rows), _value(right, rows))
        case ast.Call(ast.Name(f), given, []) if f in _FUNCTIONS and len(given) == vars(np)[f].nin:
            return vars(np)[f](*(_value(one, rows) for one in given))
        case ast.Call(ast.Attribute(operand, "abs"), [], []):
            return np.abs(_value(operand, rows))
        case ast.Call(ast.Attribute(operand, "isna" | "isnull" | "notna" | "notnull" as asked), []):
            column = pd.Series(_value(operand, rows))
            return (column.isna() | column.isin(NO_TEXT)).to_numpy() == asked.startswith("is")
        case ast.Call(ast.Attribute(ast.Attribute(text, "str"), f), given) if f in _TEXT_METHODS:
            options = {str(one.arg): _value(one.value, rows) for one in node.keywords}
            method = getattr(pd.Series(_value(text, rows)).str, f)
            return method(*(_value(one, rows) for one in given), **{"na": False} | options)
    raise TypeError(f"{ast.unparse(node)} is not part of the language.")


def _compare(left: Any, sign: type, right: Any) -> Any:
    is_list = isinstance(right, tuple) or sign in (ast.In, ast.NotIn)
    sides = [left, *(right if isinstance(right, tuple) else [right])]
    kinds = {np.asarray(side).dtype.kind in "OUS" for side in sides}
    is_ordering = sign not in (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
    if is_list and not isinstance(right, tuple):
        raise TypeError("'in' needs a list on its right.")
    if len(kinds) > 1 or (is_ordering and (is_list or True in kinds or sign not in _OPERATORS)):
        raise TypeError("compare numbers with numbers, and text with text by ==, != or in.")
    if not (is_list or True in kinds):
        return _OPERATORS[sign](left, right)
    found = reduce(operator.or_, (left == side for side in sides[1:]), np.zeros(len(left), bool))
    return found == (sign in (ast.Eq, ast.In))
