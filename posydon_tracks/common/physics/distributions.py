"""One-dimensional distributions, each with its cumulative map, the inverse, and its density."""

from dataclasses import dataclass
from math import log
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from posydon_tracks.common.arrays import Floats, Mask


class Distribution(Protocol):
    """What a prior needs of a variable; scipy's frozen distributions qualify."""

    def ppf(self, quantile: Floats, /) -> Floats:
        """Return the values at these quantiles."""

    def cdf(self, value: Floats, /) -> Floats:
        """Return the quantiles of these values: 0 below the support, and 1 above."""

    def pdf(self, value: Floats, /) -> Floats:
        """Return the density at values inside the support."""


@dataclass(frozen=True)
class PowerLaw:
    """Density proportional to ``x**slope`` between `low` and `high`."""

    slope: float
    low: float
    high: float

    @property
    def area(self) -> float:
        """The integral of ``x**slope`` over the range."""
        power = self.slope + 1
        return (self.high**power - self.low**power) / power if power else log(self.high / self.low)

    @property
    def mean(self) -> float:
        """The mean of ``x``."""
        return PowerLaw(self.slope + 1, self.low, self.high).area / self.area

    def ppf(self, quantile: Floats) -> Floats:
        power = self.slope + 1
        return (self.low**power + quantile * power * self.area) ** (1 / power)

    def cdf(self, value: Floats) -> Floats:
        power = self.slope + 1
        ends = self.low**power, self.high**power
        inner = (np.maximum(value, self.low) ** power - ends[0]) / (ends[1] - ends[0] or 1.0)
        return np.where(value <= self.low, 0.0, np.where(value >= self.high, 1.0, inner))

    def pdf(self, value: Floats) -> Floats:
        return value**self.slope / self.area


class FlatThenPowerLaw:
    """Density proportional to ``max(x, knee)**slope`` between `low` and `high`."""

    def __init__(self, slope: float, knee: float, low: float, high: float) -> None:
        self._slope, self._knee, self._low = slope, knee, low
        self._tail = PowerLaw(slope, max(knee, low), max(knee, high))
        self._flat_area = knee**slope * max(min(knee, high) - low, 0.0)
        self._area = self._flat_area + self._tail.area

    def ppf(self, quantile: Floats) -> Floats:
        area = quantile * self._area
        past_knee = np.maximum(area - self._flat_area, 0.0) / (self._tail.area or 1.0)
        flat = self._low + area / self._knee**self._slope
        return np.where(area <= self._flat_area, flat, self._tail.ppf(past_knee))

    def cdf(self, value: Floats) -> Floats:
        flat = np.clip((value - self._low) * self._knee**self._slope, 0, self._flat_area)
        return (flat + self._tail.area * self._tail.cdf(value)) / self._area

    def pdf(self, value: Floats) -> Floats:
        return np.maximum(value, self._knee) ** self._slope / self._area


class PiecewiseLinear:
    """Density that runs straight between the points (`x`, `y`); a repeated `x` is a step."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self._x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        areas = np.diff(self._x) * (y[1:] + y[:-1]) / 2
        self._y = y / areas.sum()
        self._cumulative = np.concatenate([[0.0], np.cumsum(areas)]) / areas.sum()

    def ppf(self, quantile: Floats) -> Floats:
        inner = self._cumulative[1:-1]
        left = np.searchsorted(inner, quantile, side="right")
        area, height = quantile - self._cumulative[left], self._y[left]
        slope = (self._y[left + 1] - height) / (self._x[left + 1] - self._x[left])
        end_height = np.sqrt(np.maximum(height**2 + 2 * slope * area, 0.0))
        return self._x[left] + 2 * area / np.maximum(height + end_height, np.finfo(float).tiny)

    def cdf(self, value: Floats) -> Floats:
        left = np.searchsorted(self._x[1:-1], value, side="right")
        area = (value - self._x[left]) * (self._y[left] + self.pdf(value)) / 2
        return np.where(value >= self._x[-1], 1.0, np.maximum(self._cumulative[left] + area, 0.0))

    def pdf(self, value: Floats) -> Floats:
        return np.interp(value, self._x, self._y)


@dataclass(frozen=True)
class Uniform:
    """Flat between `low` and `high`, which may differ from one value to the next."""

    low: Floats | float
    high: Floats | float

    def ppf(self, quantile: Floats) -> Floats:
        return self.low + quantile * (self.high - self.low)

    def cdf(self, value: Floats) -> Floats:
        return np.clip((value - self.low) / (self.high - self.low), 0, 1)

    def pdf(self, value: Floats) -> Floats:
        return np.ones_like(value) / (self.high - self.low)


@dataclass(frozen=True)
class Scaled:
    """A variable times a `factor` for each value, as a companion's mass is a mass ratio's."""

    variable: Distribution
    factor: Floats

    def ppf(self, quantile: Floats) -> Floats:
        return self.factor * self.variable.ppf(quantile)

    def cdf(self, value: Floats) -> Floats:
        return self.variable.cdf(value / self.factor)

    def pdf(self, value: Floats) -> Floats:
        return self.variable.pdf(value / self.factor) / self.factor


@dataclass(frozen=True)
class Either:
    """One distribution for the values that `is_first` marks, and another for the rest."""

    is_first: Mask
    first: Distribution
    second: Distribution

    def ppf(self, quantile: Floats) -> Floats:
        return np.where(self.is_first, self.first.ppf(quantile), self.second.ppf(quantile))

    def cdf(self, value: Floats) -> Floats:
        return np.where(self.is_first, self.first.cdf(value), self.second.cdf(value))

    def pdf(self, value: Floats) -> Floats:
        return np.where(self.is_first, self.first.pdf(value), self.second.pdf(value))


@dataclass(frozen=True)
class Histograms:
    """A histogram for each value, picked from a table of them.

    Attributes
    ----------
    edges : (n,) float
    table : (m, n) float
        Cumulative distributions at the edges, from 0 to 1.
    row : int array
        Which of them each value has.
    lowest, highest : float or array
        The quantiles of that row between which the value lies.
    """

    edges: Floats
    table: Floats
    row: NDArray[np.intp]
    lowest: Floats | float = 0.0
    highest: Floats | float = 1.0

    @property
    def mean(self) -> Floats:
        """The mean of each histogram."""
        below = np.array([self._below(edge) for edge in range(len(self.edges))]).clip(max=1)
        return np.tensordot((self.edges[1:] + self.edges[:-1]) / 2, np.diff(below, axis=0), 1)

    def ppf(self, quantile: Floats) -> Floats:
        left = np.zeros(np.shape(quantile), np.intp)
        for step in 2 ** np.arange(len(self.edges).bit_length())[::-1]:
            tried = np.minimum(left + step, len(self.edges) - 2)
            left = np.where(self._below(tried) <= quantile, tried, left)
        density = np.maximum(self._density(left), np.finfo(float).tiny)
        return self.edges[left] + (quantile - self._below(left)) / density

    def cdf(self, value: Floats) -> Floats:
        left = np.searchsorted(self.edges[1:-1], value, side="right")
        inner = self._below(left) + (value - self.edges[left]) * self._density(left)
        return np.where(value >= self.edges[-1], 1.0, inner.clip(0, 1))

    def pdf(self, value: Floats) -> Floats:
        return self._density(np.searchsorted(self.edges[1:-1], value, side="right"))

    def _below(self, edge: NDArray[np.intp] | int) -> Floats:
        width = np.maximum(self.highest - self.lowest, np.finfo(float).eps)
        return np.maximum(self.table[self.row, edge] - self.lowest, 0) / width

    def _density(self, left: NDArray[np.intp]) -> Floats:
        width = self.edges[left + 1] - self.edges[left]
        return (self._below(left + 1) - self._below(left)) / width


def integration_nodes(edges: Floats, order: int = 6) -> tuple[Floats, Floats]:
    """Return Gauss-Legendre nodes and weights for each interval between `edges`."""
    nodes, weights = special.roots_legendre(order)
    half_widths = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half_widths * (nodes + 1)).ravel(), (half_widths * weights).ravel()
