"""One population's hits of one target as a weighted sum, and its ratio to another's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from posydon_sampling.core.result import Result
from posydon_tracks.common import ratios
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.weighted_sum import (
    ERRORS_TO_HIGH_END,
    FEWEST_EFFECTIVE,
    Estimate,
    WeightedSums,
    weight_of_unseen,
)

PAIRED, SAME_SEED, SEPARATE = "paired", "same seed", "separate"
_WIDEST_LOG_RATIO = 60.0  # An end of an interval that lies further out is 0 or infinite.


@dataclass(frozen=True)
class Count:
    """The hits among k binaries. Draws that a selection left out follow them in `result`.

    Attributes
    ----------
    result : Result
        Of the one target.
    weights : (k,) float
        Systems per Msun.
    origins : Index, length k
        Equal where a binary of another population came from the same random numbers.
    births : (k, m) float
        Equal where it also is the same draw.
    """

    result: Result
    weights: Floats
    origins: pd.Index
    births: Floats

    @cached_property
    def terms(self) -> Floats:
        """(k,) What each binary adds to the rate."""
        return self.weights * self.result.hits[: len(self.weights)]

    @cached_property
    def rate(self) -> Estimate:
        """The systems per Msun, with the errors of `Result`."""
        own, k = self.result, len(self.weights)
        amounts = np.zeros(own.n)
        amounts[:k] = self.weights * own.n / own.weights[:k]
        unit = amounts[:k].mean()
        weighed = Result(
            own.points, own.hits, own.weights, own.shares, own.generation, None, amounts / unit
        )
        row = weighed.histogram_table(np.zeros(own.n), [0, 1]).iloc[0]
        return Estimate(*row[["rate", "error", "low", "high", "effective_binaries"]]).scaled(unit)

    @property
    def unseen_weight(self) -> float:
        """What a hit would add where the draws are thin."""
        own, k = self.result, len(self.weights)
        shares = self.weights * own.shares[:k] / own.weights[:k] if own.is_selection else None
        return weight_of_unseen(self.weights, shares)

    @property
    def deviations(self) -> Floats:
        """(k,) How far each term lies from what a draw with its share adds on average."""
        shares = self.result.shares[: len(self.weights)] / self.result.n
        return self.terms - shares * self.terms.sum()


class Contrast(NamedTuple):
    """One rate beside another, and how their `draws` are related."""

    ratio: Estimate
    difference: Estimate
    draws: str


def contrast(a: Count, b: Count) -> Contrast:
    """Return a / b and a - b, allowing for whatever draws and random numbers the two share.

    As in `Result`, the intervals allow for a channel that was never hit. The errors do so only if
    they rest on few binaries, and are otherwise standard errors.
    """
    ours, theirs = _common_rows(a.origins, b.origins)
    if len(ours) and _are_same_draws(a, b, ours, theirs):
        return Contrast(*_paired(a, b, ours, theirs), PAIRED)
    # Runs with one seed agree in their first draws, and part as each learns from its own hits.
    products = a.deviations[ours] @ b.deviations[theirs]
    alike = ratios.correlation(products, _squares(a), _squares(b))
    ratio, difference = (of(a.rate, b.rate, alike) for of in (ratios.ratio, ratios.difference))
    if ratio.effective_binaries >= FEWEST_EFFECTIVE:
        one, other = a.rate.error, b.rate.error
        scatter = ratios.error_of_difference(one, ratio.value * other, alike) / b.rate.value
        ratio = replace(ratio, error=scatter)
        difference = replace(difference, error=ratios.error_of_difference(one, other, alike))
    return Contrast(ratio, difference, SAME_SEED if len(ours) else SEPARATE)


def _common_rows(one: pd.Index, other: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions, in each, of the origins that both have exactly once."""
    ours, theirs = (np.flatnonzero(~index.duplicated(keep=False)) for index in (one, other))
    found = other[theirs].get_indexer(one[ours])
    return ours[found >= 0], theirs[found[found >= 0]]


def _are_same_draws(a: Count, b: Count, ours: np.ndarray, theirs: np.ndarray) -> bool:
    is_selection = a.result.is_selection or b.result.is_selection
    return (
        (is_selection or len(ours) == len(a.weights) == len(b.weights))
        and np.array_equal(a.births[ours], b.births[theirs], equal_nan=True)
        and np.allclose(a.weights[ours], b.weights[theirs], rtol=1e-9, atol=0)
    )


def _squares(count: Count) -> Floats:
    """Return the sum of the squared deviations, including those of draws that were left out."""
    left_out = count.result.shares[len(count.weights) :] / count.result.n * count.terms.sum()
    return count.deviations @ count.deviations + left_out @ left_out


def _paired(a: Count, b: Count, ours: np.ndarray, theirs: np.ndarray) -> tuple[Estimate, Estimate]:
    """Split the hits into those of both, of `a` only and of `b` only, which scatter separately.

    Each part allows for a hit that was not drawn, so equal hits give a small interval, not none.
    """
    of_both = (a.terms[ours] > 0) & (b.terms[theirs] > 0)
    unseen = max(a.unseen_weight, b.unseen_weight)
    shared, only_a, only_b = (
        _sum(terms[terms > 0], unseen)
        for terms in (
            a.terms[ours[of_both]],
            np.delete(a.terms, ours[of_both]),
            np.delete(b.terms, theirs[of_both]),
        )
    )
    low = _least_ratio(shared, only_a, only_b)
    with np.errstate(divide="ignore", invalid="ignore"):
        high = 1 / _least_ratio(shared, only_b, only_a)
        below = shared.value + only_b.value
        value = np.where(below > 0, (shared.value + only_a.value) / below, np.nan)
        parts = (1 - value, shared), (1, only_a), (value, only_b)
        scatter = np.sqrt(sum(factor**2 * _variance(part) for factor, part in parts)) / below
    effective = np.minimum(a.rate.effective_binaries, b.rate.effective_binaries)
    ratio, difference = (
        Estimate(value, scatter, low, high, effective),
        ratios.difference(only_a, only_b),
    )
    variance = _variance(only_a) + _variance(only_b)
    if (only_a.value + only_b.value) ** 2 > FEWEST_EFFECTIVE * variance and below:
        return ratio, replace(difference, error=np.sqrt(variance))
    return replace(
        ratio, error=np.maximum(scatter, (high - value) / ERRORS_TO_HIGH_END)
    ), difference


def _sum(terms: Floats, unseen: float) -> Estimate:
    sums = WeightedSums()
    sums.add(terms, np.ones(len(terms)))
    return sums.estimate(unseen)


def _variance(part: Estimate) -> Floats | float:
    return part.value**2 / part.effective_binaries if part.value else 0.0


def _least_ratio(shared: Estimate, only_a: Estimate, only_b: Estimate) -> Floats:
    """Return the factor at which the interval of a - factor * b starts at 0, as `ratios` does."""

    def low_end(log_factor: float) -> float:
        factor = np.exp(log_factor)
        parts = (1 - factor, shared), (1, only_a), (-factor, only_b)
        arms = [
            times * (part.value - (part.low if times > 0 else part.high)) for times, part in parts
        ]
        return float(sum(times * part.value for times, part in parts) - np.linalg.norm(arms))

    if low_end(-_WIDEST_LOG_RATIO) <= 0:
        return np.zeros(())
    return np.exp(brentq(low_end, -_WIDEST_LOG_RATIO, _WIDEST_LOG_RATIO))
