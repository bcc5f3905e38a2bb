"""From the mass that a run simulated to the mass of all the stars that form with it.

A run covers only massive binaries. The galaxy around them is the one that POSYDON's
`calculate_model_weights` assumes by default: a Kroupa (2001) mass function from 0.01 to
200 Msun, flat mass ratios, and periods from 0.35 to 6000 days.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid, quad
from scipy.stats import kstest

from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.accretion import Floats

DEFAULT_BINARY_FRACTION = 0.7
_MASSES = (0.01, 200.0)
_LEAST_COMPANION_MASS = 0.0005
_PERIODS = (0.35, 6000.0)
_BREAKS = (0.08, 0.5)
_NOT_AS_DRAWN = (
    "The binaries were not drawn from the distributions in the file's ini_parameters. "
    "Ask for per='simulated', or pass your own weights."
)


def _kroupa(mass: Floats) -> Floats:
    return mass**-0.3 * np.minimum(1, _BREAKS[0] / mass) * np.minimum(1, _BREAKS[1] / mass)


_MASS_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "Kroupa2001": _kroupa,
    "Kroupa1993": lambda mass: mass**-2.7,
    "Salpeter": lambda mass: mass**-2.35,
}
_UNDERSTOOD = {
    "primary_mass_scheme": tuple(_MASS_FUNCTIONS),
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
    limits = settings["primary_mass_min"], settings["primary_mass_max"]
    if ((primary < limits[0] * 0.999) | (primary > limits[1] * 1.001)).any():
        raise InputError(_NOT_AS_DRAWN)
    galaxy = partial(_systems_per_mass, _kroupa, _MASSES, (_LEAST_COMPANION_MASS, _MASSES[1]))
    run = partial(
        _systems_per_mass,
        _MASS_FUNCTIONS[settings["primary_mass_scheme"]],
        limits,
        (settings["secondary_mass_min"], settings["secondary_mass_max"]),
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = galaxy(binary_fraction, primary) / run(settings["binary_fraction_const"], primary)
    draws_periods = settings["orbital_scheme"].endswith("period")
    if draws_periods and settings["orbital_period_scheme"] == "Sana+12_period_extended":
        periods = settings["orbital_period_min"], settings["orbital_period_max"]
        ratio *= _period_span(primary, *periods) / _period_span(primary, *_PERIODS)
        ratio *= oneline["orbital_period_i"].between(*_PERIODS).to_numpy()
    return np.where(np.isfinite(ratio), ratio, 0.0)


def require_plain_draws(oneline: pd.DataFrame, settings: Mapping[str, Any]) -> None:
    """Refuse masses that defy `settings`: a file keeps no record of ``read_samples_from_file``."""
    pairs = oneline[["S1_mass_i", "S2_mass_i", "orbital_period_i"]].dropna().drop_duplicates()
    if pairs.empty:
        return
    secondary, primary = np.sort(pairs.to_numpy()[:20_000, :2], axis=1).T
    masses = np.geomspace(settings["primary_mass_min"], settings["primary_mass_max"], 1000)
    counts = cumulative_trapezoid(
        _MASS_FUNCTIONS[settings["primary_mass_scheme"]](masses), masses, initial=0
    )
    lowest, highest = settings["secondary_mass_min"], settings["secondary_mass_max"]
    for quantiles in (
        np.interp(primary, masses, counts / counts[-1]),
        (secondary - lowest) / (np.minimum(primary, highest) - lowest),
    ):
        if kstest(quantiles, "uniform", method="asymp").pvalue < 1e-8:
            raise InputError(_NOT_AS_DRAWN)


def _systems_per_mass(
    mass_function: Callable[[Any], Any],
    masses: tuple[float, float],
    companions: tuple[float, float],
    binary_fraction: float,
    primary: Floats,
) -> Floats:
    """Binaries per Msun formed, per unit of both masses."""

    def mass_formed(mass: float) -> float:
        companion = (companions[0] + min(mass, companions[1])) / 2
        return mass_function(mass) * (mass + binary_fraction * companion)

    kinks = [mass for mass in (*_BREAKS, companions[1]) if masses[0] < mass < masses[1]]
    total = quad(mass_formed, *masses, points=kinks or None)[0]
    density = mass_function(primary) / (np.minimum(primary, companions[1]) - companions[0])
    return binary_fraction * density * (primary <= masses[1]) / total


def _period_span(primary: Floats, shortest: float, longest: float) -> Floats:
    """The integral of POSYDON's Sana et al. density, in log P, between two periods."""
    ends = np.log10([shortest, longest])
    flat = np.minimum(ends, 0.15) * 0.15**-0.55
    falling = np.maximum(ends, 0.15) ** 0.45 / 0.45
    return np.where(primary > 15, np.diff(flat + falling), np.diff(ends))
