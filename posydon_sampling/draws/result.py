"""The estimate from a run: its rate, errors and limits, and its weighted hits."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, gammaincinv

from posydon_sampling.draws import report
from posydon_sampling.draws.picking import pick_systematically
from posydon_sampling.draws.record import BLOCK_SIZE, as_columns, as_flags, as_likelihood
from posydon_tracks.base.checks import require_known, require_whole
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.weighted_sum import effective_size

FEWEST_BLOCKS = 10


class Result:
    """Weighted draws, and the rate that they give.

    Parameters
    ----------
    points : (n, n_dim) float
        Positions in the unit cube.
    hits : (n,) or (n, n_targets) bool
    weights : (n,) float
    shares : (n,) float, optional
        How much each draw counts; equal by default. Weights and shares are rescaled so that the
        shares sum to `n`, which matters only for a run that stopped early or was extended.
    generation : (n,) int, optional
    failed : (n,) bool, optional
        Draws whose simulation failed. They are misses.
    likelihood : like `hits`, float, optional
    names : sequence of str, optional
        One per target.

    Attributes
    ----------
    points, weights, shares, generation, failed
        As above, with ``rate == weights[hits].sum() / n``.
    hits : (n,) bool
        Whether a draw hit any target. `target` gives the result for one of them.
    """

    def __init__(
        self,
        points: ArrayLike,
        hits: ArrayLike,
        weights: ArrayLike,
        shares: ArrayLike | None = None,
        generation: ArrayLike | None = None,
        failed: ArrayLike | None = None,
        likelihood: ArrayLike | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.points = np.asarray(points, dtype=float)
        self.n = len(self.points)
        if self.n == 0:
            raise InputError("There are no draws to estimate a rate from.")
        column = (self.n, 1)
        n_targets = np.shape(hits)[1] if np.ndim(hits) == 2 else 1
        self.names = tuple(map(str, range(n_targets) if names is None else names))
        self.failed = np.zeros(self.n, bool)
        if failed is not None:
            self.failed = as_flags(failed, column, "failed")[:, 0]
        self.target_hits = as_flags(hits, (self.n, len(self.names)), "hits") & ~self.failed[:, None]
        self.target_likelihood = as_likelihood(likelihood, self.target_hits)
        self.hits = self.target_hits.any(axis=1)
        self.generation = np.zeros(self.n, int) if generation is None else np.asarray(generation)

        weights = as_columns(weights, column, "weights")[:, 0]
        shares = np.ones(self.n) if shares is None else as_columns(shares, column, "shares")[:, 0]
        if not (np.isfinite(weights + shares) & (weights >= 0) & (shares > 0)).all():
            raise InputError("Weights and shares must be finite and positive.")
        scale = self.n / shares.sum()
        if abs(scale - 1) < 1e-9:  # Rounding must not change a weight that was final.
            scale = 1.0
        self.weights, self.shares = weights * scale, shares * scale

    def target(self, name: str | int) -> "Result":
        """Return the result for one of several targets, by name or position."""
        if isinstance(name, int) and 0 <= name < len(self.names):
            name = self.names[name]
        require_known(name, self.names, "target")
        column = self.names.index(str(name))
        return Result(
            self.points,
            self.target_hits[:, column],
            self.weights,
            self.shares,
            self.generation,
            self.failed,
            self.target_likelihood[:, column],
            [str(name)],
        )

    @property
    def n_hits(self) -> int:
        """The number of hits."""
        return int(self.hits.sum())

    @cached_property
    def rate(self) -> float:
        """The share of prior draws that would hit."""
        return float(self.weights[self.hits].sum() / self.n)

    @cached_property
    def rate_error(self) -> float:
        """The standard error of `rate`. Without hits it is 0: use `upper_limit`."""
        deviations = self.weights * self.hits - self.rate * self.shares
        variance = deviations @ deviations
        if variance and (self.weights != self.shares).any():
            variance = min(variance, self._variance_of_blocks(deviations))
            variance += self._hidden_variance()
        return float(np.sqrt(variance) / self.n)

    def _hidden_variance(self) -> float:
        """Return the variance that prior draws have at this rate, beyond what they showed.

        It is capped for a target so rare that they could hardly have hit it.
        """
        shares = self.shares * (self.weights == self.shares)
        expected = min(self.rate * (shares @ shares), (10 * self.rate * shares.sum()) ** 2)
        return max(0.0, expected - (shares[self.hits] ** 2).sum())

    def _variance_of_blocks(self, deviations: NDArray[np.float64]) -> float:
        """Return an upper bound on the variance from the scatter between blocks of draws.

        Draws are spread evenly within a block, so their errors partly cancel. Rows that are not
        in the order drawn only hide that, and make the bound wider.
        """
        order = np.argsort(self.generation, kind="stable")
        generation = self.generation[order]
        place = np.arange(self.n) - np.searchsorted(generation, generation)
        starts = np.flatnonzero(place % BLOCK_SIZE == 0)
        sums = np.add.reduceat(deviations[order], starts)
        freedom = effective_size(np.add.reduceat(deviations[order] ** 2, starts)) - 1
        if freedom < FEWEST_BLOCKS:
            return np.inf
        return float(sums @ sums * freedom / chdtri(freedom, 0.95))

    @property
    def ess(self) -> float:
        """The effective sample size: the number of equal-weight hits that these are worth."""
        return effective_size(self.weights[self.hits])

    @property
    def gain(self) -> float:
        """How many times more draws plain sampling needs for the same error; NaN if unknown."""
        if self.n_hits in (0, self.n) or self.rate >= 1:
            return float("nan")
        return self.rate * (1 - self.rate) / self.n / self.rate_error**2

    @property
    def hit_gain(self) -> float:
        """How many times more hits there are than plain sampling gives; NaN without hits."""
        return self.n_hits / (self.rate * self.n) if self.rate else float("nan")

    @property
    def largest_weight_share(self) -> float:
        """The share of `rate` that comes from the heaviest hit."""
        return float(self.weights[self.hits].max() / (self.rate * self.n)) if self.rate else 0.0

    @property
    def failed_weight(self) -> float:
        """The share of prior draws that would fail."""
        return float(self.weights[self.failed].sum() / self.n)

    @cached_property
    def unseen_limit(self) -> float:
        """The rate above which a channel, wherever it lies, would have been hit (95%)."""
        _, member, sizes = np.unique(self.generation, return_inverse=True, return_counts=True)
        thinnest = np.ones(len(sizes))
        np.maximum.at(thinnest, member, self.weights / self.shares)
        return float(gammaincinv(1, 0.95) / (sizes / thinnest).sum())

    @property
    def upper_limit(self) -> float:
        """A 95% upper limit on the rate; 3/n for n prior draws without a hit.

        It is a gamma limit that allows for one more hit where the draws were thinnest.
        """
        unseen = self.unseen_limit / gammaincinv(1, 0.95)
        mean, variance = self.rate + unseen, self.rate_error**2 + unseen**2
        limit = gammaincinv(mean**2 / variance, 0.95) * variance / mean
        # Early hits carry little weight, but each still shows that the rate is not tiny.
        if (self.weights == self.shares)[self.hits].all():
            limit = max(limit, gammaincinv(self.n_hits + 1, 0.95) * unseen)
        return float(min(limit, 1.0))

    @property
    def posterior_weights(self) -> NDArray[np.float64]:
        """(n,) Weight times likelihood of each hit, and 0 for a miss."""
        return self.weights * self.target_likelihood.max(axis=1)

    @property
    def warnings(self) -> list[str]:
        """Reasons not to trust the estimate; empty if none is known."""
        return report.warnings(self)

    def resample(self, size: int | None = None, seed: int | None = None) -> NDArray[np.intp]:
        """Return the indices of hits that can be used with equal weights.

        Parameters
        ----------
        size : int, optional
            By default the effective sample size. Heavy hits may appear more than once.
        seed : int, optional

        Returns
        -------
        (size,) int
            Rows of `points`, in random order, chosen in proportion to `posterior_weights`.
        """
        weights = self.posterior_weights
        if not weights.any():
            raise InputError("There are no hits to resample.")
        if size is None:
            size = round(effective_size(weights))
        size = require_whole(size, "size", 1)
        rng = np.random.default_rng(seed)
        return rng.permutation(pick_systematically(weights, size, rng))

    def histogram(
        self, values: ArrayLike, bins: int | ArrayLike = 20
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Return the rate of hits in bins of some quantity, with standard errors.

        Hits count with their likelihood, if they have one.

        Parameters
        ----------
        values : (n,) or (n_hits,) float
            One per draw, or one per hit.
        bins : int or (n_bins + 1,) float
            As for `numpy.histogram`.

        Returns
        -------
        rates, errors : (n_bins,) float
        edges : (n_bins + 1,) float
        """
        values = np.asarray(values, dtype=float)
        if values.shape == (self.n,):
            values = values[self.hits]
        if values.shape != (self.n_hits,):
            raise InputError(
                f"Give one value per draw ({self.n}) or per hit ({self.n_hits}), "
                f"not an array of shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise InputError(f"{np.sum(~np.isfinite(values))} hits have no finite value to bin.")
        edges = np.histogram_bin_edges(values, bins)
        weights, shares = self.posterior_weights[self.hits], self.shares[self.hits]
        total, square, cross = (
            np.histogram(values, edges, weights=weights * factor)[0]
            for factor in (1, weights, shares)
        )
        rates = total / self.n
        variance = square - 2 * rates * cross + rates**2 * (self.shares**2).sum()
        return rates, np.sqrt(np.maximum(variance, 0)) / self.n, edges

    def summary(self) -> str:
        """Return the estimate for each target, and any warnings, as lines of text."""
        return report.summary(self)

    def __repr__(self) -> str:
        return (
            f"Result(n={self.n}, n_hits={self.n_hits}, rate={self.rate:.4g}, "
            f"rate_error={self.rate_error:.2g}, ess={self.ess:.0f})"
        )
