"""The box that numerical limits and observed values make, and how near histories come to it."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from posydon_tracks.analysis.columns import ALL_COLUMNS, TEXT_COLUMNS, unknown_column
from posydon_tracks.analysis.conditions import Clause
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import Histories
from posydon_tracks.common.checks import is_number
from posydon_tracks.common.errors import InputError

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)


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


@dataclass(frozen=True)
class Measurement:
    """A value with Gaussian errors, which may differ below and above."""

    column: str
    value: float
    minus: float
    plus: float

    def range(self, n_sigma: float) -> Range:
        """Return the range that counts as a match."""
        low, high = self.value - n_sigma * self.minus, self.value + n_sigma * self.plus
        return Range(self.column, low, high)


def parse_measurements(observed: object) -> list[Measurement]:
    """Read ``{column: (value, sigma)}`` or ``{column: (value, minus, plus)}``."""
    if not isinstance(observed, Mapping):
        raise InputError(
            f"observed must be like {{'orbital_period': (5.6, 0.1)}}, not {observed!r}."
        )
    measurements = []
    for column, numbers in observed.items():
        if column not in (*ALL_COLUMNS, *TEXT_COLUMNS):
            raise unknown_column(column)
        if column in TEXT_COLUMNS:
            raise InputError(f"{column} is text and cannot be measured; put it in the limits.")
        shaped = isinstance(numbers, list | tuple) and len(numbers) in (2, 3)
        if not shaped or not all(map(is_number, numbers)) or min(numbers[1:]) <= 0:
            raise InputError(
                f"The observed {column} must be (value, sigma) or (value, minus, plus) with "
                f"positive errors, not {numbers!r}."
            )
        measurements.append(Measurement(column, *map(float, (*numbers[:2], numbers[-1]))))
    return measurements


def likelihood(measurements: Sequence[Measurement], values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return exp(-chi^2 / 2) for each set of values."""
    offsets = ((m, values[m.column] - m.value) for m in measurements)
    return np.exp(-0.5 * sum((x / np.where(x < 0, m.minus, m.plus)) ** 2 for m, x in offsets))


class Segments:
    """The straight lines of the resolved `Intervals` between two `eligible` rows."""

    def __init__(self, rows: Histories, eligible: np.ndarray, ranges: Sequence[Range]) -> None:
        for limit in ranges:
            eligible = eligible & np.isfinite(rows[limit.column])
        every = Intervals(rows)
        intervals = every[every.resolved & eligible[every.row - 1] & eligible[every.row]]
        self.binary, self._duration, self._ranges = intervals.binary, intervals.duration, ranges
        ends = {limit.column: intervals.ends(limit.column) for limit in ranges}
        self._start = {name: start for name, (start, _) in ends.items()}
        self._change = {name: end - start for name, (start, end) in ends.items()}
        self._enters, self._leaves = self._part_inside()

    def distance(self) -> np.ndarray:
        """Return how near each line comes to the box: 0 if it passes through."""
        tried = np.clip([self._enters, self._leaves, (self._enters + self._leaves) / 2], 0, 1)
        nearest = distance(self._ranges, self._at(tried))
        missed = np.maximum(nearest.min(axis=0), np.finfo(float).tiny)
        return np.where(self._enters <= self._leaves, 0.0, missed)

    def integrated_likelihood(self, measurements: Sequence[Measurement]) -> np.ndarray:
        """Return each line's integral of the likelihood over its time in the box, in years."""
        share = np.maximum(self._leaves - self._enters, 0.0)
        inside = np.flatnonzero(share)
        nodes = self._enters[inside] + share[inside] * (_NODES[:, None] + 1) / 2
        share[inside] *= _NODE_WEIGHTS @ likelihood(measurements, self._at(nodes, inside)) / 2
        return share * self._duration

    def _at(self, fraction: np.ndarray, lines: Any = slice(None)) -> dict[str, np.ndarray]:
        return {
            name: start[lines] + fraction * self._change[name][lines]
            for name, start in self._start.items()
        }

    def _part_inside(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the fractions of each line at which it enters and leaves the box."""
        enters, leaves = np.zeros(len(self.binary)), np.ones(len(self.binary))
        for limit in self._ranges:
            start, change = self._start[limit.column], self._change[limit.column]
            moves = change != 0
            gaps = np.array([limit.low - start, limit.high - start])
            with np.errstate(over="ignore"):
                edges = gaps / np.where(moves, change, 1)
            stays_out = (start < limit.low) | (start > limit.high)
            enters = np.maximum(enters, np.where(moves, edges.min(axis=0), 2.0 * stays_out))
            leaves = np.minimum(leaves, np.where(moves, edges.max(axis=0), 1.0))
        return np.minimum(enters, 2.0), np.maximum(leaves, -1.0)
