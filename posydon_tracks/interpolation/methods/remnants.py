"""Each supernova model's remnant, from the grid's stars that end most like a track's star.

A remnant depends on the star that collapses, not on the binary that made it. So its type and
values are kriged over the final core mass, mass and spin of all stars in the grid that leave one.
"""

import numpy as np
from scipy.spatial import KDTree

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.constants import MSUN, C, G
from posydon_tracks.interpolation.grids.final_values import NO_REMNANT, REMNANT_VALUES, FinalValues
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.kriging import covariances, fading, kriging_weights

FINAL_STAR = ("co_core_mass", "mass", "log_total_angular_momentum", "he_core_mass")
"""The columns that describe a star at its end."""

_CO_CORE, _MASS, _SPIN, _HE_CORE = range(4)
_REMNANT_MASS, _REMNANT_SPIN = (REMNANT_VALUES.index(name) for name in ("mass", "spin"))
_IS_EJECTED = np.array([name.endswith("_ej") for name in REMNANT_VALUES])
_IS_MASS = _IS_EJECTED | np.isin(REMNANT_VALUES, ["m_disk_accreted", "m_disk_radiated", "M4"])

_LEAST_CORE = 0.05  # Msun
_LOG_SPIN_UNIT = np.log10(G * MSUN**2 / C)


class RemnantInterpolator:
    """Predicts remnants from the `FINAL_STAR` values of a grid's nodes, (n_nodes, 2, 4)."""

    def __init__(self, final: FinalValues, stars: np.ndarray) -> None:
        self._collapses = (final.remnant_types != NO_REMNANT).any(axis=2)
        self._node_places = _places(stars)
        self._stars, places = stars.reshape(-1, 4), self._node_places.reshape(-1, 4)
        self._values = final.remnants.reshape(len(places), *final.remnants.shape[2:])
        self._types = final.remnant_types.reshape(len(places), -1)
        pool = np.flatnonzero(self._collapses)
        self._pool = pool[np.unique((places[pool] / tuning.SAME_STAR).round(), True, axis=0)[1]]
        self._tree = KDTree(places[self._pool, :3])

    def predict(
        self, stars: np.ndarray, nodes: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `remnants` and `remnant_types` of tracks that end with `stars`, (n, 2, 4).

        A star collapses if it does in the first of the track's `nodes`, or in most by weight.
        """
        shape = (len(stars), 2, *self._values.shape[1:])
        values, types = np.full(shape, np.nan), np.zeros(shape[:3], dtype=np.uint8)
        places = _places(stars)
        collapses = _collapsing(places, nodes, weights, self._collapses, self._node_places)
        if collapses.any():
            places, n_stars = places[collapses], min(tuning.CANDIDATES, len(self._pool))
            near = self._pool[self._tree.query(places[:, :3], n_stars)[1]].reshape(-1, n_stars)
            known = self._node_places.reshape(-1, 4), self._stars, self._types, self._values
            values[collapses], types[collapses] = _krige(places, stars[collapses], near, *known)
        return values, types


def _places(stars: np.ndarray) -> np.ndarray:
    places = np.log(np.fmax(stars, _LEAST_CORE))
    log_spin = stars[..., _SPIN] - 2 * np.log10(stars[..., _MASS]) - _LOG_SPIN_UNIT
    places[..., _SPIN] = np.fmin(np.fmax(log_spin, tuning.LOG_SPINS[0]), tuning.LOG_SPINS[1])
    return places * tuning.FINAL_STAR_SCALES


@njit(cache=True)
def _collapsing(
    places: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    collapses: np.ndarray,
    node_places: np.ndarray,
) -> np.ndarray:
    """Return which stars collapse, (n, 2), and keep their spins off the gap between two kinds.

    A star is either spun up by tides or not, and a blend of the two is like none in the grid.
    """
    found = np.zeros((len(nodes), 2), dtype=np.bool_)
    for query in range(len(nodes)):
        for star in range(2):
            voting = collapses[:, star][nodes[query]] & (weights[query] > 0)
            votes = weights[query][voting]
            found[query, star] = voting[0] or votes.sum() > np.maximum(weights[query], 0).sum() / 2
            if found[query, star]:
                spins = node_places[:, star, _SPIN][nodes[query][voting]]
                order = np.argsort(spins)
                median = spins[order[np.argmax(np.cumsum(votes[order]) >= votes.sum() / 2)]]
                if (
                    abs(places[query, star, _SPIN] - median)
                    > tuning.SAME_SPIN * tuning.FINAL_STAR_SCALES[_SPIN]
                ):
                    places[query, star, _SPIN] = median
    return found


@njit(cache=True, error_model="numpy")
def _krige(
    places: np.ndarray,
    stars: np.ndarray,
    nearest: np.ndarray,
    known_places: np.ndarray,
    known_stars: np.ndarray,
    known_types: np.ndarray,
    known_values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    values = np.full((len(places), *known_values.shape[1:]), np.nan)
    types = np.zeros(values.shape[:2], dtype=np.uint8)
    for query, place in enumerate(places):
        near = nearest[query]
        votes = _weights(place, near, known_places, tuning.REMNANT_TYPE_NOISE)
        alike, weights = near[:0], votes
        for model in range(values.shape[1]):
            their_types = known_types[:, model][near]
            tally = np.bincount(their_types, votes)
            tally[NO_REMNANT] = 0.0
            types[query, model] = kind = np.argmax(tally)
            if kind == NO_REMNANT:
                continue
            if not np.array_equal(near[their_types == kind], alike):
                alike = near[their_types == kind]
                weights = _weights(place, alike, known_places, tuning.REMNANT_NOISE)
            theirs, at_border = known_values[:, model], len(alike) < len(near)
            _blend(
                stars[query], known_stars, theirs, alike, weights, at_border, values[query, model]
            )
    return values, types


@njit(cache=True)
def _weights(place: np.ndarray, near: np.ndarray, places: np.ndarray, noise: float) -> np.ndarray:
    noises = np.full(len(near), noise)
    noises[0] *= fading(place, places[near[0]])
    return kriging_weights(covariances(place, near, places, tuning.REMNANT_KERNEL), noises)


@njit(cache=True, error_model="numpy")
def _blend(
    star: np.ndarray,
    stars: np.ndarray,
    values: np.ndarray,
    alike: np.ndarray,
    weights: np.ndarray,
    at_border: bool,
    found: np.ndarray,
) -> None:
    """Fill `found` from the remnants of one type, as shares of the star where they are masses."""
    core = _CO_CORE if star[_CO_CORE] > _LEAST_CORE else _MASS
    for k in range(len(found)):
        first = change = least = most = 0.0
        for at, node in enumerate(alike):
            value = 1.0 * values[node, k]
            if k == _REMNANT_MASS:
                value = np.log(value / max(stars[node, core], _LEAST_CORE))
            elif k == _REMNANT_SPIN:
                value = (
                    np.log(max(value, 1e-30) / max(1 - value, 1e-9)) if value == value else value
                )
            elif _IS_MASS[k]:
                value /= stars[node, _MASS]
            first = value if at == 0 else first
            apart = value - first
            if np.isfinite(apart):
                change, least, most = (
                    change + weights[at] * apart,
                    min(least, apart),
                    max(most, apart),
                )
        found[k] = first + min(most, max(least, change))

    mass = np.exp(found[_REMNANT_MASS]) * star[core]
    if at_border:  # a neutron star must not come out as heavy as a black hole, or the reverse
        masses = values[:, _REMNANT_MASS][alike]
        mass = np.minimum(np.maximum(mass, np.nanmin(masses)), np.nanmax(masses))
    found[_REMNANT_MASS] = mass = np.minimum(mass, star[_MASS])
    spin = 1 / (1 + np.exp(-found[_REMNANT_SPIN]))
    found[_REMNANT_SPIN] = 0.0 if spin < 1e-20 else spin
    found[_IS_MASS] *= star[_MASS]
    ejected = np.nansum(found[_IS_EJECTED])
    if ejected > star[_MASS] - mass:
        found[_IS_EJECTED] *= (star[_MASS] - mass) / ejected
