"""The births and natal kicks that a population file's ``oneline`` table holds."""

import numpy as np
import pandas as pd

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.birth import KEPLER_FROM_SEPARATION
from posydon_tracks.common.physics.constants import separation_from_period
from posydon_tracks.common.populations.tables import INITIAL_MASSES

KICK_PARTS = tuple(
    f"natal_kick_{part}" for part in ("velocity", "azimuthal_angle", "polar_angle", "mean_anomaly")
)
SUPERNOVA_TYPES = ("S1_SN_type", "S2_SN_type")
_ORBIT = ("orbital_period_i", "separation_i", "eccentricity_i", "time_i")
# Enough kicks to rank one among, and few enough for their remnants to have like masses.
_KICKS_RANKED_TOGETHER = 100


def describes_the_birth(column: str) -> bool:
    """Tell whether `stored_births` or `stored_kicks` reads this column."""
    return column in (*INITIAL_MASSES, *_ORBIT) or "_natal_kick_" in column


def stored_births(path: PathLike, oneline: pd.DataFrame, by_period: bool) -> pd.DataFrame:
    """Return the initial conditions as `Prior.transform` names them, as far as they were saved.

    The heavier star comes first, as it did before a merger or a failure swapped the two.
    """
    # A single star's companion is saved with a mass of 0.
    first, second = oneline[INITIAL_MASSES].replace(0, np.nan).to_numpy(dtype=float).T
    births = oneline.filter(_ORBIT).rename(columns=lambda name: name.removesuffix("_i"))
    births = births.assign(S1_mass=np.fmax(first, second), S2_mass=np.minimum(first, second))
    mass = first + second
    if "separation" not in births:
        if "orbital_period" not in births:
            raise InputError(f"{path} has saved neither the orbital_period nor the separation.")
        # POSYDON's constant depends on which of the two it drew.
        period = births["orbital_period"].to_numpy()
        cube = KEPLER_FROM_SEPARATION * mass * period**2
        births["separation"] = separation_from_period(mass, period) if by_period else np.cbrt(cube)
    if "orbital_period" not in births:
        one_day = (
            separation_from_period(mass, 1) if by_period else np.cbrt(KEPLER_FROM_SEPARATION * mass)
        )
        births["orbital_period"] = (births["separation"] / one_day) ** 1.5
    return births


def stored_kicks(oneline: pd.DataFrame) -> Floats | None:
    """Return the `KICK_PARTS` of both stars, (k, 2, 4), with NaN for no kick; None if unsaved."""
    # Up to POSYDON 2.1 the four were one array.
    for parts in (KICK_PARTS, [f"natal_kick_array_{place}" for place in range(4)]):
        names = [f"S{star}_{part}" for star in (1, 2) for part in parts]
        if {*names} <= {*oneline}:
            return oneline[names].to_numpy(dtype=float).reshape(-1, 2, 4)
    return None


def kick_quantiles(
    kicks: Floats, kinds: np.ndarray, remnant_masses: Floats, uniform: Floats
) -> Floats:
    """Return the quantiles that gave unsteered `kicks`, (..., 4), and `uniform` ones for none.

    A file does not say how its speeds were drawn. Every prescription scales them by the kind of
    supernova and the remnant's mass, both of shape (...), so each is ranked among its like.
    """
    speed, azimuth, polar, anomaly = np.moveaxis(kicks, -1, 0)
    ranks = np.full(speed.size, np.nan)
    is_kicked = np.isfinite(speed + remnant_masses)
    for kind in np.unique(kinds[is_kicked]):
        rows = np.flatnonzero(is_kicked & (kinds == kind))
        rows = rows[np.argsort(remnant_masses.flat[rows], kind="stable")]
        size = max(len(rows) // _KICKS_RANKED_TOGETHER, 1)
        groups = np.arange(len(rows)) * size // len(rows)
        # Equal speeds, as when there is no kick at all, take their places at random.
        chance = uniform[..., 0].flat[rows]
        order = np.lexsort((chance, speed.flat[rows], groups))
        place = np.arange(len(rows)) - np.searchsorted(groups, groups)
        ranks[rows[order]] = (place + chance) / np.bincount(groups)[groups]
    turn = 2 * np.pi
    parts = ranks.reshape(speed.shape), azimuth / turn, (1 + np.cos(polar)) / 2, anomaly / turn
    quantiles = np.stack(parts, axis=-1)
    return np.where(np.isnan(quantiles), uniform, quantiles)
