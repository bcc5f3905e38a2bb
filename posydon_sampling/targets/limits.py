"""Limits such as ``'1 < orbital_period <= 10'``, parsed and never evaluated."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from posydon_sampling.targets.histories import Histories
from posydon_sampling.targets.names import TEXT_COLUMNS, TEXT_VALUES, require_column
from posydon_tracks.base.checks import is_number, require_known
from posydon_tracks.base.errors import InputError

MAX_LIMIT_LENGTH = 1000
_MIRRORED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE, ast.Eq: ast.Eq}


@dataclass(frozen=True)
class Range:
    """A numerical column lies between `low` and `high`, both included."""

    column: str
    low: float = -math.inf
    high: float = math.inf

    def excess(self, values: np.ndarray) -> np.ndarray:
        """Return how far values lie outside, in half-widths or in tenths of the only bound."""
        bound = self.low if math.isfinite(self.low) else self.high
        width = self.high - self.low
        scale = width / 2 if 0 < width < math.inf else abs(bound) / 10
        excess = np.maximum(np.maximum(self.low - values, values - self.high), 0.0)
        return np.where(np.isnan(excess), np.inf, excess / (scale if scale > 1e-300 else 1.0))


def distance(ranges: Sequence[Range], values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return how far values lie from the box of all `ranges`: 0 inside."""
    return reduce(np.hypot, (limit.excess(values[limit.column]) for limit in ranges), np.zeros(1))


@dataclass(frozen=True)
class Choice:
    """A text column has one of `values`, or none of them."""

    column: str
    values: tuple[str, ...]
    wanted: bool = True

    def holds(self, rows: Histories) -> np.ndarray:
        """Mark the rows that meet the limit."""
        return rows.is_one_of(self.column, self.values) == self.wanted


def parse_limit(text: object) -> Range | Choice:
    """Read one comparison of a column with constants."""
    malformed = InputError(
        f"Cannot read the limit {text!r:.200}. Compare one column with constants, as in "
        "'chirp_mass > 20', '1 < orbital_period <= 10' or \"CO_state == 'BH'\"; "
        "give several limits as a list."
    )
    if not isinstance(text, str) or len(text) > MAX_LIMIT_LENGTH:
        raise malformed
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        if not isinstance(tree, ast.Compare):
            raise malformed
        terms = [tree.left, *tree.comparators]
        [(place, column)] = [(i, t.id) for i, t in enumerate(terms) if isinstance(t, ast.Name)]
        constants = [ast.literal_eval(term) for term in terms if term is not terms[place]]
    except (SyntaxError, ValueError, TypeError):
        raise malformed from None
    require_column(column)
    if place > 1 or len(terms) - place > 2:
        raise malformed
    operators = [type(operator) for operator in tree.ops]
    if column in TEXT_COLUMNS:
        if len(operators) > 1 or operators[0] not in (ast.Eq, ast.NotEq, ast.In, ast.NotIn):
            raise malformed
        return _choice(column, operators[0], constants[0])
    if not all(map(is_number, constants)) or not set(operators) <= set(_MIRRORED):
        raise malformed
    if place == 1:
        operators[0] = _MIRRORED[operators[0]]
    return _range(column, operators, constants)


def intersect(ranges: list[Range]) -> list[Range]:
    """Return one range per column, refusing limits that no value meets."""
    merged: dict[str, Range] = {}
    for new in ranges:
        old = merged.get(new.column, new)
        both = Range(new.column, max(old.low, new.low), min(old.high, new.high))
        merged[new.column] = both
        if both.low > both.high:
            raise InputError(
                f"No binary can meet this target: {new.column} would have to be above "
                f"{both.low:g} and below {both.high:g}."
            )
    return list(merged.values())


def _choice(column: str, operator: type, constant: object) -> Choice:
    values = tuple(constant) if isinstance(constant, list | tuple | set) else (constant,)
    for value in values:
        if column in TEXT_VALUES:
            require_known(value, TEXT_VALUES[column], f"value of {column}")
    return Choice(column, tuple(map(str, values)), wanted=operator in (ast.Eq, ast.In))


def _range(column: str, operators: list[type], constants: list[float]) -> Range:
    low, high = -math.inf, math.inf
    for operator, constant in zip(operators, constants, strict=True):
        above, below = (math.nextafter(constant, way) for way in (math.inf, -math.inf))
        if operator in (ast.Gt, ast.GtE, ast.Eq):
            low = max(low, above if operator is ast.Gt else constant)
        if operator in (ast.Lt, ast.LtE, ast.Eq):
            high = min(high, below if operator is ast.Lt else constant)
    return Range(column, float(low), float(high))
