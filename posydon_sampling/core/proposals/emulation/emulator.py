"""Predicts how a binary will pass an observed system, and how wrong that may be."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from posydon_sampling.core.picking import subsample
from posydon_sampling.core.proposals.emulation import tuning
from posydon_sampling.core.proposals.emulation.coordinates import Features
from posydon_sampling.core.proposals.emulation.passes import Passes
from posydon_sampling.core.proposals.emulation.regression import TINY, Regression, squared_distances
from posydon_tracks.common.arrays import Floats

CHUNK = 128  # Points at a time, so that their kernel stays in the processor's cache.


class Prediction(NamedTuple):
    """The `Approach` to expect at k points. The last three have shape (k, n_measured)."""

    chance: Floats  # of the right kind
    log_duration: Floats
    offsets: Floats
    drifts: Floats
    errors: Floats  # of the offsets


class _Known(NamedTuple):
    """The features of the draws of the right kind, and the `doubts` of the `expected` ones."""

    exact: Floats
    expected: Floats
    doubts: Floats


class Emulator:
    """Divides the draws of the right kind into patches, and fits each on its own.

    Parameters
    ----------
    passes : Passes
    features : Features
    points : (k, n_dim) float
        Of all the draws.
    """

    def __init__(
        self, passes: Passes, features: Features, points: Floats, rng: np.random.Generator
    ) -> None:
        self._features, (expected, doubts) = features, features(points)
        of_kind, others = expected[passes.of_kind], expected[passes.not_of_kind]
        known = _Known(features.exact[passes.of_kind], of_kind, doubts[passes.of_kind])
        kept = _some(np.ones(len(of_kind)), tuning.MEMBERS * tuning.MOST_PATCHES, rng)
        first = kept[_some(np.ones(len(kept)), tuning.FIT_ROWS, rng)]
        guess = np.diag(features.guess / (of_kind.std(axis=0) + TINY))
        metrics = [
            Regression(known.exact[first], output, guess, tuning.FIRST_ROUNDS).metric
            for output in passes.offsets[first].T
        ]
        self._metric, count = _pooled(metrics), -(-len(kept) // tuning.MEMBERS)
        self._centres, _ = clusters(of_kind[kept] @ self._metric, count, rng)

        self._patches = []
        margins = (self._margins(some).T for some in (of_kind[kept], others))
        for own, of_others in zip(*margins, strict=True):
            rows = np.lexsort((rng.random(len(own)), own))[: tuning.FIT_ROWS]
            # The draws that were steered to where they failed have the most to teach.
            priorities = (of_others <= own[rows[-1]]) / np.sqrt(passes.volumes[passes.not_of_kind])
            failures = others[_some(priorities, tuning.FIT_ROWS, rng)]
            self._patches.append(_Patch(passes, known, kept[rows], failures, metrics, guess))

    def __call__(self, points: Floats) -> Prediction:
        """Return the prediction at `points`, (k, n_dim)."""
        features, doubts = self._features(points)
        owner, parts = self._margins(features).argmin(axis=1), []
        for number, patch in enumerate(self._patches):
            own = np.flatnonzero(owner == number)
            chunks = (own[start : start + CHUNK] for start in range(0, len(own), CHUNK))
            parts += [patch(features[rows], doubts[rows]) for rows in chunks]
        back = np.argsort(np.argsort(owner, kind="stable"))
        return Prediction(*(np.concatenate(arrays)[back] for arrays in zip(*parts, strict=True)))

    def _margins(self, features: Floats) -> Floats:
        """Return how much farther each point is from each centre than from its nearest."""
        squares = squared_distances(features @ self._metric, self._centres)
        return squares - squares.min(axis=1, keepdims=True)


class _Patch:
    """A regression for each offset and for the kind. The rest is averaged over the neighbours."""

    def __init__(
        self,
        passes: Passes,
        known: _Known,
        rows: NDArray[np.intp],
        failures: Floats,
        metrics: list[Floats],
        guess: Floats,
    ) -> None:
        exact, expected, doubts = (array[rows] for array in known)
        self._offsets = [
            Regression(exact, output, metric, tuning.PATCH_ROUNDS)
            for output, metric in zip(passes.offsets[rows].T, metrics, strict=True)
        ]
        shifts = np.column_stack([abs(fit(expected) - fit(exact)) for fit in self._offsets])
        self._error_per_doubt = np.median(shifts / (doubts[:, None] + TINY), axis=0)
        labels = np.r_[np.ones(len(rows)), np.zeros(len(failures))]
        inputs = np.vstack([expected, failures])
        self._kind = Regression(inputs, labels, guess, tuning.LABEL_ROUNDS, 0.0, tuning.LABEL_NOISE)

        self._centre, self._metric = exact.mean(axis=0), _pooled([f.metric for f in self._offsets])
        self._placed = self._place(exact)
        crowding = (self._weights(self._placed) * (1 - np.eye(len(rows)))).sum(axis=1)
        errors = np.column_stack([fit.errors for fit in self._offsets])
        scalars = np.ones(len(rows)), passes.log_duration[rows], np.log(crowding)
        averaged = *scalars, np.arcsinh(passes.drifts[rows]), np.sqrt(errors)
        self._averaged = np.column_stack(averaged).astype(np.float32)

    def __call__(self, features: Floats, doubts: Floats) -> Prediction:
        sums = (self._weights(self._place(features)) @ self._averaged).astype(float) + 1e-30
        means = sums / sums[:, :1]
        drifts, roots = np.hsplit(means[:, 3:], 2)
        # How many times farther the point is from the draws than these are from each other.
        isolation = np.exp((means[:, 2:3] - np.log(sums[:, :1])) / 8).clip(1)
        offsets = np.column_stack([fit(features) for fit in self._offsets])
        errors = np.hypot((roots * isolation) ** 2, doubts[:, None] * self._error_per_doubt)
        return Prediction(self._kind(features), means[:, 1], offsets, np.sinh(drifts), errors)

    def _place(self, features: Floats) -> Floats:
        return ((features - self._centre) @ self._metric).astype(np.float32)

    def _weights(self, placed: Floats) -> Floats:
        """Return Shepard's weights, which fall with the eighth power of the distance."""
        weights = squared_distances(placed, self._placed)
        weights += np.float32(tuning.LEAST_SQUARE)
        with np.errstate(over="ignore"):  # So distant a point has no weight.
            weights *= weights
            weights *= weights
        return np.reciprocal(weights, out=weights)


def clusters(
    points: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, NDArray[np.intp]]:
    """Return the centres of at most `count` k-means clusters, and the cluster of each point."""
    starts = points[rng.choice(len(points), min(count, len(points)), replace=False)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About empty clusters, which are dropped below.
        centres, labels = kmeans2(points, starts, iter=6, minit="matrix")
    used, labels = np.unique(labels, return_inverse=True)
    return centres[used], labels


def _pooled(metrics: list[Floats]) -> Floats:
    """Return the metric in which a squared distance is the mean of those in the `metrics`."""
    strengths, directions = np.linalg.eigh(np.mean([one @ one.T for one in metrics], axis=0))
    return directions * np.sqrt(strengths.clip(0))


def _some(priorities: Floats, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    return subsample(priorities, size, rng)[0]
