"""A density that follows the likelihood which the emulator predicts."""

import numpy as np
from numpy.typing import NDArray

from posydon_sampling.core.proposals.base import SamplingMethod
from posydon_sampling.core.proposals.emulation import tuning
from posydon_sampling.core.proposals.emulation.coordinates import EDGE
from posydon_sampling.core.proposals.emulation.emulator import Emulator
from posydon_sampling.core.proposals.emulation.mixture import Mixture
from posydon_sampling.core.proposals.emulation.passes import Passes, mismatch
from posydon_sampling.core.record import Record
from posydon_tracks.common.arrays import Floats

PORTION = sum(tuning.PORTIONS) + tuning.SMOOTH_PORTION
_TOLERANCES = np.eye(3)[[0, 0, 1, 2]]  # Which of them each of the four scores is for.
_GROUPS = np.array([[1, 1, 0, 0], [0, 0, 1, 1]]) * tuning.PORTIONS  # Each has its own Gaussians.


def is_emulated(known: Record, target: int) -> bool:
    """Say whether a target is an observed system, with enough draws of its kind to learn from."""
    n_of_kind = np.isfinite(known.approach[:, target, :1]).sum()
    return bool(n_of_kind >= tuning.FEWEST_OF_THE_KIND)


class EmulatedRegion:
    """The predicted likelihood at three tolerances, and a mixture that resembles their sum.

    The first holds the system. Through the wider ones, another way to it can still be found.
    An emulator can be sure and wrong, and a hit that it ruled out would get a huge weight. So most
    draws follow a compromise with the `_anchor`, a mixture over the draws that really came near.
    """

    def __init__(
        self, known: Record, target: int, method: SamplingMethod, rng: np.random.Generator
    ) -> None:
        self.candidates_per_draw = tuning.CANDIDATES
        n_steered, passes = method.n_dim - method.n_optional, Passes(known, target)
        features = method.features(known.points, passes.waypoints)
        self._emulator = Emulator(passes, features, known.points, rng)
        tolerances = passes.tolerances()
        self._widths = np.outer(tolerances * [tuning.LEAP, 1, 1], passes.spread)

        size = np.clip(len(passes.of_kind) // 4, tuning.NEAR_COUNT, tuning.FIT_ROWS)
        near = [passes.near(t, size // (1 + 2 * i), rng) for i, t in enumerate(tolerances)]
        charts = features.charts(self._telling_columns(known.points[near[0]], n_steered, rng))
        starts, level = known.points[np.concatenate(near)], np.repeat([0, 1, 2], [*map(len, near)])
        weights = (_GROUPS @ _TOLERANCES)[:, level] / np.bincount(level)[level]
        self._mixture = Mixture(starts, weights, charts, rng)
        claims = passes.claims(tolerances[0])[None] ** tuning.CLAIM_POWER
        self._anchor = Mixture(known.points[passes.of_kind], claims, charts, rng)

        # Each round draws from the last mixture, and fits the next to those candidates.
        count = tuning.PILOT_CANDIDATES
        for _ in range(tuning.PILOT_ROUNDS):
            points = self.place(rng.random(count), rng.random((count, method.n_dim)).clip(EDGE))
            points = points[((points > 0) & (points < 1)).all(axis=1)]
            scores, _, cover = self._scores_and_densities(points)
            ratios = scores - np.log(cover)
            peaks = ratios.max(axis=1, keepdims=True)
            weights = np.exp(ratios - peaks)
            weights = np.minimum(weights, weights.sum(axis=1, keepdims=True) * tuning.HEAVIEST)
            sums = weights.sum(axis=1, keepdims=True)
            self._log_totals = peaks + np.log(sums / count)
            self._mixture = Mixture(points, _GROUPS @ (weights / sums), charts, rng)

    def place(self, choice: Floats, points: Floats) -> Floats:
        """Turn uniform numbers, (k,) and (k, n_dim), into draws from the two mixtures."""
        share = tuning.ANCHOR_CANDIDATES
        own = choice < share
        points[own] = self._anchor.place(choice[own] / share, points[own])
        points[~own] = self._mixture.place((choice[~own] - share) / (1 - share), points[~own])
        return points

    def densities(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the wanted density, normalised roughly, and that of the candidates, exactly."""
        scores, smooth, cover = self._scores_and_densities(points)
        wanted = tuning.PORTIONS @ np.exp(scores - self._log_totals)
        return (wanted + tuning.SMOOTH_PORTION * smooth) / PORTION, cover

    def _scores_and_densities(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the logs of the scores, (4, k), and the densities of mixture and candidates."""
        scores, anchor = self._log_scores(points), self._anchor.density(points)
        anchored = tuning.SCORE_POWER * scores[0] + tuning.ANCHOR_POWER * np.log(anchor + EDGE)
        smooth = self._mixture.density(points)
        cover = smooth + tuning.ANCHOR_CANDIDATES * (anchor - smooth)
        return np.vstack([anchored, scores]), smooth, cover

    def _log_scores(self, points: Floats) -> Floats:
        """Return the log of the likelihood to expect at each tolerance, (3, k), up to constants."""
        chance, log_duration, offsets, drifts, errors = self._emulator(points)
        common = log_duration + np.log(chance.clip(0, 1) + tuning.LEAST_CHANCE)
        scores = []
        for widths in self._widths:
            least, terms = tuning.LEAST_WIDTH**2 + widths**2, []
            for factor, share in tuning.ERROR_FACTORS.items():
                chi_squared, log_volume = mismatch(offsets, drifts, least + (factor * errors) ** 2)
                terms.append(np.log(share) - chi_squared / 2 - log_volume)
            scores.append(common + np.logaddexp.reduce(terms))
        return np.array(scores)

    def _telling_columns(
        self, near: Floats, n_steered: int, rng: np.random.Generator
    ) -> NDArray[np.intp]:
        """Return the first `n_steered` dimensions, and the others that the score depends on."""
        n_dim = near.shape[1]
        changed = np.tile(near[:100], (n_dim - n_steered + 1, 1, 1))
        for copy, column in enumerate(range(n_steered, n_dim), start=1):
            changed[copy, :, column] = rng.random(changed.shape[1])
        logs = self._log_scores(changed.reshape(-1, n_dim))[0].reshape(len(changed), -1)
        tells = abs(logs[1:] - logs[0]).mean(axis=1) > tuning.IDLE_CHANGE
        return np.flatnonzero(np.r_[np.ones(n_steered, bool), tells])
