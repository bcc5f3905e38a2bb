"""Accretion onto a compact object: its spin, the Eddington limit and wind capture, on arrays.

These are the prescriptions of POSYDON's `CO_radius`, `spin_stable_mass_transfer`,
`eddington_limit` and `bondi_hoyle`, which work on one star or binary, the last at a random orbital
phase. Masses are in Msun, lengths in Rsun and rates in Msun/yr. All arguments broadcast.
"""

import numpy as np
from numpy.typing import ArrayLike

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.constants import MSUN, RSUN, YEAR, C, G, log_temperature

NS_RADIUS = 12.5e5
WD_RADIUS = 2.9e8  # cm, at one solar mass
DEFAULT_SURFACE_H1 = 0.7155
BONDI_HOYLE_ALPHA = 1.5
_TRUE_ANOMALIES = (np.arange(64) + 0.5) * 2 * np.pi / 64
_SINES, _COSINES = np.sin(_TRUE_ANOMALIES), np.cos(_TRUE_ANOMALIES)


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float64)


def roche_lobe_fraction(mass: ArrayLike, companion_mass: ArrayLike) -> Floats:
    """Return a star's Roche-lobe radius over the separation (Eggleton's formula)."""
    root = np.cbrt(_floats(mass) / _floats(companion_mass))
    return 0.49 * root**2 / (0.6 * root**2 + np.log1p(root))


def compact_radius(state: ArrayLike, mass: ArrayLike) -> Floats:
    """Return the radius of a ``'BH'``, ``'NS'`` or ``'WD'``."""
    state, mass = np.asarray(state), _floats(mass)
    horizon = 2 * G * MSUN / C**2 * mass
    return np.where(state == "BH", horizon, _surface_radius(state, mass)) / RSUN


def _surface_radius(state: np.ndarray, mass: Floats) -> Floats:
    return np.where(state == "WD", WD_RADIUS / np.cbrt(mass), NS_RADIUS)


def _innermost_orbit(spin: Floats) -> Floats:
    """Return the radius of the innermost stable prograde orbit in units of G M / c^2."""
    z1 = 1 + np.cbrt(1 - spin**2) * (np.cbrt(1 + spin) + np.cbrt(1 - spin))
    z2 = np.sqrt(3 * spin**2 + z1**2)
    return 3 + z2 - np.sqrt(np.maximum(3 - z1, 0) * (3 + z1 + 2 * z2))


def spin_after_accretion(first_spin: ArrayLike, growth: ArrayLike) -> Floats:
    """Return the spin once a disc has multiplied the mass by `growth` >= 1 (Bardeen 1970).

    As in POSYDON, it is unknown for a first spin below 0.
    """
    first_spin = _floats(first_spin)
    orbit = np.maximum(_innermost_orbit(first_spin) / np.square(growth), 1.0)
    return np.where(first_spin < 0, np.nan, np.sqrt(orbit) / 3 * (4 - np.sqrt(3 * orbit - 2)))


def radiative_efficiency(state: ArrayLike, mass: ArrayLike, spin: ArrayLike = 0.0) -> Floats:
    """Return the share of the accreted rest mass that a ``'BH'``, ``'NS'`` or ``'WD'`` radiates.

    For a black hole it is the binding energy of the innermost stable prograde orbit; POSYDON
    always takes `spin` to be 0.
    """
    state, mass = np.asarray(state), _floats(mass)
    at_surface = G * MSUN / C**2 * mass / _surface_radius(state, mass)
    at_orbit = 1 - np.sqrt(1 - 2 / (3 * _innermost_orbit(_floats(spin))))
    return np.where(state == "BH", at_orbit, at_surface)


def eddington_luminosity(mass: ArrayLike, surface_h1: ArrayLike) -> Floats:
    """Return the Eddington luminosity in erg/s for gas with the donor's hydrogen fraction."""
    hydrogen = np.where(np.isnan(_floats(surface_h1)), DEFAULT_SURFACE_H1, surface_h1)
    return 4 * np.pi * G * _floats(mass) * MSUN * C / (0.2 * (1 + hydrogen))


def eddington_rate(
    state: ArrayLike, mass: ArrayLike, surface_h1: ArrayLike, spin: ArrayLike = 0.0
) -> Floats:
    """Return the accretion rate at which the accretor shines at its Eddington luminosity."""
    efficiency = radiative_efficiency(state, mass, spin)
    return eddington_luminosity(mass, surface_h1) / (efficiency * C**2) * YEAR / MSUN


def wind_speed(
    mass: ArrayLike,
    log_R: ArrayLike,
    log_L: ArrayLike,
    lg_wind_mdot: ArrayLike,
    surface_h1: ArrayLike,
) -> Floats:
    """Return a star's terminal wind speed in cm/s, as in POSYDON's ``'Kudritzki+2000'`` scheme."""
    radius, kelvin = 10 ** _floats(log_R) * RSUN, 10 ** log_temperature(log_L, log_R)
    over_escape = np.where(kelvin >= 21000, 2.65, np.where(kelvin <= 10000, 1.0, 1.4))
    ordinary = over_escape * np.sqrt(2 * G * _floats(mass) * MSUN / radius)
    past_break = _floats(lg_wind_mdot) + 5.25
    stripped = 10 ** (8.25 + past_break * np.where(past_break >= 0, 0.45 / 2.75, -0.25))
    speed = np.where((_floats(surface_h1) < 0.4) & (kelvin > 1e4), stripped, ordinary)
    return np.where(np.isnan(kelvin), np.nan, speed)


def wind_capture_rate(
    accretor_mass: ArrayLike,
    donor_mass: ArrayLike,
    separation: ArrayLike,
    eccentricity: ArrayLike,
    log_R: ArrayLike,
    log_L: ArrayLike,
    lg_wind_mdot: ArrayLike,
    surface_h1: ArrayLike,
    needs_disc: ArrayLike = True,
) -> Floats:
    """Return the Bondi-Hoyle capture rate averaged over the orbit, with no Eddington cap.

    The four arguments from `log_R` on are the donor's. Where `needs_disc` holds, only the part
    of the orbit counts in which the captured gas can form a disc. A wind of NaN is off; any other
    NaN gives NaN.
    """
    speed = wind_speed(donor_mass, log_R, log_L, lg_wind_mdot, surface_h1)
    given = (accretor_mass, donor_mass, separation, eccentricity, speed, needs_disc)
    orbit = np.broadcast_arrays(*map(_floats, given))
    share = _captured_share(np.array(orbit).reshape(len(orbit), -1))
    wind = 10 ** _floats(lg_wind_mdot)
    return np.where(wind > 0, share.reshape(orbit[0].shape) * wind, 0.0)


@njit(cache=True, error_model="numpy")
def _captured_share(orbits: Floats) -> Floats:
    # Time per unit true anomaly grows as r^2, which cancels the dilution of the wind.
    shares = np.empty(orbits.shape[1])
    for row in range(len(shares)):
        accretor_mass, donor_mass, separation, eccentricity, wind, needs_disc = orbits[:, row]
        axis, total_mass = separation * RSUN, accretor_mass + donor_mass
        roundness = 1 - eccentricity**2
        scale = np.sqrt(G * MSUN * total_mass / (axis * roundness))
        disc_scale = 2 / 27 * (accretor_mass / total_mass * C) ** 2
        phases = len(_TRUE_ANOMALIES) if eccentricity > 1e-6 else 1
        total = 0.0
        for phase in range(phases):
            radial = scale * eccentricity * _SINES[phase]
            tangential2 = (scale * (1 + eccentricity * _COSINES[phase])) ** 2
            orbital2, relative2 = tangential2 + radial**2, tangential2 + (radial + wind) ** 2
            if not needs_disc or disc_scale * orbital2**3 > (orbital2 + wind**2) ** 4:
                total += 1 / (relative2 * np.sqrt(relative2))
        focusing = BONDI_HOYLE_ALPHA / 2 * (G * MSUN * accretor_mass / axis) ** 2
        shares[row] = focusing * total / (phases * np.sqrt(roundness) * wind)
    return shares
