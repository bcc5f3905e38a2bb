"""The estimate from a run: its rate, errors and limits, and its weighted hits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from posydon_sampling.core import report
from posydon_sampling.core.picking import pick_systematically
from posydon_sampling.core.record import (
    NARROW_HITS,
    SMALLEST_BIN,
    as_columns,
    as_flags,
    as_likelihood,
    as_worth,
)
from posydon_sampling.core.scatter import Scatter
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_known, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.weighted_sum import (
    FEWEST_EFFECTIVE,
    TAIL,
    THINNEST_SAMPLING,
    Estimate,
    WeightedSums,
    effective_size,
    weight_of_unseen,
)

if TYPE_CHECKING:
    import pandas as pd

TAIL_OF_LIMIT = 0.05  # A 95% limit has only one end.


class Result:
    """Weighted draws, and the rate that they give.

    Parameters
    ----------
    points : (n, n_dim) float
        Positions in the unit cube.
    hits : (n,) or (n, n_targets) bool
    weights : (n,) float
        0 for a draw that a selection left out.
    shares : (n,) float, optional
        How much each draw counts; equal by default. Weights and shares are rescaled so that the
        shares sum to `n`, which matters only for a run that stopped early or was extended.
    generation : (n,) int, optional
    failed : (n,) bool, optional
        Draws whose simulation failed. They are misses.
    likelihood : like `hits`, float, optional
    names : sequence of str, optional
        One per target.
    worth : like `hits`, or with a last axis of bins, float, optional
        What each hit adds to the quantity that the run was aimed at.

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
        worth: ArrayLike | None = None,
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
        self.target_worth = as_worth(worth, self.target_hits)
        self.hits: NDArray[np.bool_] = np.asarray(self.target_hits.any(axis=1))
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
        if isinstance(name, Integral) and name in range(len(self.names)):
            name = self.names[int(name)]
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
            self.target_worth[:, [column]],
        )

    @property
    def n_hits(self) -> int:
        """The number of hits."""
        return int(self.hits.sum())

    @cached_property
    def rate(self) -> float:
        """The share of prior draws that would hit."""
        return float(self.weights[self.hits].sum() / self.n)

    @property
    def rate_interval(self) -> tuple[float, float]:
        """The 95% interval of `rate`, (low, high). It allows for a channel that was never hit."""
        low, high = self._of_rate.low.item(), self._of_rate.high.item()
        if self.rate > 0.5:  # Then it is the misses that may not have been seen.
            misses = Result(self.points, ~self.hits, self.weights, self.shares, self.generation)
            low = min(low, max(1 - misses._of_rate.high.item(), 0.0))
        return min(low, 1.0), min(high, 1.0)

    @property
    def rate_error(self) -> float:
        """The standard error of `rate`, from the channels that were hit; above 0 without hits."""
        return self._of_rate.error.item()

    @property
    def relative_error(self) -> float:
        """What ``stop_error`` limits: `rate_interval` lies within 1.96 of these of `rate`.

        No number of draws could rule out another way to a narrow target, so there it is that of
        the channels that were found.
        """
        if not self.rate:
            return np.inf
        if self._is_narrow:
            return self.rate_error / self.rate
        return max(abs(end / self.rate - 1) for end in self.rate_interval) / ndtri(1 - TAIL)

    @property
    def ess(self) -> float:
        """The effective binaries: the number of equal-weight hits that these are worth."""
        return effective_size(self.weights[self.hits])

    @property
    def gain(self) -> float:
        """How many times more draws plain sampling needs for the same error; NaN if unknown."""
        if self.ess < FEWEST_EFFECTIVE or self.n_hits == self.n or self.rate >= 1:
            return float("nan")
        return self.rate * (1 - self.rate) / self.n / self.rate_error**2

    @property
    def hit_gain(self) -> float:
        """How many times more hits there are than plain sampling gives; NaN if unknown."""
        return self.n_hits / (self.rate * self.n) if self.ess >= FEWEST_EFFECTIVE else float("nan")

    @property
    def largest_weight_share(self) -> float:
        """The share of `rate` that comes from the heaviest hit."""
        return float(self.weights[self.hits].max() / (self.rate * self.n)) if self.rate else 0.0

    @property
    def failed_weight(self) -> float:
        """The share of prior draws that would fail."""
        # The shares favour late draws, which know the target best and the rest of the prior least.
        return float((self.weights / self.shares)[self.failed].sum() / self.n)

    @property
    def is_selection(self) -> bool:
        """Whether some draws were left out, and stand here as misses without weight."""
        return not self.weights.all()

    @property
    def unseen_limit(self) -> float:
        """The rate above which a channel, wherever it lies, would have been hit (95%)."""
        return float(-np.log(TAIL_OF_LIMIT) / self._fewest_prior_draws)

    @property
    def upper_limit(self) -> float:
        """A one-sided 95% upper limit on the rate; 3/n for n prior draws without a hit."""
        return min(self._estimate_rate(TAIL_OF_LIMIT).high.item(), 1.0)

    @property
    def posterior_weights(self) -> NDArray[np.float64]:
        """(n,) Weight times likelihood of each hit, and 0 for a miss."""
        return self.weights * self._likelihood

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

    def histogram_table(self, values: ArrayLike, bins: int | ArrayLike = 20) -> "pd.DataFrame":
        """Return the rate of hits in bins of some quantity, and how well each is known.

        Hits count with their likelihood, if they have one.

        Parameters
        ----------
        values : (n,) or (n_hits,) float
            One per draw, or one per hit.
        bins : int or (n_bins + 1,) float
            As for `numpy.histogram`.

        Returns
        -------
        DataFrame
            A row per bin: its ``left`` and ``right`` edge, ``rate``, ``error``, the 95% interval
            from ``low`` to ``high``, and ``effective_binaries``.
        """
        import pandas as pd

        found, edges = self._binned(values, bins)
        table = pd.DataFrame({"left": edges[:-1], "right": edges[1:], **vars(found)})
        return table.rename(columns={"value": "rate"})

    def histogram(
        self, values: ArrayLike, bins: int | ArrayLike = 20
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Return the rates, errors and edges of `histogram_table` for these `values` and `bins`."""
        found, edges = self._binned(values, bins)
        return found.value, found.error, edges

    def worth_table(self) -> "pd.DataFrame":
        """Return the quantity that the run was aimed at, and how well each of its bins is known.

        A target's ``'time'`` is only rough, so count systems with `census`.

        Returns
        -------
        DataFrame
            A row per bin: the mean ``worth`` of a prior draw, its ``error``, the 95% interval
            from ``low`` to ``high``, and ``effective_binaries``. As for the rate, only the
            interval allows for a channel that was never hit.
        """
        import pandas as pd

        if len(self.names) > 1:
            raise InputError(f"Choose a target first, as in result.target({self.names[0]!r}).")
        if not self.target_worth.size:
            raise InputError("The run's target has no worth, and no column to be even over.")
        return pd.DataFrame(vars(self._of_worth)).rename(columns={"value": "worth"})

    @property
    def worst_bin_error(self) -> float:
        """The largest relative error of a bin with over 0.1% of the worth; 0 without a worth."""
        if not self.target_worth.any():
            return 0.0
        if len(self.names) > 1:
            return max(self.target(name).worst_bin_error for name in self.names)
        found, whole = self._of_worth, self.weights @ self.target_worth[:, 0].max(axis=1) / self.n
        aimed_at = found.value > SMALLEST_BIN * whole
        return float((found.error[aimed_at] / found.value[aimed_at]).max(initial=0))

    def summary(self) -> str:
        """Return the estimate for each target, and any warnings, as lines of text."""
        return report.summary(self)

    def __repr__(self) -> str:
        low, high = self.rate_interval
        return (
            f"Result(rate={self.rate:.4g}, rate_interval=({low:.4g}, {high:.4g}), "
            f"ess={self.ess:.0f}, n_hits={self.n_hits}, n={self.n})"
        )

    def _binned(self, values: ArrayLike, bins: int | ArrayLike) -> tuple[Estimate, Floats]:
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
        try:
            edges = np.histogram_bin_edges(values, bins)
        except (TypeError, ValueError) as error:
            raise InputError(f"bins must be a number of bins, or rising edges: {error}") from None
        order = np.argsort(values, kind="stable")
        cuts = np.searchsorted(values[order], edges)
        cuts[-1] = np.searchsorted(values[order], edges[-1], side="right")
        members = np.split(np.flatnonzero(self.hits)[order], cuts)[1:-1]
        return self._estimate(members, self._likelihood), edges

    @property
    def _likelihood(self) -> Floats:
        if len(self.names) > 1 and (self.target_likelihood != self.target_hits).any():
            raise InputError(
                "The likelihoods of several targets are not on one scale. Choose one first, as "
                f"in result.target({self.names[0]!r})."
            )
        return self.target_likelihood.max(axis=1)

    @cached_property
    def _of_rate(self) -> Estimate:
        return self._estimate_rate(TAIL)

    @cached_property
    def _of_worth(self) -> Estimate:
        worth = self.target_worth[:, 0]
        members = [np.flatnonzero(amounts) for amounts in worth.T]
        return self._estimate(members, worth, aimed_at=True)

    def _estimate_rate(self, tail: float) -> Estimate:
        return self._estimate([np.flatnonzero(self.hits)], np.ones(self.n), tail)

    def _estimate(
        self,
        members: list[NDArray[np.intp]],
        amounts: Floats,
        tail: float = TAIL,
        aimed_at: bool = False,
    ) -> Estimate:
        """Return the mean over all draws of weight times amount, for the hits in each bin.

        `amounts` has shape (n,), or (n, n_bins) if they differ by bin. A sum that the draws were
        `aimed_at`, such as the rate, has its bare standard error once it is well sampled.
        """
        amounts = np.broadcast_to(amounts.reshape(self.n, -1), (self.n, len(members)))
        rows, sizes = np.concatenate(members), np.array([len(own) for own in members])
        sums = WeightedSums(len(members))
        bins = np.repeat(np.arange(len(members)), sizes)
        sums.add_to_bins(self.weights[rows] / self.n, amounts[rows, bins], bins)
        scatter = Scatter(self.weights, self.shares, self.generation, self.hits)
        variances = np.array(
            [scatter.variance(own, amounts[own, k]) for k, own in enumerate(members)]
        )
        found = sums.estimate(self._unseen_weight, variances=variances, tail=tail)

        errors = found.error
        if self._is_narrow:  # The interval dwarfs such a rate; the errors describe what was found.
            heaviest = self.weights[self.hits].max() / self.n
            errors = sums.estimate(heaviest, variances=variances).error
        is_sure = (aimed_at | (sizes == self.n_hits)) & (
            found.effective_binaries >= FEWEST_EFFECTIVE
        )
        return replace(found, error=np.where(is_sure, np.sqrt(variances), errors))

    @property
    def _is_narrow(self) -> bool:
        """Whether the target is well sampled, though prior draws would never have found it."""
        prior_hits = (self.weights / self.shares)[self.hits].sum()
        return bool(prior_hits < NARROW_HITS and self.ess >= FEWEST_EFFECTIVE)

    @property
    def _unseen_weight(self) -> float:
        """What one more hit, where the draws are thin, would add to the rate."""
        if not self.n_hits:  # A hit would have shown in any generation, however small its share.
            return 1 / self._fewest_prior_draws
        kept = self.weights > 0
        shares = self.shares[kept] if self.is_selection else None
        return weight_of_unseen(self.weights[kept], shares) / self.n

    @cached_property
    def _fewest_prior_draws(self) -> float:
        """How many prior draws the run is worth where it is thinnest."""
        ratios = self.weights / self.shares
        if self.is_selection and not np.isin(ratios, (0, 1)).all():
            return self.n / max(THINNEST_SAMPLING, ratios.max())
        _, member, sizes = np.unique(self.generation, return_inverse=True, return_counts=True)
        thinnest = np.ones(len(sizes))
        np.maximum.at(thinnest, member, ratios)
        return float((sizes / thinnest).sum())
