"""Ratios, fractions and differences of sums, against exact intervals and known truths."""

import numpy as np
import pytest
from scipy.stats import binomtest

from posydon_tracks.common.ratios import correlation, difference, fraction, ratio
from posydon_tracks.common.weighted_sum import WeightedSums


def summed(amounts):
    sums = WeightedSums(np.shape(amounts)[1:])
    sums.add(np.ones(len(amounts)), amounts)
    return sums.estimate(1.0)


@pytest.mark.parametrize(("hits", "misses"), [(0, 30), (3, 27), (30, 0), (200, 300)])
def test_a_fraction_of_counts_has_the_binomial_interval(hits, misses):
    found = fraction(summed(np.ones(hits)), summed(np.ones(misses)))
    exact = binomtest(hits, hits + misses).proportion_ci()
    assert found.value == pytest.approx(hits / (hits + misses))
    assert (found.low, found.high) == pytest.approx(exact, abs=0.005)
    assert found.error > 0


def test_nothing_in_the_denominator_leaves_a_lower_limit():
    found = ratio(summed(np.ones(30)), summed(np.ones(0)))
    assert np.isnan(found.value)
    assert (found.low, found.high) == pytest.approx((7.7, np.inf), rel=0.01)


def test_sums_over_the_same_binaries_cover_and_gain_from_their_correlation():
    rng = np.random.default_rng(0)
    b = rng.lognormal(0, 1, (2000, 400)) * (rng.random((2000, 400)) < 0.1)
    a = b * rng.uniform(0.2, 0.8, b.shape)
    alike = correlation(*((x * y).sum(axis=0) for x, y in ((a, b), (a, a), (b, b))))
    for compare, truth in ((ratio, 0.5), (difference, -100 * np.exp(0.5))):
        found, apart = (compare(summed(a), summed(b), r) for r in (alike, 0.0))
        assert np.mean((found.low < truth) & (truth < found.high)) > 0.93
        assert found.value.std() < found.error.mean() < 0.8 * apart.error.mean()
