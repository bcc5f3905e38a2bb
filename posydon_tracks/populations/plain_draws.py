"""Telling draws from the ini file's distributions from binaries that someone chose.

A population file has no record of ``read_samples_from_file``, nor of which runs were appended.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import kolmogorov

from posydon_tracks.base.arrays import Floats
from posydon_tracks.physics.birth import (
    MASS_SCHEMES,
    SANA_LOWEST_MASS,
    primary_masses,
    sana_periods,
)
from posydon_tracks.physics.constants import separation_from_period
from posydon_tracks.physics.distributions import Distribution
from posydon_tracks.populations.formed_mass import drawn_range, draws_periods, unknown_schemes
from posydon_tracks.populations.tables import INITIAL_MASSES

FEWEST_DRAWS = 100
"""Fewer binaries can be chosen for their fates and still look like draws."""
_FALSE_ALARM = 1e-5
_MOST_TESTED = 20_000  # More would show the rounding in POSYDON's own draws.
_LEVELS = np.linspace(0, 1, 10_001)


def why_no_plain_draws(oneline: pd.DataFrame, settings: Mapping[str, Any]) -> str | None:
    """Return what speaks against all these rows being drawn as `settings` say, if anything."""
    initial = oneline.filter([*INITIAL_MASSES, "orbital_period_i"])
    if initial.duplicated().any():
        return "holds some binaries twice"
    quantiles = _quantiles(initial.iloc[:: len(initial) // _MOST_TESTED + 1], settings)
    if not all(map(_is_uniform, quantiles)):
        return "was not drawn from the distributions in its ini_parameters"
    return None


def exceeds_one_run(mass: float, settings: Mapping[str, Any]) -> bool:
    """Say whether `mass`, in Msun, is more than ``number_of_binaries`` draws can have."""
    if settings["primary_mass_scheme"] not in MASS_SCHEMES:
        return False
    primary = _primaries(settings).ppf((_LEVELS[1:] + _LEVELS[:-1]) / 2)
    lowest, highest = drawn_range(settings, "secondary_mass")
    companion = settings["binary_fraction_const"] * (lowest + np.minimum(primary, highest)) / 2
    total = primary + (primary if unknown_schemes(settings) else companion)
    n = settings["number_of_binaries"]
    # A tenth covers the coarse integral, and five times this root the scatter of the sum.
    return bool(mass > 1.1 * n * total.mean() + 5 * np.sqrt(n * np.mean(total**2)))


def _primaries(settings: Mapping[str, Any]) -> Distribution:
    return primary_masses(settings["primary_mass_scheme"], *drawn_range(settings, "primary_mass"))


def _quantiles(initial: pd.DataFrame, settings: Mapping[str, Any]) -> Iterator[Floats]:
    """Yield each initial value whose distribution is known, as quantiles of that."""
    if settings["primary_mass_scheme"] in MASS_SCHEMES:
        yield _cumulative(_primaries(settings), initial[INITIAL_MASSES].max(axis=1).to_numpy())
    pairs = initial.dropna()
    if unknown_schemes(settings) or pairs.empty or "orbital_period_i" not in pairs:
        return
    secondary, primary = np.sort(pairs[INITIAL_MASSES], axis=1).T
    lowest, highest = drawn_range(settings, "secondary_mass")
    yield (secondary - lowest) / (np.minimum(primary, highest) - lowest)

    period = pairs["orbital_period_i"].to_numpy()
    if draws_periods(settings):
        low, high = np.log10(drawn_range(settings, "orbital_period"))
        heavy = _cumulative(sana_periods(low, high), np.log10(period))
        yield np.where(primary > SANA_LOWEST_MASS, heavy, (np.log10(period) - low) / (high - low))
    else:
        low, high = np.log10(drawn_range(settings, "orbital_separation"))
        yield (np.log10(separation_from_period(primary + secondary, period)) - low) / (high - low)


def _cumulative(distribution: Distribution, values: Floats) -> Floats:
    return np.interp(values, distribution.ppf(_LEVELS), _LEVELS)


def _is_uniform(quantiles: Floats) -> bool:
    """Test the overall shape, as Kolmogorov and Smirnov do, and the widest range left empty."""
    quantiles, n = np.sort(quantiles.clip(0, 1)), len(quantiles)
    distance = np.abs(quantiles - (np.arange(n) + 0.5) / n).max()
    gap = np.diff(quantiles, prepend=0, append=1).max()
    return min(kolmogorov(np.sqrt(n) * distance), (n + 1) * (1 - gap) ** n) > _FALSE_ALARM
