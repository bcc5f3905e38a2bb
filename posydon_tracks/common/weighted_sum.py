"""Sums over weighted binaries, with intervals that allow for binaries that were never drawn.

Each binary is one draw, and adds its weight times an amount: 1 for a count, or a duration.
"""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaincinv

from posydon_tracks.common.arrays import Floats

logger = logging.getLogger(__name__)

TAIL = 0.025
"""The chance that each end of a 95% interval leaves out."""

FEWEST_EFFECTIVE = 30
"""The scatter of fewer effective binaries says little about the error of their sum."""

ERRORS_TO_HIGH_END = 3
"""An error is large enough for this many of them to reach the high end of the interval."""

BINARIES_TO_SHOW_AMOUNTS = 3
"""With this many effective binaries, a bin's own amounts count as much as the largest possible.

With less, short runs that hold no long-lived X-ray source had intervals that were too low.
"""

THINNEST_SAMPLING = 1 / 0.15
"""The default sampler takes at least 15% of its draws from the prior."""

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """Weighted sums and how well they are known. All fields have one shape.

    Attributes
    ----------
    value : float array
    error : float array
        The standard error, or a third of the way to `high` if that is more. It is never 0.
    low, high : float array
        The 95% interval. For an empty bin, `high` is the upper limit.
    effective_binaries : float array
        How many binaries, each adding the same, the sum is worth.
    """

    value: Floats
    error: Floats
    low: Floats
    high: Floats
    effective_binaries: Floats

    def scaled(self, factor: float | Floats) -> "Estimate":
        """Return the same in another unit; `factor` is positive."""
        sizes = (factor * size for size in (self.value, self.error, self.low, self.high))
        value, error, low, high = sizes
        return Estimate(value, error, low, high, self.effective_binaries)


class WeightedSums:
    """A sum for each bin of an array of `shape`, gathered a batch of binaries at a time.

    All that a binary adds to one bin must come as one amount, because its parts are not
    independent. For the same reason, a total over bins that share binaries needs its own bin.
    """

    def __init__(self, shape: int | tuple[int, ...] = ()) -> None:
        self.totals, self.squares = np.zeros(shape), np.zeros(shape)
        self._weights, self._largest_amounts = np.zeros(shape), np.zeros(shape)

    def __getitem__(self, bins: NDArray) -> "WeightedSums":
        part = WeightedSums()
        vars(part).update({name: values[bins] for name, values in vars(self).items()})
        return part

    def extend(self, size: int) -> None:
        """Append empty bins to a row of bins, until there are `size`."""
        if more := size - len(self.totals):
            vars(self).update({name: np.pad(old, (0, more)) for name, old in vars(self).items()})

    def without(self, part: "WeightedSums", products: Floats) -> "WeightedSums":
        """Return the rest beside a `part` of each sum, given the sums of their terms' `products`.

        A binary is taken to add as much to the rest as it does to the whole.
        """
        rest = WeightedSums()
        is_left = self.totals - part.totals > _ROUNDING * self.totals
        rest.totals = (self.totals - part.totals) * is_left
        squares = self.squares - 2 * products + part.squares
        rest.squares = np.minimum(squares.clip(_ROUNDING * self.squares), rest.totals**2)
        rest._weights = self._weights * quotient(rest.totals, self.totals)
        rest._largest_amounts = self._largest_amounts
        return rest

    def add(self, weights: Floats, amounts: ArrayLike) -> None:
        """Add k binaries with `weights`, (k,), and `amounts`, (k, *shape), of 0 or more."""
        amounts = np.asarray(amounts, dtype=float)
        self.totals += np.einsum("k,k...->...", weights, amounts)
        self.squares += np.einsum("k,k...,k...->...", weights**2, amounts, amounts)
        self._weights += np.einsum("k,k...->...", weights, amounts > 0)
        largest = amounts.max(axis=0, initial=0)
        np.maximum(self._largest_amounts, largest, out=self._largest_amounts)

    def add_to_bins(self, weights: Floats, amounts: Floats, bins: NDArray[np.intp]) -> None:
        """Add `weights` times `amounts` to `bins` of the flattened array; all are (k,)."""
        terms = weights * amounts
        np.add.at(self.totals.reshape(-1), bins, terms)
        np.add.at(self.squares.reshape(-1), bins, terms**2)
        np.add.at(self._weights.reshape(-1), bins, weights * (amounts > 0))
        np.maximum.at(self._largest_amounts.reshape(-1), bins, amounts)

    def estimate(
        self,
        unseen_weight: float,
        amount_if_empty: float | Floats = 0.0,
        variances: Floats | None = None,
        tail: float = TAIL,
    ) -> Estimate:
        """Return the sums with their errors and intervals.

        Parameters
        ----------
        unseen_weight : float
            From `weight_of_unseen`, in the unit of the weights.
        amount_if_empty : float or float array, optional
            The most that a binary can add, such as the length of a window in time. It sets the
            high end of bins with few binaries or none. By default it follows from all bins.
            With an array, only the bins along its axes of length 1 follow from each other.
        variances : float array, optional
            Of the sums, if the way of drawing makes them other than the sums of squares.
        tail : float
            The chance that each end of the interval leaves out.
        """
        variances = self.squares if variances is None else variances
        effective = quotient(self.totals**2, self.squares)
        unseen = unseen_weight * self._unseen_amounts(effective, amount_if_empty)
        arm = _upper_arm(variances, unseen, tail)
        error = np.maximum(np.sqrt(variances), arm / ERRORS_TO_HIGH_END)
        low = _low_end(self.totals, variances, tail)
        return Estimate(self.totals.copy(), error, low, self.totals + arm, effective)

    def _unseen_amounts(self, effective: Floats, amount_if_empty: float | Floats) -> Floats:
        """Return how much a binary that was not drawn might add to each bin."""
        # Where amounts differ, the largest so far is not the largest there is.
        amounts = 2 * self._largest_amounts - quotient(self.totals, self._weights)
        # A few binaries do not show how much one can add, so such bins lean towards the most.
        alike = tuple(np.flatnonzero(np.equal(np.shape(amount_if_empty), 1)))
        largest = amounts.max(alike if np.ndim(amount_if_empty) else None, keepdims=True, initial=0)
        most = np.maximum(largest, amount_if_empty)
        most = np.where(most > 0, most, amounts.max(initial=0) or 1.0)
        leaning = BINARIES_TO_SHOW_AMOUNTS / (BINARIES_TO_SHOW_AMOUNTS + effective)
        return amounts ** (1 - leaning) * most**leaning


def weight_of_unseen(weights: ArrayLike, shares_of_selection: ArrayLike | None = None) -> float:
    """Return the weight that a binary would have in a channel that no draw has hit.

    Such a channel lies where the draws are thin, so this is a mean that favours heavy weights.

    Parameters
    ----------
    weights : (n,) float
        Of all draws, including those that add nothing to any sum.
    shares_of_selection : (n,) float, optional
        If `weights` are only a selection from an importance-sampled run: their
        ``sampling_share``, in the same unit. The thinnest draws may be among those left out.
    """
    weights = np.asarray(weights, dtype=float)
    if shares_of_selection is not None:
        shares = np.asarray(shares_of_selection, dtype=float)
        if not np.allclose(weights, shares, rtol=1e-9, atol=0):
            return max(weight_of_unseen(weights), THINNEST_SAMPLING * weight_of_unseen(shares))
    if not weights.any():
        return 0.0
    relative = weights / weights.max()
    return float(weights @ relative**2 / (relative @ relative))


def effective_size(weights: Floats) -> float:
    """Return the number of rows of equal weight that these are worth."""
    if not weights.any():
        return 0.0
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / (relative**2).sum())


def warn_of_few_binaries(effective_binaries: ArrayLike) -> None:
    """Warn if some of a table's sums, other than the empty ones, rest on few binaries."""
    effective = np.asarray(effective_binaries)
    if n_few := np.sum((effective > 0) & (effective < FEWEST_EFFECTIVE)):
        message = "%d of the %d counts are worth fewer than %d binaries: quote `low` and `high`."
        logger.warning(message, n_few, np.sum(effective > 0), FEWEST_EFFECTIVE)


def _upper_arm(variances: Floats, unseen: Floats, tail: float) -> Floats:
    """Return how far the truth can lie above a sum, if what is lacking comes in `unseen` steps.

    It is the arm of Poisson's exact interval for the count of such steps that has this variance.
    """
    count = quotient(variances, unseen**2)
    return unseen * (gammaincinv(count + 1, 1 - tail) - count)


def _low_end(totals: Floats, variances: Floats, tail: float) -> Floats:
    """Return a quantile of the gamma distribution with this mean and variance."""
    count = quotient(totals**2, variances)
    return totals * np.where(count > 0, quotient(gammaincinv(count, tail), count), 1)


def quotient(above: Floats, below: Floats) -> Floats:
    """Return `above` over `below`, and 0 where that is 0."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)
