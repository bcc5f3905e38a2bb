"""The probability of a hit, learnt by logistic regression on Gaussians and on the kicks."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from posydon_sampling.core.picking import subsample
from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.dimensions import Terms
from posydon_sampling.core.proposals.gaussian_basis import GaussianBasis, Heights, heights
from posydon_sampling.core.proposals.training_sets import TrainingSet
from posydon_tracks.common.arrays import Floats


class HitProbability:
    """A model of the probability of a hit, which falls to almost nothing away from the known hits.

    The Gaussians of `basis` cover the dimensions that matter. The others enter through polynomial
    `terms`, and only through those that add significantly to the Gaussians. With
    `far_log_odds`, the model falls to those odds instead.
    """

    def __init__(
        self,
        training: TrainingSet,
        basis: GaussianBasis,
        rng: np.random.Generator,
        far_log_odds: float | None = None,
    ) -> None:
        hit, self.basis = training.labels > 0, basis
        self.narrow = training.narrow
        self.terms = Terms(np.empty((2, 0), int))
        if far_log_odds is None:
            far_log_odds = np.log(tuning.BACKGROUND_HITS / len(hit))
        self._offset = np.float32(far_log_odds)

        # Most misses teach nothing, so each fit sees a weighted sample of the telling rows.
        emphasis = 1.0 if training.importance is None else training.importance.emphasis
        heavy = np.sqrt(training.ratios * emphasis) * hit
        rows, kept = subsample(_balanced(heavy, (~hit).astype(float)), tuning.MOST_ROWS, rng)
        points, labels, trust = (
            training.points[rows],
            training.labels[rows],
            training.trust[rows] / kept,
        )
        values = heights(basis.exponents(points))
        nearness = (values.sum(axis=1) + tuning.FAR_MISS) * ~hit[rows]
        rows, kept = subsample(
            _balanced(heavy[rows] / kept, nearness / kept), tuning.PILOT_ROWS, rng
        )
        self._slopes = np.zeros(len(self.basis), np.float32)
        self._fit(values[rows], labels[rows], trust[rows] / kept)

        residuals = labels - expit(values @ self._slopes + self._offset)
        rows, kept = subsample(
            trust * (abs(residuals) ** tuning.RESIDUAL_POWER + tuning.LEAST_RESIDUAL),
            tuning.FINAL_ROWS,
            rng,
        )
        if points.shape[1] > len(basis.columns):
            self.terms = Terms.significant(*self._term_inputs(points, values), trust * residuals)
            self._slopes = np.pad(self._slopes, (0, len(self.terms)))
        self._fit(self._design(points[rows], values[rows]), labels[rows], trust[rows] / kept)

    def __call__(self, points: Floats, basis: Heights) -> Floats:
        """Return the probability at `points`, (k,), given the heights of the Gaussians there."""
        design = self._design(points, basis)
        probability = expit((design @ self._slopes + self._offset).astype(float))
        if self.narrow:  # The faintest haze around so small a region would outweigh it.
            return (
                np.maximum(probability - 2 * expit(self._offset), 0)
                * (probability / (probability + tuning.HAZE)) ** 2
            )
        return probability

    def _design(self, points: Floats, basis: Heights) -> Heights:
        if not self.terms:
            return basis
        return np.hstack([basis, self.terms(*self._term_inputs(points, basis))])

    def _term_inputs(self, points: Floats, basis: Heights) -> tuple[Floats, Heights]:
        return np.delete(points, self.basis.columns, axis=1), basis[:, self.basis.broadest]

    def _fit(self, design: Heights, labels: Floats, trust: Floats) -> None:
        """Run Newton's method; scikit-learn's offers neither a fixed offset nor soft labels."""
        scales = np.append(self.basis.scales, np.full(len(self.terms), tuning.TERM_SCALE))
        penalty = scales**-2

        def loss(slopes: Heights, odds: Heights) -> float:
            return trust @ (np.logaddexp(0, odds) - labels * odds) + penalty @ slopes**2 / 2

        for _ in range(tuning.NEWTON_STEPS):
            odds = design @ self._slopes + self._offset
            probability = expit(odds)
            gradient = (trust * (probability - labels)).astype(np.float32) @ design
            gradient = gradient + penalty * self._slopes
            root = (
                design
                * np.sqrt(trust * probability * (1 - probability)).astype(np.float32)[:, None]
            )
            hessian = (root.T @ root).astype(float)
            hessian += np.diag(penalty + 1e-5 * hessian.diagonal())  # Against rounding.
            step = -cho_solve(cho_factor(hessian), gradient).astype(np.float32)
            if -gradient @ step < 2:
                break
            change, before = design @ step, loss(self._slopes, odds)
            length = min(1.0, tuning.LONGEST_STEP / max(float(change.max()), 1.0))
            while (
                length > 1e-6
                and loss(self._slopes + length * step, odds + length * change) > before
            ):
                length /= 2
            self._slopes += length * step


def _balanced(of_hits: Floats, of_misses: Floats) -> Floats:
    """Return priorities for subsampling that give a third of the rows to hits."""
    return of_hits / of_hits.sum() + 2 * of_misses / (of_misses.sum() or 1)
