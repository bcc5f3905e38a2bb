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
from posydon_tracks.physics.distributions import integration_nodes

DEFAULT_BINARY_FRACTION: float = ALL_STARS["binary_fraction_const"]
_NOT_AS_DRAWN = (
    "The binaries were not drawn from the distributions in the file's ini_parameters. "
    "Ask for per='simulated', or pass your own weights."
)


_UNDERSTOOD = {
    "primary_mass_scheme": MASS_SCHEMES,
    "secondary_mass_scheme": ("flat_mass_ratio",),
    "binary_fraction_scheme": ("const",),
}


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
    for key, schemes in _UNDERSTOOD.items():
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
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = _systems_per_mass(galaxy, primary) / _systems_per_mass(settings, primary)
    draws_periods = settings["orbital_scheme"].endswith("period")
    if draws_periods and settings["orbital_period_scheme"] == PERIOD_SCHEME:
        ratio *= _period_span(settings, primary) / _period_span(galaxy, primary)
        ratio *= oneline["orbital_period_i"].between(*_range(galaxy, "orbital_period")).to_numpy()
    return np.where(np.isfinite(ratio), ratio, 0.0)


def require_plain_draws(oneline: pd.DataFrame, settings: Mapping[str, Any]) -> None:
    """Refuse masses that defy `settings`: a file keeps no record of ``read_samples_from_file``."""
    pairs = oneline[["S1_mass_i", "S2_mass_i", "orbital_period_i"]].dropna().drop_duplicates()
    if pairs.empty:
        return
    secondary, primary = np.sort(pairs.to_numpy()[:20_000, :2], axis=1).T
    masses = np.geomspace(*_range(settings, "primary_mass"), 1000)
    density = mass_function(settings["primary_mass_scheme"], masses)
    counts = cumulative_trapezoid(density, masses, initial=0)
    lowest, highest = _range(settings, "secondary_mass")
    for quantiles in (
        np.interp(primary, masses, counts / counts[-1]),
        (secondary - lowest) / (np.minimum(primary, highest) - lowest),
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


def _period_span(population: Mapping[str, Any], primary: Floats) -> Floats:
    """Return the integral over log P of the periods' law, before it is normalised."""
    low, high = np.log10(_range(population, "orbital_period"))
    return np.where(primary > SANA_LOWEST_MASS, sana_periods(low, high).area, high - low)
