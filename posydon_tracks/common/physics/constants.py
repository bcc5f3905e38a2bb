"""POSYDON's physical constants, in cgs units, and the two laws that tie its columns together."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

G = 6.67428e-8
C = 2.99792458e10
STEFAN_BOLTZMANN = 5.670373e-5
MSUN = 1.9892e33
RSUN = 6.9598e10
LSUN = 3.8418e33
YEAR = 3.1558149984e7
DAY = 86400.0
LN10 = float(np.log(10))

DONOR_MASS_EDGES = (1.5, 8.0)
"""In Msun, between low-, intermediate- and high-mass X-ray binaries."""
KEPLER = G * MSUN * DAY**2 / (4 * np.pi**2 * RSUN**3)
"""a^3 / (M P^2) in Rsun, Msun and days."""
LOG_TEFF_SUN = float(np.log10(LSUN / (4 * np.pi * STEFAN_BOLTZMANN * RSUN**2)) / 4)


def separation_from_period(total_mass: ArrayLike, period: ArrayLike) -> NDArray[np.float64]:
    """Kepler's third law: Rsun from Msun and days."""
    return np.cbrt(KEPLER * np.multiply(total_mass, np.square(period)))


def period_from_separation(total_mass: ArrayLike, separation: ArrayLike) -> NDArray[np.float64]:
    """Kepler's third law: days from Msun and Rsun."""
    return np.sqrt(np.divide(np.power(separation, 3.0), total_mass) / KEPLER)


def log_temperature(log_L: ArrayLike, log_R: ArrayLike) -> NDArray[np.float64]:
    """The Stefan-Boltzmann law: log K from log Lsun and log Rsun."""
    return LOG_TEFF_SUN + np.divide(log_L, 4) - np.divide(log_R, 2)
