"""POSYDON's initial conditions as a map from the unit cube, where the prior is uniform."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from posydon_sampling.priors.birth_times import BirthTimes, birth_times
from posydon_tracks.common.arrays import Columns, Floats
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.birth import (
    KEPLER_FROM_SEPARATION,
    PERIOD_SCHEME,
    BirthDistribution,
    read_scheme,
)
from posydon_tracks.common.physics.constants import separation_from_period
from posydon_tracks.common.physics.distributions import Distribution, PowerLaw
from posydon_tracks.common.physics.moe import MOE_SCHEME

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
_ECCENTRICITY_SLOPES = {"thermal": 1.0, "uniform": 0.0}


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
    births : BirthDistribution
        Of the masses and orbits.
    """

    def __init__(
        self, options: Mapping[str, Any] = DEFAULT_INI_OPTIONS, kicks: bool = False
    ) -> None:
        options = {**FALLBACK_OPTIONS, **options}
        if options.get("read_samples_from_file", "") != "":
            raise InputError(
                "read_samples_from_file cannot be importance-sampled, since a list of binaries "
                "has no density. Set it to ''."
            )
        options["orbital_scheme"] = unmarked(options["orbital_scheme"])
        self.births = BirthDistribution(options, drawn=True)
        known = "zero", *_ECCENTRICITY_SLOPES, MOE_SCHEME
        self._eccentricity_scheme = read_scheme(options, "eccentricity", known)
        self._birth_time = birth_times(options)

        drawn = {
            "primary_mass": True,
            "mass_ratio": not self.births.has_twins,
            "orbit": True,
            "eccentricity": self._eccentricity_scheme != "zero",
            "binarity": self.births.has_singles,
            "birth_time": isinstance(self._birth_time, BirthTimes),
            **dict.fromkeys(KICK_DIMENSIONS, kicks),
        }
        self.dimensions = tuple(name for name, is_drawn in drawn.items() if is_drawn)
        self.n_dim = len(self.dimensions)
        self.n_kick_dim = len(KICK_DIMENSIONS) * kicks

    @property
    def mean_mass(self) -> float:
        """The mean initial mass of a system, single stars included, in Msun."""
        return self.births.mean_mass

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
        if np.ndim(points) != 2 or np.shape(points)[1] != self.n_dim:
            raise InputError(f"Points must have shape (k, {self.n_dim}), not {np.shape(points)}.")
        quantiles = dict(zip(self.dimensions, np.asarray(points, dtype=float).T, strict=True))
        births, birth = self.births, self._birth_time
        m1 = births.primary.ppf(quantiles["primary_mass"])
        log_orbit, zeros = births.orbits(m1).ppf(quantiles["orbit"]), np.zeros_like(m1)
        m2 = births.companions(m1, log_orbit).ppf(quantiles.get("mass_ratio", zeros))
        eccentricities = self._eccentricities(m1, log_orbit)
        period = separation = 10**log_orbit
        if births.by_period:
            separation = separation_from_period(m1 + m2, period)
        else:
            period = np.sqrt(separation**3 / (KEPLER_FROM_SEPARATION * (m1 + m2)))
        pair = {
            "S2_mass": m2,
            "orbital_period": period,
            "separation": separation,
            "eccentricity": (
                eccentricities.ppf(quantiles["eccentricity"]) if eccentricities else zeros
            ),
        }
        single = quantiles.get("binarity", 0.0) > births.binary_fraction(m1)
        return {
            "S1_mass": m1,
            **{name: np.where(single, np.nan, values) for name, values in pair.items()},
            "time": (
                birth.time(quantiles["birth_time"])
                if isinstance(birth, BirthTimes)
                else zeros + birth
            ),
        }

    def locate(self, initial: Columns, points: Floats) -> Floats:
        """Turn initial conditions into points of the unit cube; the inverse of `transform`.

        Parameters
        ----------
        initial : DataFrame or mapping of ndarray, each of shape (k,)
            ``S1_mass``, ``S2_mass``, ``orbital_period`` and optionally ``eccentricity`` and
            ``time``, as `transform` gives them.
        points : ndarray, shape (k, n_dim)
            Uniform numbers, for what `initial` leaves open: the kicks, a single star's orbit,
            and where a binary lies among those that the binary fraction allows.

        Returns
        -------
        ndarray, shape (k, n_dim)
            A system outside the prior's ranges has a coordinate of 0 or 1, or is all NaN.
        """
        births, birth = self.births, self._birth_time
        given = {name: np.asarray(initial[name], dtype=float) for name in initial}
        m1, m2, period = (given[name] for name in ("S1_mass", "S2_mass", "orbital_period"))
        is_binary, fraction = m2 > 0, births.binary_fraction(m1)
        known = births.quantiles(m1, m2, period)
        eccentricities = self._eccentricities(m1, births.log_orbit(m1, m2, period))
        if eccentricities and "eccentricity" in given:
            known["eccentricity"] = eccentricities.cdf(given["eccentricity"])
        if isinstance(birth, BirthTimes) and "time" in given:
            known["birth_time"] = birth.quantile(given["time"])

        located = np.array(points, dtype=float)
        for name, column in zip(self.dimensions, located.T, strict=True):
            if name == "binarity":
                column[:] = np.where(is_binary, column * fraction, 1 - column * (1 - fraction))
            elif name in known:
                applies = is_binary | (name in ("primary_mass", "birth_time"))
                column[applies] = known[name][applies]
        located[~(is_binary | births.has_singles)] = np.nan
        return located

    def _eccentricities(self, m1: Floats, log_orbit: Floats) -> Distribution | None:
        if self.births.moe and self._eccentricity_scheme == MOE_SCHEME:
            return self.births.moe.eccentricities(m1, log_orbit)
        slope = _ECCENTRICITY_SLOPES.get(self._eccentricity_scheme)
        return None if slope is None else PowerLaw(slope, 0.0, 1.0)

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
        initial = self.transform(points)
        return self.births.density(*(initial[k] for k in ("S1_mass", "S2_mass", "orbital_period")))
