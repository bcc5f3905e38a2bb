"""The chance of a hit, learnt by logistic regression on Gaussian bumps and on the kicks."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from posydon_sampling.draws.picking import thin
from posydon_sampling.proposals.bumps import Bumps, Heights, heights
from posydon_sampling.proposals.dimensions import Terms, telling_columns
from posydon_tracks.base.arrays import Floats

MOST_ROWS, PILOT_ROWS, FINAL_ROWS = 40_000, 1500, 4000
BACKGROUND_HITS = 0.1
TERM_SCALE = 0.5
HAZE = 0.2
NEWTON_STEPS = 25
LONGEST_STEP = 20.0


@dataclass(frozen=True)
class Lesson:
    """What a model is to learn.

    Attributes
    ----------
    points : (k, n_dim) float
    labels : (k,) float
        1 for a hit and 0 for a miss; in between for a hit that matters less.
    ratios : (k,) float
        Prior over proposal density where each point was drawn.
    trust : (k,) float
        How much each label counts.
    narrow : bool
        Whether the region is one that prior draws alone would not find.
    """

    points: Floats
    labels: Floats
    ratios: Floats
    trust: Floats
    narrow: bool


class Chance:
    """A model of the chance of a hit, which falls to almost nothing away from the known hits.

    Bumps cover those of the first `n_steered` dimensions that matter. The others enter through
    polynomial `terms`, and only through those that explain significantly more than the bumps do.
    """

    def __init__(self, lesson: Lesson, n_steered: int, rng: np.random.Generator) -> None:
        hit = lesson.labels > 0
        columns = telling_columns(lesson.points[hit, :n_steered])
        spacing = (lesson.ratios[hit] / len(hit)) ** (1 / len(columns))
        self.bumps = Bumps.around(lesson.points[hit], columns, spacing, lesson.narrow, rng)
        self.narrow = lesson.narrow
        self.terms = Terms(np.empty((2, 0), int))
        self._offset = np.float32(np.log(BACKGROUND_HITS / len(hit)))

        # Most misses teach nothing, so each fit sees a weighted sample of the telling rows.
        heavy = np.sqrt(lesson.ratios) * hit
        rows, kept = thin(_balanced(heavy, (~hit).astype(float)), MOST_ROWS, rng)
        points, labels, trust = lesson.points[rows], lesson.labels[rows], lesson.trust[rows] / kept
        bumps = heights(self.bumps.exponents(points))
        nearness = (bumps.sum(axis=1) + 0.05) * ~hit[rows]
        rows, kept = thin(_balanced(heavy[rows] / kept, nearness / kept), PILOT_ROWS, rng)
        self._slopes = np.zeros(len(self.bumps), np.float32)
        self._fit(bumps[rows], labels[rows], trust[rows] / kept)

        residuals = labels - expit(bumps @ self._slopes + self._offset)
        rows, kept = thin(trust * (abs(residuals) ** 0.7 + 1e-3), FINAL_ROWS, rng)
        if points.shape[1] > len(columns):
            self.terms = Terms.significant(*self._term_inputs(points, bumps), trust * residuals)
            self._slopes = np.pad(self._slopes, (0, len(self.terms)))
        self._fit(self._design(points[rows], bumps[rows]), labels[rows], trust[rows] / kept)

    def __call__(self, points: Floats, exponents: Heights) -> Floats:
        """Return the chance at `points`, (k,), given the `exponents` of this model's bumps."""
        design = self._design(points, heights(exponents))
        chance = expit((design @ self._slopes + self._offset).astype(float))
        if self.narrow:  # The faintest haze around so small a region would outweigh it.
            return np.maximum(chance - 2 * expit(self._offset), 0) * (chance / (chance + HAZE)) ** 2
        return chance

    def _design(self, points: Floats, bumps: Heights) -> Heights:
        if not self.terms:
            return bumps
        return np.hstack([bumps, self.terms(*self._term_inputs(points, bumps))])

    def _term_inputs(self, points: Floats, bumps: Heights) -> tuple[Floats, Heights]:
        return np.delete(points, self.bumps.columns, axis=1), bumps[:, self.bumps.broadest]

    def _fit(self, design: Heights, labels: Floats, trust: Floats) -> None:
        """Run Newton's method; scikit-learn's offers neither a fixed offset nor soft labels."""
        scales = np.append(self.bumps.scales, np.full(len(self.terms), TERM_SCALE))
        penalty = scales**-2

        def loss(slopes: Heights, odds: Heights) -> float:
            return trust @ (np.logaddexp(0, odds) - labels * odds) + penalty @ slopes**2 / 2

        for _ in range(NEWTON_STEPS):
            odds = design @ self._slopes + self._offset
            chance = expit(odds)
            gradient = (trust * (chance - labels)).astype(np.float32) @ design
            gradient = gradient + penalty * self._slopes
            root = design * np.sqrt(trust * chance * (1 - chance)).astype(np.float32)[:, None]
            hessian = (root.T @ root).astype(float)
            hessian += np.diag(penalty + 1e-5 * hessian.diagonal())  # Against rounding.
            step = -cho_solve(cho_factor(hessian), gradient).astype(np.float32)
            if -gradient @ step < 2:
                break
            change, before = design @ step, loss(self._slopes, odds)
            length = min(1.0, LONGEST_STEP / max(float(change.max()), 1.0))
            while (
                length > 1e-6
                and loss(self._slopes + length * step, odds + length * change) > before
            ):
                length /= 2
            self._slopes += length * step


def _balanced(of_hits: Floats, of_misses: Floats) -> Floats:
    """Return priorities for thinning that give a third of the rows to hits."""
    return of_hits / of_hits.sum() + 2 * of_misses / (of_misses.sum() or 1)
