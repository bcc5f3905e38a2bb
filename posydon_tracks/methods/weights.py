"""Which nodes make a binary's track, and with what weights.

Kriging gives weights of high order. A node whose track is unlike the one expected at the binary
counts as noisy, so that tracks of different shapes are not averaged.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from posydon_tracks.methods.kriging import (
    Kernel,
    covariances,
    fading,
    kriging_weights,
    squared_distance,
)
from posydon_tracks.methods.shapes import N_TOTALS, Shapes

N_CANDIDATES = 26
"""How many of the nearest nodes of the class are weighed."""
HEAVY = 0.05
"""The weight from which a node is one of the main ones."""

_N_BLENDED = 16
_LEAST_WEIGHT = 1e-3
_AT_A_NODE = 1e-14
_ANY_VOTE = 1e-300

_VOTE_KERNEL = Kernel(0.4, 1.0, 1.5, slope=1.0, mass_slopes=(1.0, 0.0))
_VOTE_NOISE, _NOISE_ACROSS = 0.1, 3.0
_TRACK_KERNEL = Kernel(0.2, 1.0, 3.0, slope=10.0, mass_slopes=(20.0, 2.0), mass_curvature=0.3)
_STEEPNESS = 2.5  # noise grows with this power of a squared difference
# The noise of a like node, and its growth with unlikeness and with a total's own difference.
_TRACK_NOISE = (1e-4, 0.05)
_TOTAL_NOISE = np.array([*2 * [(2e-5, 0.005, 2.0)], *2 * [(2e-5, 0.01, 5.0)]])


class Weighting(NamedTuple):
    """Per binary; `nodes` and `weights` start with the template."""

    nodes: np.ndarray  # (n, N_CANDIDATES), -1 for none
    weights: np.ndarray  # (n, N_CANDIDATES)
    totals: np.ndarray  # (n, N_TOTALS), as in `Shapes`
    quality: np.ndarray  # (n,)


def weigh(
    queries: np.ndarray, nodes: np.ndarray, across: np.ndarray, points: np.ndarray, shapes: Shapes
) -> Weighting:
    """Weigh each query's `nodes`, which come nearest first and are reordered in place.

    Those marked in `across` first overflow in another stage than the query.
    """
    n = len(nodes)
    found = Weighting(nodes, np.zeros(nodes.shape), np.empty((n, N_TOTALS)), np.empty(n))
    _weigh(queries, across, points, shapes.traits, shapes.totals, shapes.residuals, *found)
    return found


@njit(cache=True)
def _weigh(
    queries: np.ndarray,
    across: np.ndarray,
    points: np.ndarray,
    traits: np.ndarray,
    known_totals: np.ndarray,
    residuals: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    quality: np.ndarray,
) -> None:
    for query, point in enumerate(queries):
        near = nodes[query, : np.count_nonzero(nodes[query] >= 0)]
        if fading(point, points[near[0]]) < _AT_A_NODE:
            near = near[:1]
        doubts = _NOISE_ACROSS * across[query, : len(near)]
        noise = _noise(_VOTE_NOISE, doubts, fading(point, points[near[0]]))
        votes = kriging_weights(covariances(point, near, points, _VOTE_KERNEL), noise)
        typical = _most_typical(votes, near, traits)
        _move_to_front(typical, near, votes)

        # The typical node's traits give first weights, and those the traits to expect.
        table = covariances(point, near, points, _TRACK_KERNEL)
        fade = fading(point, points[near[0]])
        floor, growth = _TRACK_NOISE
        unlike = _unlikeness(_squared_distances(traits[near[0]].copy(), near, traits))
        own = kriging_weights(table, _noise(floor, growth * unlike, fade))
        apart = _squared_distances(_blended_traits(own, near, traits), near, traits)
        unlike = _unlikeness(apart)
        own = _heaviest_only(table, _noise(floor, growth * unlike, fade))

        for k in range(N_TOTALS):
            noise = _total_noise(_TOTAL_NOISE[k], residuals[:, k], near, own, unlike, fade)
            totals[query, k] = _total(table, noise, known_totals[:, k], near)
        quality[query] = _disagreement(own, votes, apart)

        template = _least(apart, own, min(HEAVY, own.max()))
        _move_to_front(template, near, own)
        for k in range(len(near)):
            weights[query, k] = own[k]


@njit(cache=True)
def _least(values: np.ndarray, weights: np.ndarray, lightest: float) -> int:
    """Return the position of the least value among those of at least this weight."""
    position, least = 0, np.inf
    for k in range(len(values)):
        if weights[k] >= lightest and values[k] < least:
            position, least = k, values[k]
    return position


@njit(cache=True)
def _move_to_front(position: int, near: np.ndarray, weights: np.ndarray) -> None:
    near[0], near[position] = near[position], near[0]
    weights[0], weights[position] = weights[position], weights[0]


@njit(cache=True)
def _most_typical(votes: np.ndarray, near: np.ndarray, traits: np.ndarray) -> int:
    """Return the voter that the others disagree with least; far off is no worse than unlike."""
    dissent = np.zeros(len(votes))
    for k in range(len(votes)):
        for other in range(k):
            apart = 0.0
            for trait in range(traits.shape[1]):
                apart += (traits[near[k], trait] - traits[near[other], trait]) ** 2
            apart = 1 - 1 / (1 + np.sqrt(apart))
            dissent[k] += votes[other] * apart
            dissent[other] += votes[k] * apart
    return _least(dissent, votes, _ANY_VOTE)


@njit(cache=True)
def _squared_distances(expected: np.ndarray, near: np.ndarray, traits: np.ndarray) -> np.ndarray:
    return np.array([squared_distance(traits[node], expected) for node in near])


@njit(cache=True)
def _unlikeness(apart: np.ndarray) -> np.ndarray:
    """A steep function of squared distances in traits, partly relative to what is usual here."""
    usual = 0.7 * np.exp(np.log(apart + 0.03).mean())
    return (apart / usual**0.6) ** _STEEPNESS


@njit(cache=True)
def _noise(floor: float, excess: np.ndarray, fade: float) -> np.ndarray:
    noise = floor + excess
    noise[0] *= fade
    return noise


@njit(cache=True)
def _blended_traits(weights: np.ndarray, near: np.ndarray, traits: np.ndarray) -> np.ndarray:
    blended = np.zeros(traits.shape[1])
    for k in range(len(near)):
        for trait in range(len(blended)):
            blended[trait] += weights[k] * traits[near[k], trait]
    return blended


@njit(cache=True)
def _heaviest_only(table: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Solve, and again without the lightest nodes, since each node costs an alignment."""
    sizes = np.abs(kriging_weights(table, noise))
    for k in range(1, len(sizes)):
        n_heavier = 0
        for size in sizes:
            n_heavier += size > sizes[k]
        if n_heavier >= _N_BLENDED or sizes[k] < _LEAST_WEIGHT:
            noise[k] = np.inf
    return kriging_weights(table, noise)


@njit(cache=True)
def _total_noise(
    constants: np.ndarray,
    residuals: np.ndarray,
    near: np.ndarray,
    weights: np.ndarray,
    unlike: np.ndarray,
    fade: float,
) -> np.ndarray:
    """Return the noise for one total, which also distrusts outliers in that total; NaN for a
    node that lacks it."""
    differences = np.array([residuals[node] - residuals[near[0]] for node in near])
    differences -= np.nansum(weights * differences)
    floor, growth, own_growth = constants
    return _noise(floor, growth * unlike + (own_growth * differences**2) ** _STEEPNESS, fade)


@njit(cache=True)
def _total(table: np.ndarray, noise: np.ndarray, values: np.ndarray, near: np.ndarray) -> float:
    total = 0.0
    for k, weight in enumerate(kriging_weights(table, noise)):
        if weight != 0:
            total += weight * values[near[k]]
    return total


@njit(cache=True)
def _disagreement(weights: np.ndarray, votes: np.ndarray, apart: np.ndarray) -> float:
    """Return how far the blended tracks are from the expected traits, plus the share of the
    votes that went to other shapes."""
    total = 0.0
    for k in range(len(apart)):
        distance = np.sqrt(apart[k])
        total += abs(weights[k]) * distance + max(votes[k], 0.0) * distance / (1 + distance)
    return total
