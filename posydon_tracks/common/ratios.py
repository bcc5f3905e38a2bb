"""Ratios, fractions and differences of weighted sums, with intervals made from the sums' own.

This is the method of variance estimates recovery (MOVER): each arm of a sum's interval stands for
its error on that side. So the results allow for binaries that were never drawn, as the sums do.
"""

import numpy as np

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.weighted_sum import ERRORS_TO_HIGH_END, Estimate, quotient


def correlation(products: Floats, squares: Floats, other_squares: Floats) -> Floats:
    """Return how alike two sums scatter, from the sums over binaries of their terms' products."""
    return quotient(products, np.sqrt(squares) * np.sqrt(other_squares)).clip(-1, 1)


def ratio(a: Estimate, b: Estimate, correlated: Floats | float = 0.0) -> Estimate:
    """Return a / b, given their `correlation`. Where b is 0, it is NaN and has no high end."""
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.where(b.value > 0, np.divide(a.value, b.value), np.nan)
        low, high = _least_ratio(a, b, correlated), 1 / _least_ratio(b, a, correlated)
        scatter = (
            error_of_difference(_standard_error(a), value * _standard_error(b), correlated)
            / b.value
        )
    return _estimate(value, scatter, low, high, a, b)


def fraction(part: Estimate, rest: Estimate, correlated: Floats | float = 0.0) -> Estimate:
    """Return part / (part + rest), given their `correlation`. Where both are 0, it is NaN."""
    low, left = _least_ratio(part, rest, correlated), _least_ratio(rest, part, correlated)
    with np.errstate(invalid="ignore"):
        value = np.divide(part.value, whole := part.value + rest.value)
        errors = (1 - value) * _standard_error(part), value * _standard_error(rest)
        scatter = error_of_difference(*errors, correlated) / whole
    low, high = low / (1 + low), 1 / (1 + left)
    # A fraction is known as well as its complement.
    scatter = np.maximum(scatter, (value - low) / ERRORS_TO_HIGH_END)
    return _estimate(value, scatter, low, high, part, part)


def difference(a: Estimate, b: Estimate, correlated: Floats | float = 0.0) -> Estimate:
    """Return a - b, given their `correlation`."""
    value = a.value - b.value
    down = error_of_difference(a.value - a.low, b.high - b.value, correlated)
    up = error_of_difference(a.high - a.value, b.value - b.low, correlated)
    scatter = error_of_difference(_standard_error(a), _standard_error(b), correlated)
    scatter = np.maximum(scatter, down / ERRORS_TO_HIGH_END)
    return _estimate(value, scatter, value - down, value + up, a, b)


def _least_ratio(a: Estimate, b: Estimate, correlated: Floats | float) -> Floats:
    """Return the factor at which the interval of a - factor * b starts at 0."""
    down, up = a.value - a.low, b.high - b.value
    # The roots of (a - x b)^2 = down^2 + (x up)^2 - 2 x correlated down up, in units near 1.
    top, down = quotient(a.value, a.high), quotient(down, a.high)
    bottom, up = quotient(b.value, b.high), quotient(up, b.high)
    constant, half = top**2 - down**2, top * bottom - correlated * down * up
    root = np.sqrt((half**2 - constant * (bottom**2 - up**2)).clip(0))
    return quotient(constant, half + root) * quotient(a.high, b.high)


def _standard_error(found: Estimate) -> Floats:
    """Return the bare scatter of a sum, without the allowance for binaries that were not drawn."""
    return np.minimum(found.error, quotient(found.value, np.sqrt(found.effective_binaries)))


def error_of_difference(one: Floats, other: Floats, correlated: Floats | float) -> Floats:
    """Return the error of a difference."""
    return np.sqrt(np.maximum(one**2 + other**2 - 2 * correlated * one * other, 0))


def _estimate(
    value: Floats, scatter: Floats, low: Floats, high: Floats, a: Estimate, b: Estimate
) -> Estimate:
    error = np.maximum(scatter, (high - value) / ERRORS_TO_HIGH_END)
    return Estimate(value, error, low, high, np.minimum(a.effective_binaries, b.effective_binaries))
