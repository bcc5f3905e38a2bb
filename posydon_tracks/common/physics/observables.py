"""What observers measure of a binary, on arrays and with POSYDON's definitions.

Masses are in Msun, periods in days and tilts in radians.
"""

import numpy as np

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.physics.accretion import roche_lobe_fraction
from posydon_tracks.common.physics.constants import separation_from_period


def mass_function(mass: Floats, companion_mass: Floats) -> Floats:
    """Return the mass function that the radial velocity of a star gives, seen edge-on."""
    return companion_mass**3 / (mass + companion_mass) ** 2


def roche_filling(
    log_R: Floats, mass: Floats, companion_mass: Floats, period: Floats, eccentricity: Floats
) -> Floats:
    """Return a star's radius over that of its Roche lobe at periastron."""
    periastron = separation_from_period(mass + companion_mass, period) * (1 - eccentricity)
    return 10**log_R / (roche_lobe_fraction(mass, companion_mass) * periastron)


def effective_spin(m1: Floats, m2: Floats, *spins_and_tilts: Floats) -> Floats:
    """Return chi_eff. As in POSYDON, a spin or tilt of NaN counts as 0."""
    a1, a2, tilt1, tilt2 = np.nan_to_num(spins_and_tilts)
    return (m1 * a1 * np.cos(tilt1) + m2 * a2 * np.cos(tilt2)) / (m1 + m2)


def effective_precession(m1: Floats, m2: Floats, *spins_and_tilts: Floats) -> Floats:
    """Return chi_p, with the heavier object as the primary and NaN as in `effective_spin`."""
    a1, a2, tilt1, tilt2 = np.nan_to_num(spins_and_tilts)
    in_plane = np.abs([a1 * np.sin(tilt1), a2 * np.sin(tilt2)])
    primary, secondary = np.where(m1 >= m2, in_plane, in_plane[::-1])
    q = np.minimum(m1, m2) / np.maximum(m1, m2)
    return np.maximum(primary, q * (4 * q + 3) / (4 + 3 * q) * secondary)
