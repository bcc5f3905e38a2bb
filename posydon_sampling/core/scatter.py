"""How much a sum over the hits of a run would scatter between seeds, given how it was drawn."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from posydon_sampling.core.record import BLOCK_SIZE
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.weighted_sum import effective_size

FEWEST_BLOCKS = 10  # Fewer say too little about their own scatter.
ROUNDING = 1e-12


class Scatter:
    """The variance of any mean over a run's draws, whose `shares` sum to their number."""

    def __init__(self, weights: Floats, shares: Floats, generation: np.ndarray, hits: Mask) -> None:
        self._weights, self._shares, self._n = weights, shares, len(weights)
        self._is_steered = bool((weights != shares).any())

        order = np.argsort(generation, kind="stable")
        place = np.arange(self._n) - np.searchsorted(generation[order], generation[order])
        self._block = np.empty(self._n, np.intp)
        self._block[order] = np.cumsum(place % BLOCK_SIZE == 0) - 1
        self._block_shares = np.bincount(self._block, shares)
        self._block_squares = np.bincount(self._block, shares**2)

        first_hit = generation[hits].min(initial=generation.max())
        self._blind = (weights == shares) | (generation < first_hit)
        blind = shares[self._blind]
        self._blind_share, self._blind_squares = blind.sum(), blind @ blind

    def variance(self, rows: NDArray[np.intp], amounts: Floats) -> float:
        """Return the variance of the mean of weight times amount; only `rows` have an amount."""
        terms = self._weights[rows] * amounts
        mean = terms.sum() / self._n
        sums, squares, products = (
            np.bincount(self._block[rows], terms * factor, len(self._block_shares)).astype(float)
            for factor in (1, terms, self._shares[rows])
        )
        # Each draw deviates from the mean times its share.
        deviations = squares - 2 * mean * products + mean**2 * self._block_squares
        squares = np.where(deviations > ROUNDING * squares, deviations, 0)
        variance = squares.sum()
        if variance and self._is_steered:
            variance = min(variance, _bound_from_blocks(sums - mean * self._block_shares, squares))
            variance += self._blind_variance(terms, amounts, self._blind[rows])
        return float(variance / self._n**2)

    def _blind_variance(self, terms: Floats, amounts: Floats, is_blind: Mask) -> float:
        """Return the variance of the draws that no hit guided, beyond what they showed.

        If they could hardly have hit, it is the square of the part that the sum then lacks.
        """
        expected = self._blind_squares * (terms @ amounts) / self._n
        lacking = terms.sum() * self._blind_share / max(self._n - self._blind_share, 1)
        return max(0.0, min(expected, lacking**2) - terms[is_blind] @ terms[is_blind])


def _bound_from_blocks(deviations: Floats, squares: Floats) -> float:
    """Return a 95% upper bound on the variance from the sums over each block of draws.

    Draws are spread evenly within a block, so their errors partly cancel. Rows that are not in
    the order drawn only hide that, and make the bound wider.
    """
    freedom = effective_size(squares) - 1
    if freedom < FEWEST_BLOCKS:
        return np.inf
    return float(deviations @ deviations * freedom / chdtri(freedom, 0.95))
