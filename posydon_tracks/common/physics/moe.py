"""The binaries of Moe & Di Stefano (2017, ApJS 230, 15), with that paper's equation numbers.

POSYDON draws them from tables: each binary takes the distributions of the nearest tabulated primary
mass and period. The equations are evaluated here on the same nodes and summed in the same way, so
the density is the one that POSYDON draws from. Tables run over primary mass, period and then the
variable itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.physics.distributions import Histograms

MOE_SCHEME = "Moe+17-PsandQs"
SHORTEST_PERIOD, LIGHTEST_STAR = 1.412, 0.08  # In days and Msun: where the paper's fits begin.
RATIOS = np.linspace(0.1, 1.0, 91)
_MASSES = 10 ** np.linspace(np.log10(0.8), np.log10(40.0), 101)
MASS_EDGES = np.r_[_MASSES[0], (_MASSES[1:] + _MASSES[:-1]) / 2]
"""The primary masses at which the distributions change, in Msun."""

_ECCENTRICITIES = 0.0001 + np.linspace(0.0, 0.99, 200)
_N_PERIODS = 158
_N_LIGHT_MASSES = 50  # Below the tables the mean mass ratio is smooth, and is interpolated.
_M1 = _MASSES[:, None]
_LOG_M1 = np.log10(_M1)
# Newton and Cotes' weights for one to four intervals.
_RULES = {
    1: np.array([1, 1]) / 2,
    2: np.array([1, 4, 1]) / 3,
    3: np.array([3, 9, 9, 3]) / 8,
    4: np.array([14, 64, 24, 64, 14]) / 45,
}


def uses_moe(settings: Mapping[str, Any]) -> bool:
    """Say whether any scheme names these binaries, which POSYDON takes as the choice for all."""
    keys = ["secondary_mass_scheme", "eccentricity_scheme"]
    if str(settings.get("orbital_scheme")).endswith("period"):
        keys.append("orbital_period_scheme")
    return any(settings.get(key) == MOE_SCHEME for key in keys)


@dataclass(frozen=True)
class MoeBinaries:
    """The inner companions with q > 0.1 in a range of log10 P; any other star counts as single.

    Below the tables, the binary fraction falls to 0 at the `lightest` star, in Msun, and no
    companion is lighter than that.
    """

    shortest: float
    longest: float
    lightest: float

    def binary_fraction(self, m1: Floats) -> Floats:
        """Return the share of these primaries that have a companion."""
        return np.minimum(self._frequency(m1), 1)

    def log_periods(self, m1: Floats) -> Histograms:
        """Return the distribution of log10 P in days for each primary."""
        highest = 1 / np.maximum(self._frequency(m1), 1)
        return Histograms(self._log_P, self._period_table, _nearest(_MASSES, m1), 0.0, highest)

    def ratios(self, m1: Floats, log_P: Floats) -> Histograms:
        """Return the distribution of the mass ratio for each primary and period."""
        ratios = Histograms(RATIOS, self._ratio_table, self._row(m1, log_P))
        return replace(ratios, lowest=ratios.cdf((m1 < _MASSES[0]) * self.lightest / m1))

    def eccentricities(self, m1: Floats, log_P: Floats) -> Histograms:
        """Return the distribution of the eccentricity for each primary and period."""
        return Histograms(_ECCENTRICITIES, self._eccentricity_table, self._row(m1, log_P))

    def mean_ratio(self, m1: Floats) -> Floats:
        """Return the mean mass ratio of the binaries with these primaries."""
        light = np.geomspace(min(self.lightest, _MASSES[0]), _MASSES[0], _N_LIGHT_MASSES)
        masses = np.r_[light, _MASSES][:, None]
        between = np.r_[self.shortest, (self._log_P[1:] + self._log_P[:-1]) / 2, self.longest]
        shares = np.diff(self.log_periods(masses).cdf(between))
        means = (shares * self.ratios(masses, self._log_P).mean).sum(axis=1)
        below, tabulated = means[: len(light)], means[len(light) :]
        return np.where(
            m1 < _MASSES[0], np.interp(m1, light, below), tabulated[_nearest(_MASSES, m1)]
        )

    def _frequency(self, m1: Floats) -> Floats:
        frequency = _integral(self._log_P, self._per_decade)[_nearest(_MASSES, m1)]
        if self.lightest >= _MASSES[0]:
            return frequency
        return frequency * np.interp(np.log(m1), np.log([self.lightest, _MASSES[0]]), [0, 1])

    def _row(self, m1: Floats, log_P: Floats) -> NDArray[np.intp]:
        return _nearest(_MASSES, m1) * _N_PERIODS + _nearest(self._log_P, log_P)

    @cached_property
    def _log_P(self) -> Floats:
        return np.linspace(self.shortest, self.longest, _N_PERIODS)

    @cached_property
    def _per_decade(self) -> Floats:
        """Inner companions with q > 0.1 per decade of period."""
        # Moe's own fit to the share of companions that are not the outer star of a triple.
        inner = 1 - 0.11 * np.maximum(self._log_P - 1.5, 0) ** 1.43 * (_M1 / 10) ** 0.56
        with_light_ones = _integral(RATIOS, _ratio_density(self._log_P))
        return _companion_frequency(self._log_P) * with_light_ones * np.maximum(inner, 0)

    @cached_property
    def _period_table(self) -> Floats:
        return _cumulative(self._per_decade)

    @cached_property
    def _ratio_table(self) -> Floats:
        return _cumulative(_ratio_density(self._log_P))

    @cached_property
    def _eccentricity_table(self) -> Floats:
        return _cumulative(_eccentricity_density(self._log_P))


def _companion_frequency(log_P: Floats) -> Floats:
    """Return the companions with q > 0.3 per decade of period (equations 20-23)."""
    close = 0.020 + 0.04 * _LOG_M1 + 0.07 * _LOG_M1**2
    middle = 0.039 + 0.07 * _LOG_M1 + 0.01 * _LOG_M1**2
    wide = 0.078 - 0.05 * _LOG_M1 + 0.04 * _LOG_M1**2
    slope, half_width = 0.018, 0.7
    knots = 1.0, 2.7 - half_width, 2.7 + half_width, 5.5
    values = close, middle - slope * half_width, middle + slope * half_width, wide
    return _through(log_P, knots, values) * np.exp(-0.3 * np.maximum(log_P - 5.5, 0))


def _ratio_density(log_P: Floats) -> Floats:
    """Return the density of mass ratios, which is 1 in all above q = 0.3 (equations 5-15)."""
    log_masses, beyond = np.log10([1.2, 3.5, 6.0]), np.maximum(log_P - 5.5, 0)
    large_slopes = (
        -0.5 - 0.3 * np.maximum(log_P - 5, 0),
        np.interp(log_P, (1, 4.5, 6.5), (-0.5, -1.2, -2.0)),
        np.interp(log_P, (1, 2, 4), (-0.5, -1.4, -2.0)),
    )
    small_slopes = (
        0.3,
        np.interp(log_P, (2.5, 5.5), (0.2, -0.7)) - 0.2 * beyond,
        np.interp(log_P, (1, 3, 5.6), (0.1, -0.2, -1.5)),
    )
    large, small = (
        _through(_LOG_M1, log_masses, slopes)[..., None] for slopes in (large_slopes, small_slopes)
    )
    widest_twin = np.maximum(8 - _M1, 1.5)
    twins = (0.3 - 0.15 * _LOG_M1) * np.clip((widest_twin - log_P) / (widest_twin - 1), 0, 1)

    is_large, is_twin, twins = RATIOS >= 0.3, np.where(RATIOS >= 0.95, 1.0, 0.0), twins[..., None]
    density = RATIOS**large
    density *= (1 - twins) / _integral(RATIOS[is_large], density[..., is_large])[..., None]
    density += twins * is_twin / _integral(RATIOS, is_twin)
    at_break = density[..., [is_large.argmax()]]
    density[..., ~is_large] = at_break * (RATIOS[~is_large] / 0.3) ** small
    return density


def _eccentricity_density(log_P: Floats) -> Floats:
    """Return a power law (equations 17, 18) that falls to 0 in the last fifth of its range (3)."""
    span, is_circular = np.maximum(log_P, 0.7) - 0.5, 10**log_P <= 2
    slope = _through(_LOG_M1, np.log10([3.0, 7.0]), (0.6 - 0.7 / span, 0.9 - 0.2 / span))
    slope = np.where(is_circular, -3.2, slope)  # So steep that nearly all lie in the first bin.
    highest = np.where(is_circular, np.inf, 1 - (10**log_P / 2) ** (-2 / 3))[:, None]
    last_of_law = np.maximum(np.searchsorted(_ECCENTRICITIES, 0.8 * highest) - 1, 0)
    taper = np.clip(5 * (1 - _ECCENTRICITIES / highest), 0, 1)
    return np.minimum(_ECCENTRICITIES, _ECCENTRICITIES[last_of_law]) ** slope[..., None] * taper


def _through(x: Floats, knots: Sequence[float] | Floats, values: Sequence[Any]) -> Floats:
    """`numpy.interp` for `values` that are arrays themselves."""
    parts = zip(np.eye(len(knots)), values, strict=True)
    return np.asarray(sum(np.interp(x, knots, unit) * value for unit, value in parts))


def _integral(x: Floats, y: Floats) -> Floats:
    """Integrate along the last axis over even steps, four intervals at a time."""
    weights = np.zeros(len(x))
    for start in range(0, len(x) - 1, 4):
        weights[start : start + 5] += _RULES[min(4, len(x) - 1 - start)]
    return y @ weights * (x[1] - x[0])


def _cumulative(density: Floats) -> Floats:
    """Return rows of cumulative distributions in which a bin has the density of its upper edge."""
    rows = density.reshape(-1, density.shape[-1])
    sums = np.zeros_like(rows)
    np.cumsum(rows[:, 1:], axis=1, out=sums[:, 1:])
    sums[sums[:, -1] == 0, 1:] = 1  # A range narrower than the first bin.
    return sums / sums[:, -1:]


def _nearest(nodes: Floats, values: Floats) -> NDArray[np.intp]:
    return np.searchsorted((nodes[1:] + nodes[:-1]) / 2, values)
