"""Errors of weighted sums, against Poisson's exact interval and against known truths."""

import numpy as np
import pytest

from posydon_tracks.common.weighted_sum import WeightedSums, weight_of_unseen


def test_plain_counts_get_the_exact_poisson_interval_and_an_empty_bin_its_limit():
    counts, weights = np.array([0, 1, 10, 100]), np.full(500, 0.5)
    sums = WeightedSums(4)
    sums.add(weights, np.arange(500)[:, None] < counts)
    found = sums.estimate(weight_of_unseen(weights)).scaled(2)
    assert found.value == pytest.approx(counts)
    assert found.effective_binaries == pytest.approx(counts)
    assert found.low == pytest.approx([0, 0.02532, 4.795, 81.36], rel=1e-3)
    assert found.high == pytest.approx([3.689, 5.572, 18.39, 121.63], rel=1e-3)
    assert found.error == pytest.approx([3.689 / 3, 4.572 / 3, 10**0.5, 10], rel=1e-3)


def test_batches_and_lists_of_bins_give_the_same_as_one_array():
    rng = np.random.default_rng(0)
    weights, amounts = rng.random(50), rng.random((50, 2, 3)) * (rng.random((50, 2, 3)) < 0.3)
    whole, listed = WeightedSums((2, 3)), WeightedSums((2, 3))
    whole.add(weights, amounts)
    listed.add(weights[:20], amounts[:20])
    rows, bins = np.nonzero(flat := amounts[20:].reshape(30, 6))
    listed.add_to_bins(weights[20:][rows], flat[rows, bins], bins)
    for name, values in vars(whole.estimate(1.0)).items():
        assert getattr(listed.estimate(1.0), name) == pytest.approx(values)


def test_without_any_binary_the_limit_follows_from_the_most_that_one_can_add():
    found = WeightedSums().estimate(0.01, amount_if_empty=1e8)
    assert (found.value, found.low, found.high) == pytest.approx((0, 0, 3.689e6), rel=1e-3)


def test_a_few_brief_sources_leave_room_for_a_long_lived_one_and_many_do_not():
    sums = WeightedSums(2)
    sums.add(np.ones(1000), 1e3 * (np.arange(1000)[:, None] < [2, 1000]))
    few, many = sums.estimate(1.0, amount_if_empty=1e8).high
    assert few > 1e6
    assert many == pytest.approx(1.064e6, rel=1e-3)


def test_a_selection_of_light_hits_does_not_hide_the_thin_draws():
    weights = np.r_[np.full(700, 0.01), np.full(300, 3.3)]
    assert weight_of_unseen(weights) == pytest.approx(3.3, rel=1e-3)
    assert weight_of_unseen(weights[:700], np.ones(700)) >= 3.3
    assert weight_of_unseen(np.ones(700), np.ones(700)) == pytest.approx(1)


@pytest.mark.parametrize("steered", [False, True])
def test_intervals_of_durations_cover_in_full_and_in_nearly_empty_bins(steered):
    rng, n = np.random.default_rng(1), 1000
    edges = np.array([0, 0.1, 0.11, 0.113, 0.114, 0.2])
    truth, covered = np.diff(edges) * np.exp(1.5**2 / 2), []
    for _ in range(300):
        x = rng.random(n) * np.where(steered & (rng.random(n) < 0.7), 0.1, 1)
        weights = 1 / n / (0.3 + 7 * (x < 0.1) if steered else np.ones(n))
        inside, sums = x < edges[-1], WeightedSums(5)
        durations = rng.lognormal(0, 1.5, inside.sum())
        sums.add_to_bins(weights[inside], durations, np.digitize(x[inside], edges) - 1)
        found = sums.estimate(weight_of_unseen(weights))
        covered.append((found.low <= truth) & (truth <= found.high))
    assert (np.mean(covered, axis=0) > 0.92).all()
