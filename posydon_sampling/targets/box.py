"""The box that numerical limits and observed values make."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from posydon_tracks.analysis.conditions import Clause
from posydon_tracks.common.checks import is_number
from posydon_tracks.common.errors import InputError


@dataclass(frozen=True)
class Range:
    """A numerical column lies between `low` and `high`, both included."""

    column: str
    low: float = -math.inf
    high: float = math.inf

    @property
    def scale(self) -> float:
        """The half-width, or a tenth of the only bound."""
        bound = self.low if math.isfinite(self.low) else self.high
        width = self.high - self.low
        scale = width / 2 if 0 < width < math.inf else abs(bound) / 10
        return scale if scale > 1e-300 else 1.0

    def excess(self, values: np.ndarray) -> np.ndarray:
        """Return how far values lie outside, in units of `scale`."""
        excess = np.maximum(np.maximum(self.low - values, values - self.high), 0.0)
        return np.where(np.isnan(excess), np.inf, excess / self.scale)


def distance(ranges: Sequence[Range], values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return how far values lie from the box of all `ranges`: 0 inside."""
    return reduce(np.hypot, (limit.excess(values[limit.column]) for limit in ranges), np.zeros(1))


def as_range(clause: Clause) -> Range | None:
    """Return the range that a clause stands for, if it compares one column with a number."""
    match getattr(clause, "test", None):
        case ast.Compare(ast.Name(column), [sign], [ast.Constant() | ast.UnaryOp() as number]):
            if not is_number(getattr(getattr(number, "operand", number), "value", None)):
                return None
            bound = float(ast.literal_eval(number))
            return {
                ast.Eq: Range(column, bound, bound),
                ast.GtE: Range(column, low=bound),
                ast.LtE: Range(column, high=bound),
                ast.Gt: Range(column, low=math.nextafter(bound, math.inf)),
                ast.Lt: Range(column, high=math.nextafter(bound, -math.inf)),
            }.get(type(sign))
    return None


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
