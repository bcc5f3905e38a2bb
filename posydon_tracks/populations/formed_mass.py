"""From the mass that a run simulated to the mass of all the stars that form with it.

A run covers only massive binaries. The galaxy around them is `ALL_STARS`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from posydon_tracks.base.arrays import Floats
from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.birth import (
    ALL_STARS,
    KROUPA_BREAKS,
    MASS_SCHEMES,
    PERIOD_SCHEME,
    SANA_LOWEST_MASS,
    mass_function,
    sana_periods,
)
from posydon_tracks.physics.distributions import integration_nodes

DEFAULT_BINARY_FRACTION: float = ALL_STARS["binary_fraction_const"]
# Moe & Di Stefano's scheme in any one key also decides the mass ratios and the periods.
_UNDERSTOOD = {
    "primary_mass_scheme": MASS_SCHEMES,
    "secondary_mass_scheme": ("flat_mass_ratio",),
    "binary_fraction_scheme": ("const",),
    "eccentricity_scheme": ("zero", "thermal", "uniform"),
}
# A file does not save the mean and width of log-normal separations.
_BY_PERIOD = {"orbital_period_scheme": (PERIOD_SCHEME,)}
_BY_SEPARATION = {"orbital_separation_scheme": ("log_uniform",)}
OTHER_WEIGHTS = "Ask for per='simulated', or pass your own weights."


def simulated_per_formed(
    oneline: pd.DataFrame, settings: Mapping[str, Any], binary_fraction: float
) -> Floats:
    """Return what turns each binary's weight per simulated mass into one per mass formed.

    Parameters
    ----------
    oneline : DataFrame
        With ``S1_mass_i``, ``S2_mass_i`` and ``orbital_period_i``.
    settings : mapping
        The file's ``ini_parameters``.
    binary_fraction : float
        That of the galaxy.
    """
    for key in unknown_schemes(settings):
        raise InputError(
            f"Cannot tell what share of all star formation a run with {key} = "
            f"{settings[key]!r} covers. {OTHER_WEIGHTS}"
        )
    primary = np.fmax(oneline["S1_mass_i"], oneline["S2_mass_i"]).to_numpy()
    lowest, highest = drawn_range(settings, "primary_mass")
    if ((primary < lowest * 0.999) | (primary > highest * 1.001)).any():
        raise InputError(f"The binaries lie outside the file's ini_parameters. {OTHER_WEIGHTS}")
    galaxy = {**ALL_STARS, "binary_fraction_const": binary_fraction}
    period = oneline["orbital_period_i"]
    with np.errstate(divide="ignore", invalid="ignore"):
        wanted, drawn = (
            _systems_per_mass(one, primary) * _period_density(one, primary, period.to_numpy())
            for one in (galaxy, settings)
        )
        ratio = wanted / drawn * period.between(*drawn_range(galaxy, "orbital_period")).to_numpy()
    return np.where(np.isfinite(ratio), ratio, 0.0)


def unknown_schemes(settings: Mapping[str, Any]) -> list[str]:
    """Return the keys of `settings` that name a distribution whose density is not known."""
    orbits = _BY_PERIOD if draws_periods(settings) else _BY_SEPARATION
    return [key for key, known in (_UNDERSTOOD | orbits).items() if settings[key] not in known]


def drawn_range(population: Mapping[str, Any], quantity: str) -> tuple[float, float]:
    """Return the least and the greatest value of a quantity such as ``'primary_mass'``."""
    return population[f"{quantity}_min"], population[f"{quantity}_max"]


def _systems_per_mass(population: Mapping[str, Any], primary: Floats) -> Floats:
    """Return the binaries per Msun formed, per unit of both masses."""
    scheme, fraction = population["primary_mass_scheme"], population["binary_fraction_const"]
    low, high = drawn_range(population, "primary_mass")
    lightest, heaviest = drawn_range(population, "secondary_mass")
    edges = np.r_[np.geomspace(low, high, 100), *KROUPA_BREAKS, heaviest]
    mass, weights = integration_nodes(np.unique(edges.clip(low, high)))
    companion = (lightest + np.minimum(mass, heaviest)) / 2
    formed = weights @ (mass_function(scheme, mass) * (mass + fraction * companion))
    density = mass_function(scheme, primary) / (np.minimum(primary, heaviest) - lightest)
    return fraction * density * (primary <= high) / formed


def draws_periods(population: Mapping[str, Any]) -> bool:
    """Say whether orbits are drawn by period, and not by separation."""
    return population["orbital_scheme"].endswith("period")


def _period_density(population: Mapping[str, Any], primary: Floats, period: Floats) -> Floats:
    """Return the share of the binaries of these masses per unit of log10 P."""
    if not draws_periods(population):
        low, high = np.log10(drawn_range(population, "orbital_separation"))
        return np.full(len(period), 2 / 3 / (high - low))
    low, high = np.log10(drawn_range(population, "orbital_period"))
    heavy = sana_periods(low, high).pdf(np.log10(period))
    return np.where(primary > SANA_LOWEST_MASS, heavy, 1 / (high - low))
