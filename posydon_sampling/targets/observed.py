"""An observed system: a box around its measurements, and the tracks that pass through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from posydon_sampling.targets.histories import Histories
from posydon_sampling.targets.limits import Range, distance
from posydon_sampling.targets.names import STARS, TEXT_COLUMNS, require_column
from posydon_tracks.base.checks import is_number
from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.columns import ON_ABOVE
from posydon_tracks.physics.states import NOT_LIVING

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)


@dataclass(frozen=True)
class Measurement:
    """A value with Gaussian errors, which may differ below and above."""

    column: str
    value: float
    minus: float
    plus: float

    def box(self, n_sigma: float) -> Range:
        """Return the range that counts as a match."""
        return Range(
            self.column, self.value - n_sigma * self.minus, self.value + n_sigma * self.plus
        )

    def chi_squared(self, values: np.ndarray) -> np.ndarray:
        """Return the squared offset in units of the error."""
        offset = values - self.value
        return (offset / np.where(offset < 0, self.minus, self.plus)) ** 2


def parse_measurements(observed: object) -> list[Measurement]:
    """Read ``{column: (value, sigma)}`` or ``{column: (value, minus, plus)}``."""
    if not isinstance(observed, Mapping):
        raise InputError(
            f"observed must be like {{'orbital_period': (5.6, 0.1)}}, not {observed!r}."
        )
    measurements = []
    for column, numbers in observed.items():
        require_column(column)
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
    return np.exp(-0.5 * sum(m.chi_squared(values[m.column]) for m in measurements))


class Segments:
    """The straight lines between neighbouring rows of one phase.

    Two rows are of one phase if both are `eligible`, time passes between them, and neither
    star collapses. Supernovae and common envelopes take no time, so no line spans one.
    """

    def __init__(self, rows: Histories, eligible: np.ndarray, ranges: Sequence[Range]) -> None:
        duration = np.diff(rows["time"])
        joined = eligible[:-1] & eligible[1:] & (duration > 0) & ~rows.is_last()[:-1]
        # A merger's first row still holds both stars.
        for flag in (
            *(rows.is_one_of(f"{star}_state", NOT_LIVING) for star in STARS),
            rows["state"] == "merged",
        ):
            joined &= flag[:-1] == flag[1:]
        for limit in ranges:
            column = rows[limit.column]
            joined &= np.isfinite(column[:-1]) & np.isfinite(column[1:])
            if "lg_" in limit.column or "log_L" in limit.column:
                joined &= (column[:-1] > ON_ABOVE) == (column[1:] > ON_ABOVE)
        first = np.flatnonzero(joined)
        self.binary = rows.binary[first]
        self._ranges = ranges
        self._duration = duration[first]
        self._start = {limit.column: rows[limit.column][first] for limit in ranges}
        self._change = {name: rows[name][first + 1] - start for name, start in self._start.items()}
        self._enters, self._leaves = self._part_inside()

    def distance(self) -> np.ndarray:
        """Return how near each line comes to the box: 0 if it passes through."""
        tried = np.clip([self._enters, self._leaves, (self._enters + self._leaves) / 2], 0, 1)
        nearest = distance(self._ranges, self._at(tried))
        missed = np.maximum(nearest.min(axis=0), np.finfo(float).tiny)
        return np.where(self._enters <= self._leaves, 0.0, missed)

    def exposure(self, measurements: Sequence[Measurement]) -> np.ndarray:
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
