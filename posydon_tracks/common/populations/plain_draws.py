"""What a run without importance sampling drew from, and whether its binaries are such draws.

A population file has no record of ``read_samples_from_file``, nor of which runs were appended.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import kolmogorov

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.physics.birth import (
    MASS_SCHEMES,
    PERIOD_SCHEME,
    BirthDistribution,
    drawn_primaries,
)
from posydon_tracks.common.physics.distributions import Distribution
from posydon_tracks.common.physics.moe import MOE_SCHEME, uses_moe
from posydon_tracks.common.populations.tables import INITIAL_MASSES

FEWEST_DRAWS = 100
"""Fewer binaries can be chosen for their fates and still look like draws."""
_FALSE_ALARM = 1e-5
_MOST_TESTED = 20_000  # More would show the rounding in POSYDON's own draws.
_LEVELS = np.linspace(0, 1, 10_001)
_UNDERSTOOD = {
    "primary_mass_scheme": MASS_SCHEMES,
    "secondary_mass_scheme": ("flat_mass_ratio",),
    "binary_fraction_scheme": ("const",),
    "eccentricity_scheme": ("zero", "thermal", "uniform"),
}
# A file does not save the mean and width of log-normal separations.
_BY_PERIOD = {"orbital_period_scheme": (PERIOD_SCHEME,)}
_BY_SEPARATION = {"orbital_separation_scheme": ("log_uniform",)}


def unknown_schemes(settings: Mapping[str, Any]) -> list[str]:
    """Return the keys of a file's ``ini_parameters`` whose distribution's density is not known."""
    if uses_moe(settings):
        # The first releases with it ignored the range of periods, and none before 2.3 names itself.
        if settings["orbital_scheme"] != "period" or "posydon_version" not in settings:
            return [key for key, scheme in settings.items() if scheme == MOE_SCHEME]
        return [] if settings["primary_mass_scheme"] in MASS_SCHEMES else ["primary_mass_scheme"]
    orbits = _BY_PERIOD if settings["orbital_scheme"] == "period" else _BY_SEPARATION
    return [key for key, known in (_UNDERSTOOD | orbits).items() if settings[key] not in known]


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
    total = 2 * primary
    if not unknown_schemes(settings):
        total = BirthDistribution(settings, drawn=True).mean_system_mass(primary)
    n = settings["number_of_binaries"]
    # A tenth covers the coarse integral, and five times this root the scatter of the sum.
    return bool(mass > 1.1 * n * total.mean() + 5 * np.sqrt(n * np.mean(total**2)))


def _primaries(settings: Mapping[str, Any]) -> Distribution:
    return drawn_primaries(*(settings[f"primary_mass_{key}"] for key in ("scheme", "min", "max")))


def _quantiles(initial: pd.DataFrame, settings: Mapping[str, Any]) -> Iterator[Floats]:
    """Yield each initial value whose distribution is known, as quantiles of that."""
    if settings["primary_mass_scheme"] in MASS_SCHEMES:
        yield _primaries(settings).cdf(initial[INITIAL_MASSES].max(axis=1).to_numpy())
    pairs = initial.dropna()
    if unknown_schemes(settings) or pairs.empty or "orbital_period_i" not in pairs:
        return
    secondary, primary = np.sort(pairs[INITIAL_MASSES], axis=1).T
    period = pairs["orbital_period_i"].to_numpy()
    quantiles = BirthDistribution(settings, drawn=True).quantiles(primary, secondary, period)
    yield from (quantiles["mass_ratio"], quantiles["orbit"])


def _is_uniform(quantiles: Floats) -> bool:
    """Test the overall shape, as Kolmogorov and Smirnov do, and the widest range left empty."""
    quantiles, n = np.sort(quantiles.clip(0, 1)), len(quantiles)
    distance = np.abs(quantiles - (np.arange(n) + 0.5) / n).max()
    gap = np.diff(quantiles, prepend=0, append=1).max()
    return min(kolmogorov(np.sqrt(n) * distance), (n + 1) * (1 - gap) ** n) > _FALSE_ALARM
