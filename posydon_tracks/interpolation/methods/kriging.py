"""Kriging: the weights that best predict a smooth function at a point from nodes near it."""

from typing import NamedTuple

import numpy as np

from posydon_tracks.common.compiled import njit

_REORDER = {"reassoc", "contract", "arcp"}


class Kernel(NamedTuple):
    """What is expected of a function of the grid's three coordinates, in spacings.

    It is a multiquadric field plus a trend. The trend is linear in those and in the last
    coordinate of the points, which may be a fourth (log M2), and quadratic in log M1.
    """

    second_axis: float  # how fast it varies along this axis, relative to log M1
    period_axis: float
    smoothness: float  # the length below which the field is smooth
    slope: float = 0.0  # the variances of the trend's coefficients
    mass_slopes: tuple[float, float] = (0.0, 0.0)
    mass_curvature: float = 0.0


@njit(cache=True, fastmath=_REORDER, error_model="numpy")
def covariances(
    point: np.ndarray, nodes: np.ndarray, points: np.ndarray, kernel: Kernel
) -> np.ndarray:
    """Return the covariances of differences from the first node, as a lower triangle.

    Row 0 is unused, and the last row is for `point`.
    """
    n = len(nodes) + 1
    x, y, z, u = np.empty((4, n))
    for k in range(n):
        place, origin = points[nodes[k]] if k < n - 1 else point, points[nodes[0]]
        x[k] = place[0] - origin[0]
        y[k] = kernel.second_axis * (place[1] - origin[1])
        z[k] = kernel.period_axis * (place[2] - origin[2])
        u[k] = place[-1] - origin[-1]
    floor = kernel.smoothness**2
    table = np.empty((n, n))
    reach = np.empty(n)
    for i in range(n):
        reach[i] = np.sqrt(x[i] ** 2 + y[i] ** 2 + z[i] ** 2 + floor)
        for j in range(i + 1):
            apart = np.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2 + floor)
            mass = x[i] * x[j]
            trend = kernel.slope * (y[i] * y[j] + z[i] * z[j])
            trend += mass * (kernel.mass_slopes[0] + kernel.mass_curvature * mass)
            trend += u[i] * u[j] * kernel.mass_slopes[1]
            table[i, j] = reach[i] + reach[j] - kernel.smoothness - apart + trend
    return table


@njit(cache=True, fastmath=_REORDER, error_model="numpy")
def kriging_weights(table: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1, given each node's noise variance.

    A node whose noise is infinite or NaN gets none, unless it is the first.
    """
    used = np.empty(len(noise), dtype=np.int64)
    n = 0
    for k in range(1, len(noise)):
        used[n] = k
        n += noise[k] < np.inf
    # Cholesky by hand: at this size a call to LAPACK costs more than the arithmetic.
    factor, solution = np.empty((n, n)), np.empty(n)
    for i in range(n):
        for j in range(i + 1):
            rest = table[used[i], used[j]] + noise[0] + (noise[used[i]] if i == j else 0.0)
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = 1 / np.sqrt(max(rest, 1e-12)) if i == j else rest * factor[j, j]
        rest = table[-1, used[i]] + noise[0]
        for k in range(i):
            rest -= factor[i, k] * solution[k]
        solution[i] = rest * factor[i, i]
    weights = np.zeros(len(noise))
    weights[0] = 1.0
    for i in range(n - 1, -1, -1):
        weights[used[i]] = weight = solution[i] * factor[i, i]
        weights[0] -= weight
        for k in range(i):
            solution[k] -= factor[i, k] * weight
    return weights


@njit(cache=True)
def squared_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the squared distance between two vectors."""
    total = 0.0
    for k in range(len(first)):
        total += (first[k] - second[k]) ** 2
    return total


@njit(cache=True)
def fading(point: np.ndarray, node: np.ndarray) -> float:
    """Return a factor for a node's noise that vanishes at the node, so that it is reproduced."""
    return min(1.0, 4 * squared_distance(point[:3], node[:3]))
