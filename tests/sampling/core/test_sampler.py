"""The ask/tell loop: unbiased weights that are final when drawn, resume, teaching, stop rules."""

import numpy as np
import pytest

from posydon_sampling.core.record import Draws
from posydon_sampling.core.sampler import METHODS, Sampler

CORNER_RATE = 0.6 * 0.5 * 0.4 / 6


def in_corner(points):
    return points[:, :3] @ [1 / 0.6, 1 / 0.5, 1 / 0.4] < 1


def finish(sampler, is_hit=in_corner, k=None):
    while not sampler.done:
        draws = sampler.ask(k)
        sampler.tell(draws, is_hit(draws.points))
    return sampler


def assert_same_draws(first, second):
    for name in ("points", "weights", "shares", "generation"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize("method", METHODS)
def test_a_target_on_the_boundary_gets_its_exact_rate_and_honest_errors(method):
    results = [finish(Sampler(3, 900, method, seed)).result() for seed in range(20)]
    errors = np.array([result.rate - CORNER_RATE for result in results])
    bars = np.array([result.rate_error for result in results])
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(len(errors))
    assert 0.4 < np.sqrt(np.mean(errors**2) / np.mean(bars**2)) < 1.4


@pytest.mark.parametrize("seed", range(12))
def test_weights_restore_the_prior_for_any_settings(seed):
    rng = np.random.default_rng(seed)
    n_dim, n = int(rng.integers(1, 7)), int(rng.integers(1, 2500))
    centre, radius = rng.random(n_dim), rng.uniform(0.05, 0.6)
    sampler = Sampler(
        n_dim,
        n,
        list(METHODS)[seed % 3],
        seed,
        goal=["precision", "hits"][seed % 2],
        n_optional=int(rng.integers(n_dim)),
    )
    record = finish(sampler, lambda x: np.linalg.norm(x - centre, axis=1) < radius).record
    assert record.index.tolist() == list(range(n))
    assert ((record.points > 0) & (record.points < 1)).all()
    assert record.shares.sum() == pytest.approx(n, rel=1e-12)
    assert ((record.weights > 0) & (record.weights <= 15 * record.shares)).all()
    for values in (np.ones(n), 2 * record.points[:, 0], 3 * record.points[:, -1] ** 2):
        deviations = record.weights * values - record.shares
        assert abs(deviations.sum()) <= 4 * np.linalg.norm(deviations) + 1e-9


@pytest.mark.parametrize("method", METHODS)
def test_the_size_of_an_ask_and_the_order_of_tells_change_nothing(method):
    whole = finish(Sampler(3, 700, method, 1))
    assert_same_draws(whole.record, finish(Sampler(3, 700, method, 1), k=7).record)
    backwards = Sampler(3, 700, method, 1)
    while not backwards.done:
        draws = backwards.ask()[::-1]
        backwards.tell(draws, in_corner(draws.points))
    assert_same_draws(whole.record, backwards.record)
    np.testing.assert_array_equal(whole.result().weights, whole.record.weights)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_resumed_from_its_record_is_the_same_run(method):
    whole = finish(Sampler(3, 1200, method, 2)).record
    first = whole[whole.generation < whole.generation[-1] - 1]
    resumed = Sampler(3, 1200, method, 2)
    resumed.tell(first, first.hits)
    assert_same_draws(whole, finish(resumed).record)


@pytest.mark.parametrize("method", METHODS)
def test_a_larger_budget_extends_a_finished_run(method):
    first = finish(Sampler(3, 800, method, 3))
    longer = Sampler(3, 4000, method, 3, first_n=800)
    longer.tell(first.record, first.record.hits)
    result = finish(longer).result()
    assert len(np.unique(result.points, axis=0)) == 4000
    assert result.rate == pytest.approx(CORNER_RATE, abs=3.5 * result.rate_error)
    assert result.rate_error < 0.7 * first.result().rate_error


@pytest.mark.parametrize("method", ["adaptive", "stroopwafel"])
def test_a_taught_sampler_does_not_explore_again(method):
    earlier = finish(Sampler(3, 3000, method, 4)).record
    late = Sampler(3, 3000, method, 5)
    late.teach(earlier, earlier.hits)
    assert in_corner(late.ask(200).points).mean() > 5 * CORNER_RATE


@pytest.mark.parametrize("taught", [0, 0.5, 1])
def test_the_shares_of_tasks_sum_to_the_budget_however_much_is_pending(taught):
    generations, position, spent = [], 0, 0.0
    while position < 1000:
        sampler = Sampler(3, 1000, seed=[1, position])
        for draws in generations:
            if len(known := draws[: int(taught * len(draws))]):
                sampler.teach(known, in_corner(known.points))
        generations.append(sampler.ask_for_tasks(len(generations), position, spent))
        assert generations[-1].index[0] == position
        position, spent = position + len(generations[-1]), spent + generations[-1].shares.sum()
    assert len(generations) > 1
    assert (position, spent) == (1000, pytest.approx(1000))


def test_stop_rules_end_a_run_soon_after_they_are_met():
    by_hits = finish(Sampler(3, 10**6, seed=1, stop_hits=300)).result()
    assert 300 <= by_hits.n_hits < 400
    by_error = finish(Sampler(3, 10**6, seed=1, stop_error=0.04)).result()
    assert 0.025 < by_error.relative_error <= 0.04
    for result in (by_hits, by_error):
        assert result.rate == pytest.approx(CORNER_RATE, abs=3.5 * result.rate_error)


def test_misses_that_finish_first_do_not_lower_the_rate_meanwhile():
    sampler = Sampler(1, 1000, "prior", seed=1)
    for _ in range(2):
        draws = sampler.ask()
        hits = draws.points[:, 0] < 0.5
        finished = ~hits | (draws.generation == 0)
        sampler.tell(draws[finished], hits[finished])
    assert sampler.result().rate == pytest.approx(0.5, abs=0.1)


def test_misuse_of_ask_and_tell_is_refused():
    sampler = Sampler(3, 300, seed=1)
    draws = sampler.ask()
    with pytest.raises(RuntimeError, match="Tell the outcome"):
        sampler.ask()
    twice = Draws.join([draws, draws[:1]])
    sampler.tell(twice, in_corner(twice.points))
    with pytest.raises(RuntimeError, match="told twice"):
        sampler.result()
