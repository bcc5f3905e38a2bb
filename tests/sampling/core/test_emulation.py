"""The search for an observed system: exact densities, and far more hits than near misses give."""

import numpy as np
import pytest

from benchmarks import kicked_toy
from benchmarks.mock_systems import effective_hits
from posydon_sampling import Sampler
from posydon_sampling.core.approach import Approach
from posydon_sampling.core.proposals.emulation.mixture import Mixture
from posydon_sampling.core.proposals.emulation.planes import LocalPlanes
from posydon_sampling.priors.features import SupernovaFeatures


@pytest.fixture(scope="module")
def searched():
    return kicked_toy.search(1200, seed=3)


def test_a_system_with_very_unequal_errors_is_found_and_weighed_rightly(searched):
    rate, evidence = kicked_toy.true_values(2**18)
    result = searched.result()
    assert effective_hits(searched) > 100
    assert result.rate == pytest.approx(rate, rel=0.4)
    assert result.posterior_weights.mean() == pytest.approx(evidence, rel=0.2)
    by_envelope = result.posterior_weights[result.points[:, 1] < 0.3].sum()
    assert 0.1 < by_envelope / result.posterior_weights.sum() < 0.5


def test_a_resumed_search_makes_the_same_draws(searched):
    record, resumed = searched.record, kicked_toy.new_sampler(1200, seed=3)
    earlier = record[record.generation < 4]
    resumed.tell(earlier, **earlier.outcomes)
    assert np.array_equal(resumed.ask().points, record.points[record.generation == 4])


@pytest.mark.parametrize("chart", [0, 1])
def test_the_density_of_the_candidates_is_that_of_their_draws(searched, chart):
    record, rng, n = searched.record, np.random.default_rng(0), 30_000
    features = SupernovaFeatures(record.points, Approach.unpack(record.approach[:, 0]).waypoints, 4)
    known = rng.random((400, 7))
    weights = np.where(np.isnan(kicked_toy.evolve(known)["period"]), 0.0, 1.0)[None]
    mixture = Mixture(known, weights, features.charts(np.arange(6))[chart : chart + 1], rng)
    drawn, even = mixture.place(rng.random(n), rng.random((n, 7))), rng.random((n, 7))
    drawn = drawn[((drawn > 0) & (drawn < 1)).all(axis=1)]
    # Both are the integral of the smaller of two densities, times a lopsided function.
    from_draws = (1 / mixture.density(drawn)).clip(max=1) @ (drawn[:, 3] * drawn[:, 4] ** 2)
    from_cube = mixture.density(even).clip(max=1) @ (even[:, 3] * even[:, 4] ** 2)
    assert from_draws == pytest.approx(from_cube, rel=0.04)


def test_the_weights_of_a_steered_generation_are_exact(searched):
    """A function that is smooth where the draws crowd has the mean that plain draws give it."""

    def bump(points):
        one = kicked_toy.evolve(points)
        offsets = np.log(one["core"] / 10) / 0.1, np.log(one["period"] / 19.5) / 0.1
        squares = offsets[0] ** 2 + offsets[1] ** 2 + ((one["eccentricity"] - 0.4) / 0.05) ** 2
        return np.nan_to_num(np.exp(-squares / 2))

    rng, early = np.random.default_rng(0), searched.record[:200]
    points, ratios = searched.method.fit(early, rng)(2000, rng)
    assert np.median(ratios) < 0.05
    plain = bump(rng.random((500_000, 7))).mean()
    assert (ratios * bump(points)).mean() == pytest.approx(plain, rel=0.2)


def test_draws_made_before_the_system_is_found_have_next_to_no_share(searched):
    record = searched.record
    assert not record.hits[record.generation == 0].any()
    assert record.shares[record.generation == 0].sum() < 0.002 * record.shares.sum()


def test_leads_guide_the_draws_while_no_binary_is_of_the_kind():
    sampler = Sampler(3, 1000, seed=1, observed=[0])
    for _ in range(4):
        draws = sampler.ask()
        unknown = np.full((len(draws), 6), np.nan)
        lead = (0.95 - draws.points[:, 0]).clip(0)
        approach = Approach(unknown[:, 0], *np.hsplit(unknown, 3), unknown, lead)
        sampler.tell(draws, np.zeros(len(draws), bool), approach=approach.packed())
    assert np.mean(lead == 0) > 0.3


def test_planes_follow_a_slope_up_to_a_jump_and_leave_a_known_point_out():
    inputs = np.random.default_rng(0).random((3000, 3))
    outputs = inputs[:, :1] + 3.0 * (inputs[:, 1:2] > 0.5)
    outputs[0] += 1
    errors = (LocalPlanes(inputs, outputs)(inputs)[0] - outputs)[:, 0]
    assert errors[0] == pytest.approx(-1, abs=0.01)
    assert np.median(abs(errors[abs(inputs[:, 1] - 0.5) < 0.05])) < 1e-3


@pytest.mark.parametrize("noise", [0, 3])
def test_a_constant_or_random_outcome_leaves_the_rate_right(noise):
    sampler, rng = Sampler(2, 600, seed=1, observed=[0]), np.random.default_rng(0)
    while not sampler.done:
        draws = sampler.ask()
        zeros = np.zeros((len(draws), 2))
        offsets = zeros + 1
        offsets[:, 0] = 200 * (draws.points[:, 0] - 0.5) + noise * rng.standard_normal(len(draws))
        unknown = np.tile(zeros + np.nan, 3)
        approach = Approach(zeros[:, 0], offsets, zeros, zeros, unknown, unknown[:, 0])
        sampler.tell(draws, abs(offsets[:, 0]) < 3, approach=approach.packed())
    assert sampler.result().n_hits > 100
    assert sampler.result().rate == pytest.approx(0.03, rel=0.25)
