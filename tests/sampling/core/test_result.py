"""Figures from given weights, against values worked out by hand."""

import numpy as np
import pytest

from posydon_sampling import Result, sample
from posydon_tracks.common.errors import InputError


def test_figures_of_a_small_table():
    result = Result(np.zeros((4, 0)), [1, 1, 0, 1], [0.5, 1.5, 1.0, 1.0], failed=[0, 0, 0, 1])
    assert (result.n_hits, result.rate, result.failed_weight) == (2, 0.5, 0.25)
    assert result.rate_error > np.sqrt(1.5 + 2 * 0.5) / 4  # Two hits show too little scatter.
    assert result.ess == pytest.approx(1.6)
    assert result.largest_weight_share == 0.75


def test_plain_sampling_has_the_binomial_error_in_every_bin():
    result = sample(lambda x: x[:, 0] < 0.3, 2, 20_000, 1, method="prior")
    assert result.rate_error == pytest.approx(np.sqrt(result.rate * (1 - result.rate) / 20_000))
    assert result.gain == pytest.approx(1)
    rates, errors, _ = result.histogram(result.points[:, 1], 4)
    assert errors == pytest.approx(np.sqrt(rates * (1 - rates) / 20_000))
    assert result.warnings == []


def test_histograms_and_equal_weight_draws_undo_the_steering():
    result = sample(lambda x: x[:, 1] < 0.1 * x[:, 0], 2, 6000, 1)
    edges = np.linspace(0, 1, 6)
    rates, errors, _ = result.histogram(result.points[result.hits, 0], edges)
    assert (abs(rates - 0.05 * np.diff(edges**2)) < 3.5 * errors).all()
    rows = result.resample(seed=1)
    assert len(rows) == round(result.ess)
    assert result.hits[rows].all()
    assert result.points[rows, 0].mean() == pytest.approx(2 / 3, abs=0.03)


def test_rows_out_of_order_keep_the_rate_and_only_widen_the_error():
    result = sample(lambda x: x[:, 0] + x[:, 1] < 0.1, 2, 12_000, 1)
    for rows in (np.random.default_rng(0).permutation(result.n), np.argsort(result.weights)):
        columns = (result.points, result.hits, result.weights, result.shares, result.generation)
        mixed = Result(*(column[rows] for column in columns))
        assert mixed.rate == pytest.approx(result.rate)
        assert result.rate_error < mixed.rate_error < 6 * result.rate_error


def test_a_target_is_chosen_by_any_kind_of_integer():
    result = Result(np.zeros((2, 1)), [[1, 0], [1, 1]], [1, 1], names=["all", "half"])
    assert [result.target(column).rate for column in np.arange(2)] == [1, 0.5]


def test_the_likelihoods_of_several_targets_are_never_mixed():
    likelihood = [[1e6, 0], [2e6, 0.1]]
    result = Result(np.zeros((2, 1)), [[1, 0], [1, 1]], [1, 1], likelihood=likelihood)
    assert result.target(1).posterior_weights.tolist() == [0, 0.1]
    for call in (result.resample, lambda: result.histogram([1, 2])):
        with pytest.raises(InputError, match="Choose one first"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Result(np.zeros((0, 2)), [], []), "no draws"),
        (lambda: Result(np.zeros((2, 1)), [1, 0], [1, np.nan]), "finite"),
        (lambda: Result(np.zeros((2, 1)), [0, 0], [1, 1]).resample(), "no hits"),
        (lambda: Result(np.zeros((2, 1)), [1, 0], [1, 1]).histogram([1, 2, 3]), "one value per"),
        (lambda: Result(np.zeros((2, 1)), [1, 0], [1, 1]).histogram([np.nan, 2]), "no finite"),
        (lambda: Result(np.zeros((2, 1)), [1, 0], [1, 1]).histogram([1], [2, 0]), "rising edges"),
        (lambda: Result(np.zeros((2, 1)), [1, 0], [1, 1], names=["DCO"]).target("dco"), "'DCO'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_all_generations_count_alike_in_the_failed_share():
    shares, failed = np.repeat([0.01, 1.99], 100), np.arange(200) < 10
    result = Result(np.zeros((200, 1)), np.zeros(200, bool), shares, shares, failed=failed)
    assert result.failed_weight == pytest.approx(0.05)
