"""POSYDON's initial conditions as a map from the unit cube, where the prior is uniform."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from posydon_sampling.priors.birth_times import birth_times
from posydon_tracks.base.arrays import Floats
from posydon_tracks.base.checks import require_known, require_number
from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.birth import (
    KROUPA_GRID_POINTS,
    MASS_SCHEMES,
    PERIOD_SCHEME,
    SANA_LOWEST_MASS,
    primary_masses,
    sana_periods,
)
from posydon_tracks.physics.constants import separation_from_period
from posydon_tracks.physics.distributions import Distribution, PiecewiseLinear, integration_nodes

# What POSYDON uses for a key that the ini leaves out.
FALLBACK_OPTIONS: Mapping[str, Any] = {
    "star_formation": "constant",
    "max_simulation_time": 13.8e9,
    "binary_fraction_scheme": "const",
    "binary_fraction_const": 1,
    "primary_mass_scheme": "Kroupa2001",
    "primary_mass_min": 7.0,
    "primary_mass_max": 120.0,
    "secondary_mass_scheme": "flat_mass_ratio",
    "secondary_mass_min": 0.35,
    "secondary_mass_max": 120.0,
    "orbital_scheme": "period",
    "orbital_period_scheme": PERIOD_SCHEME,
    "orbital_period_min": 0.75,
    "orbital_period_max": 6000,
    "orbital_separation_scheme": "log_uniform",
    "orbital_separation_min": 5.0,
    "orbital_separation_max": 1e5,
    "eccentricity_scheme": "zero",
}
DEFAULT_INI_OPTIONS: Mapping[str, Any] = {
    **FALLBACK_OPTIONS,
    "star_formation": "burst",
    "primary_mass_max": 150.0,
    "secondary_mass_min": 0.5,
    "secondary_mass_max": 150.0,
}
KICK_DIMENSIONS = tuple(
    f"{supernova}_kick_{quantity}"
    for supernova in ("first", "second")
    for quantity in ("speed", "azimuth", "polar", "anomaly")
)

_MARK = "importance_sampled_"
_ECCENTRICITY_POWERS = {"zero": None, "thermal": 0.5, "uniform": 1.0}
_MOE_MASS_EDGES = (2.0, 5.0, 9.0, 16.0)
_MOE_BINARY_FRACTIONS = np.array([0.4, 0.59, 0.76, 0.84, 0.94])
# a^3 / (M P^2) in Rsun, Msun and days, as POSYDON has it when it starts from a separation.
_KEPLER_FROM_SEPARATION = 214.95**3 / 365.25**2


def marked(orbital_scheme: str) -> str:
    """Return the ``orbital_scheme`` that stops stock POSYDON from assuming plain draws."""
    return _MARK + unmarked(orbital_scheme)


def unmarked(orbital_scheme: str) -> str:
    """Return POSYDON's own name for an ``orbital_scheme``."""
    return str(orbital_scheme).removeprefix(_MARK)


class Prior:
    """The distribution that POSYDON draws binaries from.

    Parameters
    ----------
    options : mapping
        The values of ``[BinaryPopulation_options]``; by default those of POSYDON's own ini.
    kicks : bool
        Add eight last dimensions: the quantiles of both natal kicks.

    Attributes
    ----------
    dimensions : tuple of str
        What each coordinate of the unit cube decides.
    """

    def __init__(
        self, options: Mapping[str, Any] = DEFAULT_INI_OPTIONS, kicks: bool = False
    ) -> None:
        self._options = {**FALLBACK_OPTIONS, **options}
        if self._options.get("read_samples_from_file", "") != "":
            raise InputError(
                "read_samples_from_file cannot be importance-sampled, since a list of binaries "
                "has no density. Set it to ''."
            )
        self._mass_range = self._range("primary_mass")
        self._imf = primary_masses(self._scheme("primary_mass", *MASS_SCHEMES), *self._mass_range)
        self._secondary_range = self._read_secondary_range()
        self._options["orbital_scheme"] = unmarked(self._options["orbital_scheme"])
        self._by_period = self._scheme("orbital", "period", "separation") == "period"
        self._log_orbit = self._read_periods() if self._by_period else self._read_separations()
        self._eccentricity_power = _ECCENTRICITY_POWERS[
            self._scheme("eccentricity", *_ECCENTRICITY_POWERS)
        ]
        self._binary_fractions = self._read_binary_fractions()
        self._birth_time = birth_times(self._options)

        drawn = {
            "primary_mass": True,
            "mass_ratio": self._secondary_range is not None,
            "orbit": True,
            "eccentricity": self._eccentricity_power is not None,
            "binarity": self._binary_fractions.min() < 1,
            "birth_time": callable(self._birth_time),
            **dict.fromkeys(KICK_DIMENSIONS, kicks),
        }
        self.dimensions = tuple(name for name, is_drawn in drawn.items() if is_drawn)
        self.n_dim = len(self.dimensions)
        self.n_kick_dim = len(KICK_DIMENSIONS) * kicks

    def transform(self, points: Floats) -> dict[str, Floats]:
        """Turn points of the unit cube into initial conditions.

        Parameters
        ----------
        points : ndarray, shape (k, n_dim)

        Returns
        -------
        dict of ndarray, each of shape (k,)
            ``S1_mass`` and ``S2_mass`` (Msun), ``orbital_period`` (d), ``separation`` (Rsun),
            ``eccentricity`` and ``time`` (yr). A single star has NaN for all but the first
            and the last.
        """
        quantiles = self._quantiles(points)
        m1, m2, period, separation = self._masses_and_orbit(quantiles)
        power, birth = self._eccentricity_power, self._birth_time
        pair = {
            "S2_mass": m2,
            "orbital_period": period,
            "separation": separation,
            "eccentricity": quantiles["eccentricity"] ** power if power else np.zeros_like(m1),
        }
        single = self._is_single(quantiles, m1)
        return {
            "S1_mass": m1,
            **{name: np.where(single, np.nan, values) for name, values in pair.items()},
            "time": birth(quantiles["birth_time"]) if callable(birth) else np.full_like(m1, birth),
        }

    def total_mass(self, points: Floats) -> float:
        """Return the initial mass in Msun of all the systems at `points`, (k, n_dim)."""
        initial = self.transform(points)
        return float(np.nansum([initial["S1_mass"], initial["S2_mass"]]))

    def density(self, points: Floats) -> Floats:
        """Return the density of the system at each of `points`, (k, n_dim).

        Returns
        -------
        (k,) float
            Per Msun, mass ratio and log10 P, with the chance of being a binary. A single star's is
            per Msun alone, and a twin's (``'q=1'``) is infinite.
        """
        quantiles = self._quantiles(points)
        m1, _, period, separation = self._masses_and_orbit(quantiles)
        lowest, highest = self._secondary_limits(m1)
        log_orbit = np.log10(period if self._by_period else separation)
        light, heavy = (orbit.pdf(log_orbit) for orbit in self._log_orbit)
        orbit = np.where(m1 <= SANA_LOWEST_MASS, light, heavy) * (1 if self._by_period else 2 / 3)
        fraction = self._binary_fraction(m1)
        with np.errstate(divide="ignore", invalid="ignore"):
            binary = fraction * orbit * m1 / (highest - lowest)
        return self._imf.pdf(m1) * np.where(self._is_single(quantiles, m1), 1 - fraction, binary)

    @cached_property
    def mean_mass(self) -> float:
        """The mean initial mass of a system, single stars included, in Msun."""
        low, high = self._mass_range
        kinks = [*_MOE_MASS_EDGES, *(self._secondary_range or ())]
        grids = np.linspace(low, high, KROUPA_GRID_POINTS), np.geomspace(low, high, 200)
        m1, weights = integration_nodes(np.unique(np.clip(np.r_[*grids, kinks], low, high)))
        mean_m2 = np.mean(self._secondary_limits(m1), axis=0)
        return float(weights @ (self._imf.pdf(m1) * (m1 + self._binary_fraction(m1) * mean_m2)))

    def _quantiles(self, points: Floats) -> dict[str, Floats]:
        if np.ndim(points) != 2 or np.shape(points)[1] != self.n_dim:
            raise InputError(f"Points must have shape (k, {self.n_dim}), not {np.shape(points)}.")
        return dict(zip(self.dimensions, np.asarray(points, dtype=float).T, strict=True))

    def _masses_and_orbit(self, quantiles: Mapping[str, Floats]) -> tuple[Floats, ...]:
        m1 = self._imf.ppf(quantiles["primary_mass"])
        lowest, highest = self._secondary_limits(m1)
        m2 = lowest + quantiles.get("mass_ratio", 0.0) * (highest - lowest)
        light, heavy = (orbit.ppf(quantiles["orbit"]) for orbit in self._log_orbit)
        orbit = 10 ** np.where(m1 <= SANA_LOWEST_MASS, light, heavy)
        if self._by_period:
            return m1, m2, orbit, separation_from_period(m1 + m2, orbit)
        return m1, m2, np.sqrt(orbit**3 / (_KEPLER_FROM_SEPARATION * (m1 + m2))), orbit

    def _secondary_limits(self, m1: Floats) -> tuple[Floats, Floats]:
        if self._secondary_range is None:
            return m1, m1
        low, high = self._secondary_range
        return np.full_like(m1, low), np.minimum(m1, high)

    def _binary_fraction(self, m1: Floats) -> Floats:
        return self._binary_fractions[np.searchsorted(_MOE_MASS_EDGES, m1)]

    def _is_single(self, quantiles: Mapping[str, Floats], m1: Floats) -> np.ndarray:
        return quantiles.get("binarity", 0.0) > self._binary_fraction(m1)

    def _scheme(self, quantity: str, *known: str) -> str:
        key = f"{quantity}_scheme"
        if self._options[key] == "Moe+17-PsandQs":
            raise InputError(
                f"{key} = 'Moe+17-PsandQs' cannot be importance-sampled, since POSYDON has no "
                f"exact density for it. Choose from: {', '.join(known)}."
            )
        require_known(self._options[key], known, key)
        return self._options[key]

    def _number(self, key: str, **limits: float) -> float:
        return require_number(self._options.get(key), key, **limits)

    def _range(self, quantity: str) -> tuple[float, float]:
        low = self._number(f"{quantity}_min", above=0)
        return low, self._number(f"{quantity}_max", above=low)

    def _read_secondary_range(self) -> tuple[float, float] | None:
        if self._scheme("secondary_mass", "flat_mass_ratio", "q=1") == "q=1":
            return None
        low = self._number("secondary_mass_min", at_least=0, at_most=self._mass_range[0])
        return low, self._number("secondary_mass_max", above=low)

    def _read_periods(self) -> tuple[Distribution, Distribution]:
        """Return the distributions of log10 P for light and for heavy primaries."""
        self._scheme("orbital_period", PERIOD_SCHEME)
        low, high = np.log10(self._range("orbital_period"))
        flat = PiecewiseLinear([low, high], [1, 1])
        return flat, sana_periods(low, high)

    def _read_separations(self) -> tuple[Distribution, Distribution]:
        """Return the distribution of log10 a, which is the same for light and heavy primaries."""
        low, high = np.log10(self._range("orbital_separation"))
        if self._scheme("orbital_separation", "log_uniform", "log_normal") == "log_uniform":
            flat = PiecewiseLinear([low, high], [1, 1])
            return flat, flat
        key = "log_orbital_separation"
        mean = self._number(f"{key}_mean")
        sigma = self._number(f"{key}_sigma", above=0)
        normal = stats.truncnorm((low - mean) / sigma, (high - mean) / sigma, mean, sigma)
        return normal, normal

    def _read_binary_fractions(self) -> Floats:
        if self._scheme("binary_fraction", "const", "Moe+17-massdependent") != "const":
            return _MOE_BINARY_FRACTIONS
        fraction = self._number("binary_fraction_const", at_least=0, at_most=1)
        return np.full_like(_MOE_BINARY_FRACTIONS, fraction)
