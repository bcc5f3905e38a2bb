"""The common-envelope data and the values at helium depletion, from a track's own neighbours."""

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.interpolation.grids.final_values import ENVELOPE_VALUES, STAR_VALUES
from posydon_tracks.interpolation.methods import tuning

_IS_MASS = np.array([name.startswith(("m_core", "co_core")) for name in STAR_VALUES])
_IS_RADIUS = np.array([name.startswith("r_core") for name in STAR_VALUES])
_IS_ABUNDANCE = np.array([name.startswith("avg_c") for name in STAR_VALUES])
_N_ENVELOPE = len(ENVELOPE_VALUES)


@njit(cache=True, error_model="numpy")
def blend_envelopes(
    known: np.ndarray,
    known_masses: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    masses: np.ndarray,
    radii: np.ndarray,
) -> np.ndarray:
    """Return the `STAR_VALUES` of n binaries, (n, 2, n_values), with cores inside their star.

    `known` and `known_masses` are the values and final masses of all nodes. `masses` and `radii`,
    (n, 2), end the binaries' tracks, which `nodes` and `weights` made.
    """
    found = np.full((len(nodes), 2, known.shape[2]), np.nan)
    for query in range(len(nodes)):
        used = weights[query] != 0
        near, own = nodes[query][used], weights[query][used]
        for star in range(2):
            for k in range(known.shape[2]):
                values = known[:, star, k][near].astype(np.float64)
                if _IS_MASS[k]:
                    values *= masses[query, star] / known_masses[:, star][near]
                # A star that never depletes its helium has no such values, whatever others have.
                if k < _N_ENVELOPE or np.isfinite(values[0]):
                    value = _geometric_blend(values, own)
                    most = masses[query, star] if _IS_MASS[k] else np.inf
                    most = radii[query, star] if _IS_RADIUS[k] else 1 if _IS_ABUNDANCE[k] else most
                    found[query, star, k] = most if value > most else value
    return found


@njit(cache=True, error_model="numpy")
def _geometric_blend(values: np.ndarray, weights: np.ndarray) -> float:
    """Move the first value by the weighted logarithms of those others that have its sign."""
    base, heaviest = values[0], 0.0
    for k in range(0 if np.isfinite(base) else len(values)):
        if np.isfinite(values[k]) and weights[k] > heaviest:
            base, heaviest = values[k], weights[k]
    change = least = most = 0.0
    for k in range(len(values)):
        apart = np.log(values[k] / base)
        if np.isfinite(apart):
            change, least, most = change + weights[k] * apart, min(least, apart), max(most, apart)
    return base * np.exp(
        min(most + tuning.ENVELOPE_MARGIN, max(least - tuning.ENVELOPE_MARGIN, change))
    )
