"""One-dimensional distributions, each with its inverse cumulative map and its density."""

from dataclasses import dataclass
from math import log
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from posydon_tracks.common.arrays import Floats


class Distribution(Protocol):
    """What a prior needs of a variable; scipy's frozen distributions qualify."""

    def ppf(self, quantile: Floats, /) -> Floats:
        """Return the values at these quantiles."""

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

    def pdf(self, value: Floats) -> Floats:
        return np.interp(value, self._x, self._y)


def integration_nodes(edges: Floats, order: int = 6) -> tuple[Floats, Floats]:
    """Return Gauss-Legendre nodes and weights for each interval between `edges`."""
    nodes, weights = special.roots_legendre(order)
    half_widths = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half_widths * (nodes + 1)).ravel(), (half_widths * weights).ravel()
