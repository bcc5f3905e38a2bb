"""The mean squared importance of a draw: the probability of a hit, and of each level beyond."""

import numpy as np

from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.dimensions import telling_columns
from posydon_sampling.core.proposals.gaussian_basis import GaussianBasis, Heights, heights
from posydon_sampling.core.proposals.hit_probability import HitProbability
from posydon_sampling.core.proposals.training_sets import TrainingSet
from posydon_tracks.common.arrays import Floats


class MeanSquare:
    """A model of the mean of g^2, where g is 0 for a miss and the importance of a hit.

    Importance can span decades, and a direct fit would follow the few largest values. So a chain
    of classifiers says whether a draw hits and, if it reaches one level, how far it gets towards
    the next. If all hits are alike, the model is the probability of a hit.
    """

    def __init__(self, training: TrainingSet, n_steered: int, rng: np.random.Generator) -> None:
        hit, importance = training.labels > 0, training.importance
        columns = telling_columns(training.points[hit, :n_steered])
        spacing = (training.ratios[hit] / len(hit)) ** (1 / len(columns))
        emphasis = None if importance is None else importance.emphasis[hit]
        self.narrow = training.narrow
        self.basis = GaussianBasis.around(
            training.points[hit], columns, spacing, self.narrow, rng, emphasis
        )
        self._chain = [HitProbability(training, self.basis, rng)]
        self._steps = np.ones(1)
        if importance is not None:
            self._steps = np.diff(importance.levels**2, prepend=0)
            self._chain += [
                HitProbability(level, self.basis, rng, tuning.LEVEL_LOG_ODDS)
                for level in training.levels()
            ]
        self.steers_kicks = any(model.terms for model in self._chain)

    def __call__(self, points: Floats, exponents: Heights) -> Floats:
        """Return the mean at `points`, (k,), given the `exponents` of this model's basis."""
        basis = heights(exponents)
        return self._steps @ np.cumprod([model(points, basis) for model in self._chain], axis=0)
