"""The orbit that a kick makes of a circular one, and the way back from that orbit to the kick.

Speeds are in units of the old orbital speed. The axes are x along the line between the stars,
y along the motion and z along the angular momentum, as in Kalogera (1996).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc, gammaincinv

from posydon_sampling.core.proposals.emulation.coordinates import EDGE, Chart, log_gaussian
from posydon_tracks.common.arrays import Floats

FARTHEST = 100.0  # No log separation lies beyond; keeps the exponential finite.


class Before(NamedTuple):
    """The old separation, the share of the total mass that stays, and the kicks' dispersion."""

    separation: Floats
    kept: Floats
    dispersion: Floats

    @classmethod
    def of(cls, logs: Floats) -> "Before":
        """Read the logs of separation, total mass, remnant, companion and dispersion, (k, 5)."""
        separation, total, remnant, companion, dispersion = np.exp(logs).T
        return cls(separation, ((remnant + companion) / total).clip(max=1), dispersion)


def kick_vector(points: Floats, first: int) -> Floats:
    """Return the standard Gaussian vector, (3, k), for the kick that begins in column `first`."""
    speed, azimuth, polar = points[:, first : first + 3].clip(EDGE, 1 - EDGE).T
    across, angle = 2 * np.sqrt(polar * (1 - polar)), 2 * np.pi * azimuth
    direction = np.array([across * np.sin(angle), 2 * polar - 1, across * np.cos(angle)])
    return np.sqrt(2 * gammaincinv(1.5, speed)) * direction


def new_orbit(before: Before, kick: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the old separation over the new, the semi-latus rectum over the old, and the tilt."""
    x, y, z = before.dispersion * kick + [[0], [1], [0]]
    rectum = (y**2 + z**2) / before.kept
    return 2 - rectum - x**2 / before.kept, rectum, np.arctan2(z, y)


class OrbitChart(Chart):
    """Has the new orbit's log separation, eccentricity and tilt in place of the kick.

    A measured orbit is a thin sheet among the kicks, and a small blob here. `before` predicts the
    old orbit from the birth, which has to be among the `columns`.
    """

    def __init__(
        self, columns: NDArray[np.intp], first: int, before: Callable[[Floats], Before]
    ) -> None:
        kick = first + np.arange(3)
        self._others, self._first, self._before = Chart(np.setdiff1d(columns, kick)), first, before
        self.columns = np.r_[self._others.columns, kick]

    def forward(self, points: Floats) -> tuple[Floats, Floats]:
        normal, log_prior = self._others.forward(points)
        before, kick = self._before(points), kick_vector(points, self._first)
        binding, rectum, tilt = new_orbit(before, kick)
        is_bound, binding = binding > 0, binding.clip(EDGE)
        eccentricity = np.sqrt((1 - binding * rectum).clip(EDGE))
        # Two kicks, with opposite x, give each orbit.
        jacobian = before.kept**2 * eccentricity / (before.dispersion**4 * abs(kick[0]) + EDGE**2)
        log_prior += np.where(is_bound, log_gaussian(kick.T) + np.log(jacobian), np.inf)
        orbit = np.log(before.separation / binding), eccentricity, tilt
        return np.column_stack([normal, *orbit]), log_prior

    def backward(self, coordinates: Floats, points: Floats, spare: Floats) -> Floats:
        points = self._others.backward(coordinates[:, :-3], points, spare)
        before, (log_separation, eccentricity, tilt) = self._before(points), coordinates[:, -3:].T
        binding = before.separation * np.exp(-log_separation.clip(-FARTHEST, FARTHEST))
        exists = (eccentricity > 0) & (abs(tilt) < np.pi) & (abs(log_separation) < FARTHEST)
        rectum = np.where(exists, 1 - eccentricity**2, np.nan) / binding
        with np.errstate(invalid="ignore"):  # No kick leads to an orbit that misses the old one.
            along, x = np.sqrt(before.kept * np.array([rectum, 2 - binding - rectum]))
        x, y, z = np.where(spare < 0.5, x, -x), along * np.cos(tilt) - 1, along * np.sin(tilt)
        speed = np.sqrt(x**2 + y**2 + z**2)
        points[:, self._first] = gammainc(1.5, (speed / before.dispersion) ** 2 / 2)
        points[:, self._first + 1] = np.arctan2(x, z) / (2 * np.pi) % 1
        points[:, self._first + 2] = (1 + y / speed) / 2
        return points
