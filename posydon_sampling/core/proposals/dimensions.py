"""Which dimensions deserve Gaussians, and polynomial terms for the rest, such as the kicks."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy.spatial import KDTree

from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.gaussian_basis import Heights
from posydon_tracks.common.arrays import Floats


def telling_columns(hits: Floats) -> NDArray[np.intp]:
    """Return the columns of `hits`, (k, d), in which neighbouring hits are alike.

    Gaussians learn slowly in many dimensions, so one that the target ignores is best left out.
    """
    n_dim = hits.shape[1]
    if n_dim <= tuning.ALWAYS_STEERED or len(hits) < tuning.FEWEST_HITS_TO_TEST:
        return np.arange(n_dim)
    hits = hits[-tuning.MOST_HITS_TO_TEST :]
    gaps = np.empty(n_dim)
    for column in range(n_dim):
        others = np.delete(hits, column, axis=1)
        neighbours = KDTree(others).query(others, 2)[1][:, 1]
        gaps[column] = abs(hits[:, column] - hits[neighbours, column]).mean()
    telling = gaps + tuning.GAP_SCATTER / np.sqrt(len(hits)) < tuning.IDLE_GAP
    telling[np.argsort(gaps)[: tuning.ALWAYS_STEERED]] = True
    return np.flatnonzero(telling)


@dataclass(frozen=True)
class Terms:
    """Products of two factors: 1, a broad Gaussian, or a Legendre polynomial of one dimension.

    Attributes
    ----------
    pairs : (2, n_terms) int
        The factors of each term.
    """

    pairs: NDArray[np.intp]

    @classmethod
    def significant(cls, quantiles: Floats, regions: Heights, residuals: Floats) -> "Terms":
        """Return the terms that pass a score test on a model's `residuals`, (k,).

        `quantiles`, (k, d), are the dimensions in question and `regions`, (k, m), the Gaussians.
        """
        factors = _factors(quantiles, regions)
        weighted = factors * residuals.astype(np.float32)[:, None]
        scores = abs(weighted.T @ factors) / np.sqrt(weighted.T**2 @ factors**2 + 1e-6)
        pairs = np.array(np.triu_indices(len(scores), 1))
        pairs = pairs[
            :, (pairs[1] > regions.shape[1]) & (scores[tuple(pairs)] > tuning.SIGNIFICANCE)
        ]
        return cls(pairs[:, np.argsort(-scores[tuple(pairs)])[: tuning.MOST_TERMS]])

    def __len__(self) -> int:
        return self.pairs.shape[1]

    def __call__(self, quantiles: Floats, regions: Heights) -> Heights:
        """Return the value of each term, (k, n_terms)."""
        factors = _factors(quantiles, regions)
        return factors[:, self.pairs[0]] * factors[:, self.pairs[1]]


def _factors(quantiles: Floats, regions: Heights) -> Heights:
    norms = np.sqrt(2 * np.arange(1, tuning.DEGREE + 1, dtype=np.float32) + 1)
    polynomials = legvander(2 * quantiles.astype(np.float32) - 1, tuning.DEGREE)[:, :, 1:] * norms
    ones = np.ones(len(quantiles), np.float32)
    return np.column_stack([ones, regions, polynomials.reshape(len(quantiles), -1)])
