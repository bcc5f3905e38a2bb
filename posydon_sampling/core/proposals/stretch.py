"""Axes that are stretched where the hits crowd, so that Gaussians can resolve thin channels."""

from dataclasses import dataclass

import numpy as np

from posydon_sampling.core.proposals import tuning
from posydon_tracks.common.arrays import Floats


@dataclass(frozen=True)
class Stretch:
    """A map of the unit cube onto itself, piecewise linear along each axis.

    The prior squeezes all massive stars into a few per cent of an axis, and twins lie in a
    sheet. Each axis is therefore moved part of the way to the quantiles of the hits.

    Attributes
    ----------
    knots, images : (d, n_knots) float
        Rising from 0 to 1.
    """

    knots: Floats
    images: Floats

    @classmethod
    def towards(cls, hits: Floats, weights: Floats) -> "Stretch":
        """Return the map for `hits`, (k, d), with `weights`, (k,)."""
        pieces = min(tuning.MOST_PIECES, 1 + len(hits) // tuning.HITS_PER_PIECE)
        quantiles = np.linspace(0, 1, pieces + 1)
        knots = np.tile(quantiles, (hits.shape[1], 1))
        for own, values in zip(knots, hits.T, strict=True):
            order = np.argsort(values, kind="stable")
            below = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
            own[1:-1] = np.interp(quantiles[1:-1], below, values[order])
        knots += tuning.LEAST_PIECE * (quantiles - knots)
        return cls(knots, knots + tuning.STRETCH * (quantiles - knots))

    def __call__(self, points: Floats) -> Floats:
        """Return the images of `points`, (k, d)."""
        return np.column_stack(list(map(np.interp, points.T, self.knots, self.images)))

    def undo(self, images: Floats) -> Floats:
        """Return the points of `images`, (k, d); what lies outside the cube lands on a face."""
        return np.column_stack(list(map(np.interp, images.T, self.images, self.knots)))

    def jacobian(self, points: Floats) -> Floats:
        """Return by how much a volume grows at each of `points`, (k, d)."""
        slopes = np.diff(self.images) / np.diff(self.knots)
        pieces = map(np.searchsorted, self.knots[:, 1:-1], points.T)
        return np.prod(list(map(np.take, slopes, pieces)), axis=0)
