"""The distribution of masses and orbits at birth, for a run or for the galaxy around it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.constants import LN10
from posydon_tracks.common.physics.distributions import (
    Distribution,
    Either,
    FlatThenPowerLaw,
    PiecewiseLinear,
    PowerLaw,
    Scaled,
    Uniform,
    integration_nodes,
)
from posydon_tracks.common.physics.moe import (
    LIGHTEST_STAR,
    MASS_EDGES,
    MOE_SCHEME,
    RATIOS,
    SHORTEST_PERIOD,
    MoeBinaries,
    uses_moe,
)

PERIOD_SCHEME = "Sana+12_period_extended"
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

# These are all POSYDON's.
_SLOPES = {"Salpeter": 2.35, "Kroupa1993": 2.7}
_KROUPA_GRID_POINTS = 2000
_SANA_LOWEST_MASS = 15.0  # Up to this primary mass, in Msun, periods are flat in the logarithm.
_MOE_MASS_EDGES = (2.0, 5.0, 9.0, 16.0)
_MOE_BINARY_FRACTIONS = np.array([0.4, 0.59, 0.76, 0.84, 0.94])
KEPLER_FROM_SEPARATION = 214.95**3 / 365.25**2
"""a^3 / (M P^2) in Rsun, Msun and days, as POSYDON has it when it starts from a separation."""


def _kroupa(
    mass: Floats,
    alpha1: float = 0.3,
    alpha2: float = 1.3,
    alpha3: float = 2.3,
    m1break: float = 0.08,
    m2break: float = 0.5,
) -> Floats:
    first, second = np.round([alpha2 - alpha1, alpha3 - alpha2], 12)
    return mass**-alpha1 / np.maximum(mass, m1break) ** first / np.maximum(mass, m2break) ** second


def _chabrier(
    mass: Floats, m_c: float = 0.22, sigma: float = 0.57, alpha: float = 2.3, m_break: float = 1.0
) -> Floats:
    low = np.minimum(mass, m_break)
    return np.exp(-0.5 * (np.log10(low / m_c) / sigma) ** 2) / low * (mass / low) ** -alpha


MASS_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    **{name: lambda mass, alpha=slope: mass**-alpha for name, slope in _SLOPES.items()},
    "Kroupa2001": _kroupa,
    "Chabrier2003": _chabrier,
}
"""Primaries per Msun up to a constant, with the keywords of POSYDON's classes of these names."""
MASS_SCHEMES = (*_SLOPES, "Kroupa2001")
"""Those that POSYDON can draw from."""


def all_stars(
    run: Mapping[str, Any], binary_fraction: float = ALL_STARS["binary_fraction_const"]
) -> dict[str, Any]:
    """Return the galaxy that a run with these ``ini_parameters`` stands for by default.

    That is `ALL_STARS`; but a run that drew Moe & Di Stefano's binaries keeps them.
    """
    if not uses_moe(run):
        return {**ALL_STARS, "binary_fraction_const": binary_fraction}
    if binary_fraction != ALL_STARS["binary_fraction_const"]:
        raise InputError(f"Leave out binary_fraction: {MOE_SCHEME} gives one for each primary.")
    return {
        **{key: value for key, value in ALL_STARS.items() if key.startswith("primary_mass")},
        "secondary_mass_scheme": MOE_SCHEME,
        "orbital_scheme": "period",
        "orbital_period_scheme": MOE_SCHEME,
        "orbital_period_min": min(run["orbital_period_min"], SHORTEST_PERIOD),
        "orbital_period_max": max(run["orbital_period_max"], ALL_STARS["orbital_period_max"]),
    }


def drawn_primaries(scheme: str, lowest: float, highest: float) -> Distribution:
    """Return the distribution that POSYDON draws primary masses from, in Msun."""
    if scheme in _SLOPES:
        return PowerLaw(-_SLOPES[scheme], lowest, highest)
    # POSYDON draws from this IMF sampled on an even grid, not from the law itself.
    mass = np.linspace(lowest, highest, _KROUPA_GRID_POINTS)
    return PiecewiseLinear(mass, _kroupa(mass))


class BirthDistribution:
    """The masses and orbits that POSYDON's `parameters` describe.

    With `drawn`, they are those of ``[BinaryPopulation_options]``, and the distribution is the one
    that POSYDON draws from. Otherwise they are ``population_parameters``, and it is the law itself.

    Attributes
    ----------
    primary : Distribution
        Of the primary's mass in Msun; only with `drawn`.
    by_period, has_twins, has_singles : bool
        Whether orbits are given by period and not by separation, whether q is always 1, and
        whether some stars are single.
    moe : MoeBinaries or None
        Decides companions, periods and the binary fraction, if any scheme names it.
    """

    def __init__(self, parameters: Mapping[str, Any], drawn: bool) -> None:
        self._parameters, self._drawn = parameters, drawn
        self.mass_range = self._range("primary_mass")
        self._read_primaries()
        self.by_period = self._scheme("orbital", "period", "separation") == "period"
        quantity = "orbital_period" if self.by_period else "orbital_separation"
        self._log_orbit_range = np.log10(self._range(quantity))
        self._fractions = _MOE_BINARY_FRACTIONS
        self.moe: MoeBinaries | None = None
        self.has_twins, self.has_singles = False, True
        if uses_moe(parameters):
            self._read_moe()
            return
        self._read_companions()
        self._log_orbits = self._read_orbits(*self._log_orbit_range)
        if self._scheme("binary_fraction", "const", drawn=["Moe+17-massdependent"]) == "const":
            fraction = self._number("binary_fraction_const", at_least=0, at_most=1)
            self._fractions = np.full_like(_MOE_BINARY_FRACTIONS, fraction)
            self.has_singles = fraction < 1

    def binary_fraction(self, m1: Floats) -> Floats:
        """Return the share of these primaries that have a companion."""
        if self.moe:
            return self.moe.binary_fraction(m1)
        return self._fractions[np.searchsorted(_MOE_MASS_EDGES, m1)]

    def orbits(self, m1: Floats) -> Distribution:
        """Return each primary's distribution of `log_orbit`."""
        if self.moe:
            return self.moe.log_periods(m1)
        return Either(m1 <= _SANA_LOWEST_MASS, *self._log_orbits)

    def companions(self, m1: Floats, log_orbit: Floats) -> Distribution:
        """Return the distribution of the companion's mass, for each primary and its orbit."""
        ratios = self.moe.ratios(m1, log_orbit) if self.moe else self._ratios
        return Scaled(ratios, m1) if ratios else Uniform(*self._companion_range(m1))

    def quantiles(self, m1: Floats, m2: Floats, period: Floats) -> dict[str, Floats]:
        """Return the quantiles that give these binaries: 0 or 1 beyond a range; with `drawn`."""
        log_orbit = self.log_orbit(m1, m2, period)
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "primary_mass": self.primary.cdf(m1),
                "mass_ratio": self.companions(m1, log_orbit).cdf(m2),
                "orbit": self.orbits(m1).cdf(log_orbit),
            }

    def log_orbit(self, m1: Floats, m2: Floats, period: Floats) -> Floats:
        """Return log10 P in days, or log10 a in Rsun if orbits are given by separation."""
        cube = KEPLER_FROM_SEPARATION * (m1 + m2) * period**2
        return np.log10(period if self.by_period else np.cbrt(cube))

    def density(self, m1: Floats, m2: Floats, period: Floats) -> Floats:
        """Return the density of systems per Msun of `m1`, mass ratio and log10 P.

        A single star has NaN for `m2`, and a density per Msun alone. A twin's is infinite.
        """
        (lowest, highest), log_orbit = self._companion_range(m1), self.log_orbit(m1, m2, period)
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = m1 * self.companions(m1, log_orbit).pdf(m2)
            pair = ratio * self.orbits(m1).pdf(log_orbit) * (1 if self.by_period else 2 / 3)
            primary = self._mass_function(m1) / self._moments[0]
            if not self._drawn:  # A draw lies within its own ranges, even if rounding says not.
                inside = (lowest <= m2) & (m2 <= highest)
                if self.moe:  # Where its frequencies add up to over 1, the widest are left out.
                    inside &= self.orbits(m1).cdf(log_orbit) < 1
                pair = np.where(
                    inside & (log_orbit.clip(*self._log_orbit_range) == log_orbit), pair, 0
                )
                primary *= m1.clip(*self.mass_range) == m1
            fraction = self.binary_fraction(m1)
            return primary * np.where(m2 > 0, fraction * pair, 1 - fraction)

    def mean_system_mass(self, m1: Floats) -> Floats:
        """Return the mean mass of the systems with these primaries, single stars included."""
        if self.moe:
            return m1 * (1 + self.binary_fraction(m1) * self.moe.mean_ratio(m1))
        lowest, highest = self._companion_range(m1)
        m2 = m1 * self._ratios.mean if self._ratios else (lowest + highest) / 2
        return m1 + self.binary_fraction(m1) * m2 * (lowest <= highest)

    @property
    def mean_mass(self) -> float:
        """The mean mass of a system in Msun. POSYDON's own integral cuts off some mass ratios."""
        return self._moments[1] / self._moments[0]

    @cached_property
    def _moments(self) -> tuple[float, float]:
        """The integrals of the mass function, and of the mass that it forms."""
        low, high = self.mass_range
        grids = np.linspace(low, high, _KROUPA_GRID_POINTS), np.geomspace(low, high, 200)
        edges = np.r_[*grids, *(MASS_EDGES if self.moe else _MOE_MASS_EDGES), *self._companions]
        m1, weights = integration_nodes(np.unique(edges.clip(low, high)))
        number = weights * self._mass_function(m1)
        return float(number.sum()), float(number @ self.mean_system_mass(m1))

    def _companion_range(self, m1: Floats) -> tuple[Floats, Floats]:
        low, high = self._companions
        if self.moe or self._ratios or self.has_twins:
            return low * m1, high * m1
        return np.full_like(m1, low), np.minimum(m1, high)

    def _read_moe(self) -> None:
        if not self.by_period:
            raise InputError(
                f"{MOE_SCHEME} needs orbital_scheme = 'period'. With 'separation', POSYDON takes "
                "the periods that it draws, in days, for separations in Rsun."
            )
        # POSYDON's draws have no companion below primary_mass_min.
        lightest = self.mass_range[0] if self._drawn else LIGHTEST_STAR
        shortest, longest = self._log_orbit_range
        self.moe = MoeBinaries(shortest, longest, lightest)
        self._companions: tuple[float, float] = RATIOS[0], RATIOS[-1]

    def _read_primaries(self) -> None:
        scheme = self._scheme("primary_mass", *MASS_SCHEMES, law=["Chabrier2003"])
        if self._drawn:
            self.primary = drawn_primaries(scheme, *self.mass_range)
            self._mass_function: Callable[[Floats], Floats] = self.primary.pdf
            return
        try:
            keywords = self._parameters.get(scheme, {})
            self._mass_function = partial(MASS_FUNCTIONS[scheme], **keywords)
            self._mass_function(np.ones(1))
        except TypeError as error:
            raise InputError(f"The keywords of {scheme} are not POSYDON's: {error}") from None

    def _read_companions(self) -> None:
        flat, power_law = "flat_mass_ratio", "power_law_mass_ratio"
        scheme = self._scheme("secondary_mass", flat, drawn=["q=1"], law=[power_law])
        self.has_twins, self._ratios, self._companions = scheme == "q=1", None, (1.0, 1.0)
        if scheme == power_law or (not self._drawn and {"q_min", "q_max"} & {*self._parameters}):
            slope = self._number("mass_ratio_slope") if scheme == power_law else 0.0
            defaults = (0.05, 1.0) if scheme == power_law else (None, None)
            low = self._number("q_min", defaults[0], at_least=0, above=0 if slope <= -1 else -1)
            self._companions = low, self._number("q_max", defaults[1], above=low, at_most=1)
            self._ratios = PowerLaw(slope, *self._companions)
        elif not self.has_twins:
            lightest = self.mass_range[0] if self._drawn else np.inf
            low = self._number("secondary_mass_min", at_least=0, at_most=lightest)
            self._companions = low, self._number("secondary_mass_max", above=low)

    def _read_orbits(self, low: float, high: float) -> tuple[Distribution, Distribution]:
        """Return the distributions of `log_orbit` for light and for heavy primaries."""
        both: Any = PiecewiseLinear([low, high], [1, 1])
        flat = "log_uniform"
        if self.by_period:
            if self._scheme("orbital_period", PERIOD_SCHEME, law=["power_law"]) == PERIOD_SCHEME:
                return both, FlatThenPowerLaw(-0.55, 0.15, low, high)
            periods = PowerLaw(self._number("power_law_slope") - 1, 10**low, 10**high)
            both = SimpleNamespace(pdf=lambda log_P: periods.pdf(10**log_P) * 10**log_P * LN10)
        elif self._scheme("orbital_separation", flat, drawn=["log_normal"]) != flat:
            from scipy.stats import truncnorm  # Slow to import, and seldom needed.

            mean = self._number("log_orbital_separation_mean")
            sigma = self._number("log_orbital_separation_sigma", above=0)
            both = truncnorm((low - mean) / sigma, (high - mean) / sigma, mean, sigma)
        return both, both

    def _scheme(
        self, quantity: str, *both: str, drawn: Sequence[str] = (), law: Sequence[str] = ()
    ) -> str:
        """Return a scheme that is known in `both` uses, or in this one."""
        return read_scheme(self._parameters, quantity, [*both, *(drawn if self._drawn else law)])

    def _number(self, key: str, default: float | None = None, **limits: float) -> float:
        return require_number(self._parameters.get(key, default), key, **limits)

    def _range(self, quantity: str) -> tuple[float, float]:
        low = self._number(f"{quantity}_min", above=0)
        return low, self._number(f"{quantity}_max", above=low)


def read_scheme(parameters: Mapping[str, Any], quantity: str, known: Collection[str]) -> str:
    """Return the ``<quantity>_scheme`` of `parameters`, which has to be among the `known`."""
    key = f"{quantity}_scheme"
    require_known(parameters.get(key), known, key)
    return parameters[key]
