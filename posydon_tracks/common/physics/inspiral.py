"""The decay of an orbit by gravitational radiation (Peters 1964, Phys. Rev. 136, B1224).

Every orbit runs along one curve, on which the separation and the time left until the merger are
fixed functions of the eccentricity, apart from a scale. The curve is tabulated against
z = ln(e / sqrt(1 - e^2)), in which both logarithms are straight towards e = 0 and e = 1.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.physics.constants import MSUN, RSUN, YEAR, C, G, separation_from_period

_CIRCULAR_YEARS = 5 / 256 * C**5 * RSUN**4 / (G * MSUN) ** 3 / YEAR  # equations 5.9 and 5.10
_NODES = np.linspace(-12, 18, 30_001)  # of z; gives times to a part in a million
_CIRCULAR = 1e-100  # stands for an eccentricity of 0
_LOWEST_NODE = -1000.0


class _Curve(NamedTuple):
    z: Floats
    ln_separation: Floats
    ln_time_left: Floats


@cache
def _curve() -> _Curve:
    """Tabulate equations 5.11 and 5.14; in a circular orbit the time is the separation^4."""
    e, one_minus_e2 = _eccentricity(_NODES), 1 / (1 + np.exp(2 * _NODES))
    harmonics = 1 + 121 / 304 * e**2
    separation = e ** (12 / 19) / one_minus_e2 * harmonics ** (870 / 2299)
    slope = 48 / 19 * e ** (48 / 19) * harmonics ** (1181 / 2299) / np.sqrt(one_minus_e2)
    steps = np.sqrt(slope[1:] * slope[:-1]) * np.diff(_NODES)
    return _Curve(
        np.r_[_LOWEST_NODE, _NODES],
        np.r_[12 / 19 * _LOWEST_NODE, np.log(separation)],
        np.r_[48 / 19 * _LOWEST_NODE, np.log(np.r_[separation[0] ** 4, steps].cumsum())],
    )


def _eccentricity(z: Floats) -> Floats:
    return np.exp(z) / np.sqrt(1 + np.exp(2 * z))


def _place(eccentricity: ArrayLike) -> tuple[Floats, Floats]:
    """Return the logarithms of the curve's separation and time left at an eccentricity."""
    curve, e = _curve(), np.maximum(eccentricity, _CIRCULAR)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.log(e) - np.log1p(-(e**2)) / 2
    return np.interp(z, curve.z, curve.ln_separation), np.interp(z, curve.z, curve.ln_time_left)


def merger_time(
    mass_1: ArrayLike, mass_2: ArrayLike, period: ArrayLike, eccentricity: ArrayLike
) -> Floats:
    """Return the years until two point masses merge, from Msun and days."""
    total, product = np.add(mass_1, mass_2), np.multiply(mass_1, mass_2)
    circular: Floats = separation_from_period(total, period) ** 4 / (total * product)
    ln_separation, ln_time_left = _place(eccentricity)
    return _CIRCULAR_YEARS * circular * np.exp(ln_time_left - 4 * ln_separation)


def time_left_at(eccentricity: ArrayLike, period_ratio: ArrayLike) -> Floats:
    """Return the share of its merger time that an orbit has left at a share of its period."""
    curve, (ln_separation, ln_time_left) = _curve(), _place(eccentricity)
    ln_separation = ln_separation + 2 / 3 * np.log(period_ratio)
    return np.exp(np.interp(ln_separation, curve.ln_separation, curve.ln_time_left) - ln_time_left)


def orbit_at(eccentricity: ArrayLike, time_left: ArrayLike) -> tuple[Floats, Floats]:
    """Return the share of its period, and the eccentricity, at a share of the merger time left."""
    curve, (ln_separation, ln_time_left) = _curve(), _place(eccentricity)
    z = np.interp(ln_time_left + np.log(time_left), curve.ln_time_left, curve.z)
    period_ratio = np.exp(1.5 * (np.interp(z, curve.z, curve.ln_separation) - ln_separation))
    return period_ratio, np.where(np.greater(eccentricity, 0), _eccentricity(z), 0.0)
