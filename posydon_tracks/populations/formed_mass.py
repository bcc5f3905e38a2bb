"""From the mass that a run simulated to the mass of all the stars that form with it.

A run covers only massive binaries. The galaxy around them is `ALL_STARS`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.stats import kstest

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
from posydon_tracks.physics.constants import separation_from_period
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
_NOT_AS_DRAWN = (
    "The binaries were not drawn from the distributions in the file's ini_parameters. "
    "Ask for per='simulated', or pass your own weights."
)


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
    orbits = _BY_PERIOD if _draws_periods(settings) else _BY_SEPARATION
    for key, schemes in (_UNDERSTOOD | orbits).items():
        if settings[key] not in schemes:
            raise InputError(
                f"Cannot tell what share of all star formation a run with {key} = "
                f"{settings[key]!r} covers. Ask for per='simulated', or pass your own weights."
            )
    primary = np.fmax(oneline["S1_mass_i"], oneline["S2_mass_i"]).to_numpy()
    lowest, highest = _range(settings, "primary_mass")
    if ((primary < lowest * 0.999) | (primary > highest * 1.001)).any():
        raise InputError(_NOT_AS_DRAWN)
    galaxy = {**ALL_STARS, "binary_fraction_const": binary_fraction}
    period = oneline["orbital_period_i"]
    with np.errstate(divide="ignore", invalid="ignore"):
        wanted, drawn = (
            _systems_per_mass(one, primary) * _period_density(one, primary, period.to_numpy())
            for one in (galaxy, settings)
        )
        ratio = wanted / drawn * period.between(*_range(galaxy, "orbital_period")).to_numpy()
    return np.where(np.isfinite(ratio), ratio, 0.0)


def require_plain_draws(oneline: pd.DataFrame, settings: Mapping[str, Any]) -> None:
    """Refuse binaries that defy `settings`: a file has no record of ``read_samples_from_file``."""
    pairs = oneline[["S1_mass_i", "S2_mass_i", "orbital_period_i"]].dropna().drop_duplicates()
    if pairs.empty:
        return
    initial = pairs.to_numpy()[:20_000]
    secondary, primary = np.sort(initial[:, :2], axis=1).T
    masses = np.geomspace(*_range(settings, "primary_mass"), 1000)
    density = mass_function(settings["primary_mass_scheme"], masses)
    counts = cumulative_trapezoid(density, masses, initial=0)
    lowest, highest = _range(settings, "secondary_mass")
    for quantiles in (
        np.interp(primary, masses, counts / counts[-1]),
        (secondary - lowest) / (np.minimum(primary, highest) - lowest),
        _orbit_quantiles(settings, primary, secondary, initial[:, 2]),
    ):
        if kstest(quantiles, "uniform", method="asymp").pvalue < 1e-8:
            raise InputError(_NOT_AS_DRAWN)


def _range(population: Mapping[str, Any], quantity: str) -> tuple[float, float]:
    return population[f"{quantity}_min"], population[f"{quantity}_max"]


def _systems_per_mass(population: Mapping[str, Any], primary: Floats) -> Floats:
    """Return the binaries per Msun formed, per unit of both masses."""
    scheme, fraction = population["primary_mass_scheme"], population["binary_fraction_const"]
    low, high = _range(population, "primary_mass")
    lightest, heaviest = _range(population, "secondary_mass")
    edges = np.r_[np.geomspace(low, high, 100), *KROUPA_BREAKS, heaviest]
    mass, weights = integration_nodes(np.unique(edges.clip(low, high)))
    companion = (lightest + np.minimum(mass, heaviest)) / 2
    formed = weights @ (mass_function(scheme, mass) * (mass + fraction * companion))
    density = mass_function(scheme, primary) / (np.minimum(primary, heaviest) - lightest)
    return fraction * density * (primary <= high) / formed


def _draws_periods(population: Mapping[str, Any]) -> bool:
    return population["orbital_scheme"].endswith("period")


def _period_density(population: Mapping[str, Any], primary: Floats, period: Floats) -> Floats:
    """Return the share of the binaries of these masses per unit of log10 P."""
    if not _draws_periods(population):
        low, high = np.log10(_range(population, "orbital_separation"))
        return np.full(len(period), 2 / 3 / (high - low))
    low, high = np.log10(_range(population, "orbital_period"))
    heavy = sana_periods(low, high).pdf(np.log10(period))
    return np.where(primary > SANA_LOWEST_MASS, heavy, 1 / (high - low))


def _orbit_quantiles(
    population: Mapping[str, Any], primary: Floats, secondary: Floats, period: Floats
) -> Floats:
    if not _draws_periods(population):
        low, high = np.log10(_range(population, "orbital_separation"))
        return (np.log10(separation_from_period(primary + secondary, period)) - low) / (high - low)
    low, high = np.log10(_range(population, "orbital_period"))
    levels = np.linspace(0, 1, 1000)
    heavy = np.interp(np.log10(period), sana_periods(low, high).ppf(levels), levels)
    return np.where(primary > SANA_LOWEST_MASS, heavy, (np.log10(period) - low) / (high - low))
