"""How much each hit matters to the errors of the quantity that a target aims at.

If a hit adds a_b to bin b, whose sum is S_b, its importance is g, with g^2 = sum_b (a_b / S_b)^2.
Draws that follow the root of the mean of g^2 give the least sum of squared relative errors.
"""

from dataclasses import dataclass

import numpy as np

from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.record import SMALLEST_BIN, Record
from posydon_tracks.common.arrays import Floats, Mask


@dataclass(frozen=True)
class Importance:
    """The importance of the hits of one target, if it differs among them.

    Attributes
    ----------
    values : (k,) float
        For each draw; 1 on average over the hits of the prior, and 0 for a miss.
    is_rated : (k,) bool
        The hits whose worth is known. A warm start's need not be.
    levels : (n_levels,) float
        Rising. Hits below the first, or above the last, count as if they were at it.
    """

    values: Floats
    is_rated: Mask
    levels: Floats

    @classmethod
    def of(cls, known: Record, target: int) -> "Importance | None":
        """Rate the hits by their worth or, if they have none, by their likelihood."""
        hits = np.flatnonzero(known.hits[:, target])
        worth = known.worth[hits, target]
        if not worth.any():
            worth = known.likelihood[hits, target, None]
        if not worth[known.stale[hits]].any():
            hits, worth = hits[~known.stale[hits]], worth[~known.stale[hits]]
        if not worth.any():
            return None
        weights, worth = known.weights[hits], worth / worth.max()
        rated = np.linalg.norm(worth / _bin_sums(weights, worth), axis=1)
        rated /= np.average(rated, weights=weights)

        lowest, highest = max(rated.min(), tuning.LEAST_IMPORTANCE), rated.max()
        if highest < tuning.LEAST_RANGE * lowest:
            return None
        steps = np.ceil(np.log(highest / lowest) / np.log(tuning.LEVEL_STEP))
        levels = np.geomspace(lowest, highest, 1 + int(min(steps, tuning.MOST_LEVEL_STEPS)))
        values, is_rated = np.zeros(len(known)), np.zeros(len(known), bool)
        values[hits], is_rated[hits] = rated, True
        return cls(values, is_rated, levels)

    @property
    def emphasis(self) -> Floats:
        """(k,) The `values` within the `levels`, and 1 for a draw that is not rated."""
        return np.where(self.is_rated, self.values.clip(self.levels[0], self.levels[-1]), 1.0)

    def effective_hits(self, ratios: Floats) -> float:
        """Return how many equal hits these are worth, had they come from prior draws."""
        return float((ratios @ self.values) ** 2 / (ratios @ self.values**2))


def _bin_sums(weights: Floats, worth: Floats) -> Floats:
    """Return the sum of each bin; of a tiny one more, and of one beside a far rarer one less.

    The hits of a rare bin, even an empty one, are likely to lie near those of the next bin.
    """
    sums = np.maximum(weights @ worth, SMALLEST_BIN * weights @ worth.max(axis=1))
    beside = np.minimum(np.r_[sums[1:], np.inf], np.r_[np.inf, sums[:-1]])
    return np.minimum(sums, np.sqrt(sums * beside) / tuning.NEIGHBOUR_BIN)
