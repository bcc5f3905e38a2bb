"""Intervals that allow for what was never drawn, and short runs that match plain sampling."""

import numpy as np
import pytest

from benchmarks.minor_channels import CASES
from benchmarks.sampling_intervals import frozen_cases, one_run
from posydon_sampling import Result, sample


def run(name, n, seed, **options):
    problem = CASES[name].problem
    return sample(problem.simulator(seed), problem.n_dim, n, seed, **options)


def observed(points):
    offsets = (points - [0.7, 0.4]) / 1e-4
    return {"hits": (abs(offsets) < 3).all(axis=1), "closeness": -np.linalg.norm(offsets, axis=1)}


@pytest.fixture(scope="module")
def missed():
    """Runs that never hit the minor channel."""
    results = [run("satellite", 4000, seed) for seed in range(12)]
    found = [one for one in results if not CASES["satellite"].part(one.points).any()]
    assert found
    return found


def test_the_interval_includes_a_channel_that_was_never_hit(missed):
    truth = CASES["satellite"].problem.rate
    for result in missed:
        low, high = result.rate_interval
        assert low < result.rate < truth < high
        assert high - result.rate > 3 * (result.rate - low)
        assert result.summary().splitlines()[1].endswith(f"(95%: {low:.4g} to {high:.4g})")
        assert f"{result.ess:,.0f} effective binaries" in result.summary()


def test_a_bin_without_a_hit_has_an_upper_limit(missed):
    case = CASES["satellite"]
    for result in missed:
        values, edges = case.part(result.points), [-0.5, 0.5, 1.5]
        rates, errors, _ = result.histogram(values, edges)
        assert rates[1] == 0 < case.part_rate < 3 * errors[1]
        table = result.histogram_table(values, edges)
        assert table["high"][1] == pytest.approx(3 * errors[1])
        assert table["effective_binaries"].tolist() == pytest.approx([result.ess, 0])


def test_a_bin_that_holds_every_hit_has_the_rates_error():
    result = sample(lambda x: x[:, 0] + x[:, 1] < 0.3, 2, 12_000, 1)
    (row,) = result.histogram_table(result.points[:, 0], bins=1).itertuples()
    assert (row.rate, row.error) == pytest.approx((result.rate, result.rate_error))
    assert (row.low, row.high) == pytest.approx(result.rate_interval)


def test_a_selection_of_the_hits_leaves_as_much_room_for_a_missed_channel(missed):
    whole = missed[0]
    weights, generation = whole.weights * whole.hits, whole.generation * whole.hits
    selection = Result(whole.points, whole.hits, weights, whole.shares, generation)
    assert whole.rate_interval[1] <= selection.rate_interval[1] < 2 * whole.rate_interval[1]
    assert whole.unseen_limit <= selection.unseen_limit


@pytest.mark.parametrize(
    ("n_hits", "interval"), [(0, (0, 3.689)), (10, (4.8, 18.4)), (1000, (996.311, 1000))]
)
def test_plain_draws_get_the_exact_interval_from_no_hits_to_all(n_hits, interval):
    result = Result(np.empty((1000, 0)), np.arange(1000) < n_hits, np.ones(1000))
    assert 1000 * np.array(result.rate_interval) == pytest.approx(interval, abs=0.05)


@pytest.mark.parametrize("name", ["haze", "slope"])
def test_intervals_and_bins_cover_where_part_of_the_target_is_seldom_hit(name):
    runs = [one_run(CASES[name], 1500, seed) for seed in range(40)]
    for measure in ("covered", "bin covered", "bin in 3 errors"):
        assert np.mean([one[measure] for one in runs]) >= 0.9
    assert np.mean([one["bin empty"] for one in runs]) > 0.3


@pytest.mark.parametrize("name", ["DCO", "LMXB"])
def test_a_short_run_is_as_good_as_plain_draws(name):
    case = frozen_cases()[name]
    runs = [one_run(case, 1000, seed) for seed in range(150)]
    assert np.mean([one["MSE over plain"] for one in runs]) < 1.15
    assert np.mean([one["covered"] for one in runs]) > 0.93


@pytest.mark.parametrize("method", ["adaptive", "stroopwafel"])
@pytest.mark.parametrize("rate", [0, 1e-3, 3e-3])
def test_a_run_with_few_hits_does_not_rest_on_its_last_draws(method, rate):
    result = sample(lambda x: (1e6 * x[:, 0]) % 1 < rate, 3, 3000, 1, method=method)
    assert result.shares[-425:].sum() / 3000 < 0.3


def test_a_few_hits_claim_no_gain():
    weights = np.r_[np.full(5, 0.05), np.ones(2995)]
    result = Result(np.empty((3000, 0)), weights < 1, weights)
    assert np.isnan([result.gain, result.hit_gain]).all()
    assert "gain" not in result.summary()
    assert result.rate_interval[1] > 14 * result.rate


def test_the_stop_rule_waits_until_a_missed_channel_could_not_matter():
    result = run("satellite", 10**6, 0, stop_error=0.1)
    assert result.rate_interval == pytest.approx((result.rate, result.rate), rel=0.196)
    assert result.rate_interval[1] > 1.12 * result.rate


def test_a_narrow_target_keeps_its_errors_and_stop_rule_beside_a_wide_interval():
    result = sample(observed, 2, 10**5, 1, stop_error=0.05)
    assert result.n < 10_000
    assert result.rate == pytest.approx(6e-4**2, rel=0.15)
    assert result.rate_interval[1] > result.unseen_limit
    rates, errors, _ = result.histogram(result.points[:, 0], 2)
    assert (errors < 0.2 * rates).all()


def test_draws_that_could_not_have_hit_count_in_the_error():
    generation = np.arange(1000) // 500
    hits = np.arange(1000) >= 900
    weights = np.where(hits, 1e-6, 1 + generation / 4)
    result = Result(np.empty((1000, 0)), hits, weights, generation=generation)
    assert result.rate_error == pytest.approx(result.rate, rel=0.02)  # Half of the run saw nothing.
