"""Radii and Roche lobes that agree with the transfer rate."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.accretion import roche_lobe_fraction
from posydon_tracks.common.physics.columns import (
    MASS_1,
    ON_ABOVE,
    OVERFLOWS,
    PERIOD,
    RATE,
    positions,
)
from posydon_tracks.common.physics.constants import LN10, separation_from_period

# A donor's overflow may differ from the reference's by this, plus this share of it.
_LEEWAY, _RELATIVE_LEEWAY = 0.03, 1.0
_FULLEST_DETACHED = -1e-3
_SURELY_OVER = 0.2  # in a grid that does not say at which filling a star overflows


@lru_cache
def lobe_columns(columns: tuple[str, ...]) -> np.ndarray:
    """Return the positions of both radii and both overflows, (2, 2); -1 for an absent one."""
    return positions(columns, ["S1_log_R", "S2_log_R", *OVERFLOWS]).reshape(2, 2)


def log_lobes(orbits: np.ndarray) -> np.ndarray:
    """Return log10 of both Roche lobes in Rsun, (n, 2), for rows of (M1, M2, P)."""
    masses = orbits[:, :2]
    separation = separation_from_period(masses[:, 0] + masses[:, 1], orbits[:, 2])
    return np.log10(roche_lobe_fraction(masses, masses[:, ::-1]) * separation[:, np.newaxis])


def fillings(values: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """Return each star's radius over its Roche lobe, (n_rows, 2); NaN if it has no radius."""
    radii = lobe_columns(tuple(columns))[0]
    log_radii = np.where(radii >= 0, values[:, radii], np.nan)
    return np.exp(LN10 * (log_radii - log_lobes(values[:, MASS_1 : PERIOD + 1])))


def keep_contact(
    values: np.ndarray, columns: Sequence[str], reference: np.ndarray, names: Sequence[str]
) -> None:
    """Let a star overflow on exactly the rows where it does in `reference`, in place.

    `reference` holds the same rows before they were blended or bent, with the columns `names`.
    A donor stays near the filling of its lobe that it has there, and any other star inside its
    lobe. The overflow columns follow the radii. Temperatures are left to `constrain`.
    """
    known = lobe_columns(tuple(names))[1]
    before = fillings(reference, names)
    overflows = np.where(known >= 0, reference[:, known], np.nan)
    _keep_contact(
        values, fillings(values, columns), before, overflows, lobe_columns(tuple(columns))
    )


@njit(cache=True, error_model="numpy")
def _keep_contact(
    values: np.ndarray,
    now: np.ndarray,
    before: np.ndarray,
    overflows: np.ndarray,
    layout: np.ndarray,
) -> None:
    radii, own_overflows = layout
    for at, row in enumerate(values):
        is_told = np.isfinite(overflows[at, 0]), np.isfinite(overflows[at, 1])
        for star in range(2):
            if not is_told[star]:
                overflows[at, star] = before[at, star] - 1
        donor = int(overflows[at, 1] > overflows[at, 0])
        for star in range(2):
            overflow = overflows[at, star]
            # Codes differ in which radius they compare with the lobe.
            offset = (1 + overflow) / before[at, star]
            found = offset * now[at, star] - 1
            if not np.isfinite(found):  # a star without a radius
                if own_overflows[star] < 0:
                    continue
                found = row[own_overflows[star]]
            leeway = _LEEWAY + _RELATIVE_LEEWAY * abs(overflow)
            is_donor = star == donor and row[RATE] > ON_ABOVE
            least, most = -1.0, max(overflow, _FULLEST_DETACHED if is_told[star] else _SURELY_OVER)
            if overflow > 0 and (is_donor or is_told[star]):
                least, most = 0.1 * overflow, max(most, overflow + leeway)
            elif is_donor:
                least = max(overflow - leeway, 0.8 * (1 + overflow) - 1)
            kept = min(most, max(least, found))
            if np.isfinite(found) and own_overflows[star] >= 0:
                row[own_overflows[star]] = kept
            if np.isfinite(offset) and kept != found:
                row[radii[star]] += np.log10((1 + kept) / (1 + found))
