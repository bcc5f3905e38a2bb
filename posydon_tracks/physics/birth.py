"""The laws that POSYDON draws masses and periods from, and the galaxy that it weighs them by."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from posydon_tracks.base.arrays import Floats
from posydon_tracks.physics.distributions import (
    Distribution,
    FlatThenPowerLaw,
    PiecewiseLinear,
    PowerLaw,
)

POWER_LAW_SLOPES = {"Salpeter": -2.35, "Kroupa1993": -2.7}
MASS_SCHEMES = (*POWER_LAW_SLOPES, "Kroupa2001")
KROUPA_BREAKS = (0.08, 0.5)
KROUPA_GRID_POINTS = 2000
PERIOD_SCHEME = "Sana+12_period_extended"
SANA_LOWEST_MASS = 15.0
"""Up to this primary mass, in Msun, periods are flat in the logarithm."""

ALL_STARS: Mapping[str, Any] = {
    "binary_fraction_scheme": "const",
    "binary_fraction_const": 0.7,
    "primary_mass_scheme": "Kroupa2001",
    "primary_mass_min": 0.01,
    "primary_mass_max": 200,
    "secondary_mass_scheme": "flat_mass_ratio",
    "secondary_mass_min": 0.01 * 0.05,
    "secondary_mass_max": 200,
    "orbital_scheme": "period",
    "orbital_period_scheme": PERIOD_SCHEME,
    "orbital_period_min": 0.35,
    "orbital_period_max": 6e3,
}
"""The population that POSYDON's ``calculate_model_weights`` assumes by default."""


def mass_function(scheme: str, mass: Floats) -> Floats:
    """Return the number of primaries per Msun of `mass`, up to a constant."""
    if scheme in POWER_LAW_SLOPES:
        return mass ** POWER_LAW_SLOPES[scheme]
    return mass**-0.3 / np.maximum(mass, KROUPA_BREAKS[0]) / np.maximum(mass, KROUPA_BREAKS[1])


def primary_masses(scheme: str, lowest: float, highest: float) -> Distribution:
    """Return the distribution that POSYDON draws primary masses from, in Msun."""
    if scheme in POWER_LAW_SLOPES:
        return PowerLaw(POWER_LAW_SLOPES[scheme], lowest, highest)
    # POSYDON draws from this IMF sampled on an even grid, not from the law itself.
    mass = np.linspace(lowest, highest, KROUPA_GRID_POINTS)
    return PiecewiseLinear(mass, mass_function(scheme, mass))


def sana_periods(log_shortest: float, log_longest: float) -> FlatThenPowerLaw:
    """Return the distribution of log10 P, in days, for primaries above `SANA_LOWEST_MASS`."""
    return FlatThenPowerLaw(-0.55, 0.15, log_shortest, log_longest)
