"""Which nodes make a binary's track, and with what weights.

Kriging gives weights of high order. A node whose track is unlike the one expected at the binary
counts as noisy, so that tracks of different shapes are not averaged.
"""

from typing import NamedTuple

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.kriging import (
    covariances,
    fading,
    kriging_weights,
    squared_distance,
)
from posydon_tracks.interpolation.methods.shapes import N_TOTALS, TrackShapes

_AT_A_NODE = 1e-14
_ANY_VOTE = 1e-300


class NeighbourWeights(NamedTuple):
    """Per binary; `nodes` and `weights` start with the template."""

    nodes: np.ndarray  # (n, tuning.CANDIDATES), -1 for none
    weights: np.ndarray  # (n, tuning.CANDIDATES)
    totals: np.ndarray  # (n, N_TOTALS), as in `TrackShapes`
    quality: np.ndarray  # (n,)


def weigh(
    queries: np.ndarray, nodes: np.ndarray, points: np.ndarray, shapes: TrackShapes
) -> NeighbourWeights:
    """Weigh each query's `nodes`, which come nearest first and are reordered in place."""
    n = len(nodes)
    found = NeighbourWeights(nodes, np.zeros(nodes.shape), np.empty((n, N_TOTALS)), np.empty(n))
    _weigh(queries, points, shapes.features, shapes.totals, *found)
    return found


@njit(cache=True)
def _weigh(
    queries: np.ndarray,
    points: np.ndarray,
    features: np.ndarray,
    known_totals: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    quality: np.ndarray,
) -> None:
    for query, point in enumerate(queries):
        near = nodes[query, : np.count_nonzero(nodes[query] >= 0)]
        if fading(point, points[near[0]]) < _AT_A_NODE:
            near = near[:1]
        noise = _noise(tuning.VOTE_NOISE, np.zeros(len(near)), fading(point, points[near[0]]))
        votes = kriging_weights(covariances(point, near, points, tuning.VOTE_KERNEL), noise)
        typical = _most_typical(votes, near, features)
        _move_to_front(typical, near, votes)

        # The typical node's features give first weights, and those the features to expect.
        table = covariances(point, near, points, tuning.TRACK_KERNEL)
        fade = fading(point, points[near[0]])
        floor, growth = tuning.TRACK_NOISE
        unlike = _dissimilarity(_squared_distances(features[near[0]].copy(), near, features))
        own = kriging_weights(table, _noise(floor, growth * unlike, fade))
        apart = _squared_distances(_blended_features(own, near, features), near, features)
        unlike = _dissimilarity(apart)
        own = _heaviest_only(table, _noise(floor, growth * unlike, fade))

        for k in range(N_TOTALS):
            noise = _total_noise(tuning.TOTAL_NOISE[k], known_totals[:, k], near, own, unlike, fade)
            totals[query, k] = _total(table, noise, known_totals[:, k], near)
        quality[query] = _disagreement(own, votes, apart)

        template = _least(apart, own, min(tuning.MAIN_WEIGHT, own.max()))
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
def _most_typical(votes: np.ndarray, near: np.ndarray, features: np.ndarray) -> int:
    """Return the voter that the others disagree with least; far off is no worse than unlike."""
    dissent = np.zeros(len(votes))
    for k in range(len(votes)):
        for other in range(k):
            apart = 0.0
            for feature in range(features.shape[1]):
                apart += (features[near[k], feature] - features[near[other], feature]) ** 2
            apart = 1 - 1 / (1 + np.sqrt(apart))
            dissent[k] += votes[other] * apart
            dissent[other] += votes[k] * apart
    return _least(dissent, votes, _ANY_VOTE)


@njit(cache=True)
def _squared_distances(expected: np.ndarray, near: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.array([squared_distance(features[node], expected) for node in near])


@njit(cache=True)
def _dissimilarity(apart: np.ndarray) -> np.ndarray:
    """A steep function of squared distances in features, partly relative to what is usual here."""
    usual = tuning.USUAL_SCALE * np.exp(np.log(apart + tuning.USUAL_FLOOR).mean())
    return (apart / usual**tuning.USUAL_POWER) ** tuning.NOISE_POWER


@njit(cache=True)
def _noise(floor: float, excess: np.ndarray, fade: float) -> np.ndarray:
    noise = floor + excess
    noise[0] *= fade
    return noise


@njit(cache=True)
def _blended_features(weights: np.ndarray, near: np.ndarray, features: np.ndarray) -> np.ndarray:
    blended = np.zeros(features.shape[1])
    for k in range(len(near)):
        for feature in range(len(blended)):
            blended[feature] += weights[k] * features[near[k], feature]
    return blended


@njit(cache=True)
def _heaviest_only(table: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Solve, and again without the lightest nodes, since each node costs an alignment."""
    sizes = np.abs(kriging_weights(table, noise))
    for k in range(1, len(sizes)):
        n_heavier = 0
        for size in sizes:
            n_heavier += size > sizes[k]
        if n_heavier >= tuning.MOST_BLENDED or sizes[k] < tuning.LEAST_WEIGHT:
            noise[k] = np.inf
    return kriging_weights(table, noise)


@njit(cache=True)
def _total_noise(
    constants: np.ndarray,
    values: np.ndarray,
    near: np.ndarray,
    weights: np.ndarray,
    unlike: np.ndarray,
    fade: float,
) -> np.ndarray:
    """Return the noise for one total, which also distrusts outliers in that total; NaN for a
    node that lacks it."""
    differences = np.array([values[node] - values[near[0]] for node in near])
    differences -= np.nansum(weights * differences)
    floor, growth, own_growth = constants
    return _noise(
        floor, growth * unlike + (own_growth * differences**2) ** tuning.NOISE_POWER, fade
    )


@njit(cache=True)
def _total(table: np.ndarray, noise: np.ndarray, values: np.ndarray, near: np.ndarray) -> float:
    total = 0.0
    for k, weight in enumerate(kriging_weights(table, noise)):
        if weight != 0:
            total += weight * values[near[k]]
    return total


@njit(cache=True)
def _disagreement(weights: np.ndarray, votes: np.ndarray, apart: np.ndarray) -> float:
    """Return how far the blended tracks are from the expected features, plus the share of the
    votes that went to other shapes."""
    total = 0.0
    for k in range(len(apart)):
        distance = np.sqrt(apart[k])
        total += abs(weights[k]) * distance + max(votes[k], 0.0) * distance / (1 + distance)
    return total
