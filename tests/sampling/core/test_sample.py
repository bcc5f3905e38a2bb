"""`sample` as users call it: gains, hard targets, several targets, and bad input."""

import numpy as np
import pytest

from posydon_sampling import sample
from posydon_sampling.core.proposals.stroopwafel import Gaussians, exploration_fraction
from posydon_tracks.common.errors import InputError

BALL_RATE = 4 / 3 * np.pi * 0.1**3


def ball(points, centre=0.3):
    return np.linalg.norm(points[:, :3] - centre, axis=1) < 0.1


def assert_rate(result, rate):
    assert result.rate == pytest.approx(rate, abs=3.5 * result.rate_error)


def test_the_default_beats_stroopwafel_which_beats_the_prior():
    errors = []
    for method in ("adaptive", "stroopwafel", "prior"):
        result = sample(ball, 3, 15_000, 1, method=method)
        assert_rate(result, BALL_RATE)
        assert result.rate == result.weights[result.hits].sum() / 15_000
        errors.append(result.rate_error)
    assert errors[0] < errors[1] / 2 < errors[2] / 4


def test_the_goal_of_hits_gives_more_hits():
    assert sample(ball, 3, 4000, 1, goal="hits").n_hits > 1.5 * sample(ball, 3, 4000, 1).n_hits


def test_exploration_fractions_match_the_papers_table():
    for rate, published in [(6.8e-3, 0.23), (6.4e-4, 0.66), (3.4e-4, 0.77)]:
        assert exploration_fraction(rate, 10**6) == pytest.approx(published, abs=0.015)


def test_gaussians_cut_at_the_faces_have_the_density_that_they_are_drawn_with():
    gaussians = Gaussians(np.array([[0.02, 0.5], [0.6, 0.99], [0.5, 0.5]]), 0.3)
    points = gaussians.draw(20_000, np.random.default_rng(1))
    assert np.mean(1 / gaussians.density(points)) == pytest.approx(1, abs=0.02)


def test_the_papers_weights_pool_both_phases():
    result = sample(ball, 3, 10_000, 1, method="stroopwafel", paper_weights=True)
    assert result.weights.max() == pytest.approx(1 / exploration_fraction(BALL_RATE, 10_000), 0.1)
    assert_rate(result, BALL_RATE)


def test_kicks_are_steered_only_when_they_matter():
    slow = sample(lambda x: ball(x) & (x[:, 3] < 0.2), 5, 15_000, 1, n_optional=2)
    assert_rate(slow, 0.2 * BALL_RATE)
    last = slow.points[-2000:][ball(slow.points[-2000:])]
    assert np.mean(last[:, 3] < 0.2) > 0.5
    assert np.mean(last[:, 4] < 0.2) == pytest.approx(0.2, abs=0.07)


def test_tightening_finds_two_boxes_that_plain_sampling_never_hits():
    def judge(points):
        offsets = np.abs([points - (0.7, 0.4, 0.2), points - (0.2, 0.8, 0.6)])
        outside = np.maximum(offsets - 0.002, 0).sum(axis=2).min(axis=0)
        return {"hits": outside == 0, "closeness": -outside}

    result = sample(judge, 3, 6000, 1)
    assert result.n_hits > 500
    assert result.rate == pytest.approx(2 * 0.004**3, rel=0.2)


def test_a_likelihood_gives_the_posterior():
    def judge(points):
        offset = (points[:, 0] - 0.4) / 0.01
        return {"hits": abs(offset) < 4, "likelihood": 1e6 * np.exp(-(offset**2) / 2)}

    result = sample(judge, 2, 5000, 1)
    posterior = result.points[result.resample(seed=1), 0]
    assert posterior.mean() == pytest.approx(0.4, abs=0.001)
    assert posterior.std() == pytest.approx(0.01, rel=0.1)


def test_several_targets_each_get_their_rate_even_beside_an_impossible_one():
    def judge(points):
        return np.column_stack([ball(points), points[:, 0] > 0.9, points[:, 0] > 2])

    result = sample(judge, 3, 6000, 1, names=["ball", "slab", "none"])
    assert_rate(result.target("ball"), BALL_RATE)
    assert_rate(result.target("slab"), 0.1)
    assert result.target("ball").hit_gain > 5
    assert any(warning.startswith("none: No hit") for warning in result.warnings)


def test_a_warm_start_helps_and_a_wrong_one_does_not_bias():
    earlier = sample(ball, 3, 4000, 1)
    warm = sample(lambda x: ball(x, 0.32), 3, 1000, 2, start_from=earlier)
    assert warm.n_hits > 2 * sample(lambda x: ball(x, 0.32), 3, 1000, 2).n_hits
    assert_rate(warm, BALL_RATE)
    assert_rate(sample(lambda x: ball(x, 0.7), 3, 6000, 3, start_from=earlier), BALL_RATE)


@pytest.mark.parametrize("method", ["adaptive", "stroopwafel", "prior"])
def test_no_hits_one_hit_and_all_hits(method):
    none = sample(lambda x: x[:, 0] > 2, 2, 1000, 1, method=method)
    assert (none.rate, none.ess) == (0, 0)
    assert none.upper_limit == pytest.approx(3e-3, rel=0.01)
    assert "No hit" in none.summary()

    first = none.points[0, 0]
    one = sample(lambda x: x[:, 0] == first, 2, 1000, 1, method=method)
    assert one.n_hits == 1
    assert one.upper_limit > 4e-3
    assert "too few" in one.warnings[0]

    every = sample(lambda x: x[:, 0] < 2, 2, 1000, 1, method=method)
    assert every.rate == pytest.approx(1)
    assert every.rate_error == pytest.approx(0, abs=1e-12)
    assert every.ess > 850


def test_failures_are_misses_and_their_weight_is_reported():
    result = sample(lambda x: {"hits": x[:, 0] < 0.2, "failed": x[:, 1] < 0.1}, 2, 3000, 1)
    assert_rate(result, 0.18)
    assert result.failed_weight == pytest.approx(0.1, abs=0.03)
    assert "failed" in result.warnings[-1]


def test_a_simulator_that_changes_its_points_does_not_change_the_record():
    def rescale(points):
        points *= 10
        return (points[:, 0] < 1).tolist()

    assert sample(rescale, 2, 300, 1).points.max() < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"is_hit": 3}, "must be a function"),
        ({"is_hit": lambda x: None}, "returned no hits"),
        ({"is_hit": lambda x: True}, "one row per point"),
        ({"is_hit": lambda x: x > 0.5}, "one row per point"),
        ({"is_hit": lambda x: x[:, 0]}, "True or False"),
        ({"is_hit": lambda x: np.full(len(x), np.nan)}, "True or False"),
        ({"is_hit": lambda x: ["False"] * len(x)}, "numbers or booleans"),
        ({"is_hit": lambda x: [[True]] + [True] * (len(x) - 1)}, "one row per point"),
        ({"is_hit": lambda x: {"hit": ball(x)}}, "Did you mean 'hits'"),
        ({"is_hit": lambda x: {"hits": x[:, 0] > 0, "likelihood": -x[:, 0]}}, "not negative"),
        ({"n": 0}, "at least 1"),
        ({"n": 2.5}, "whole number"),
        ({"n": 1e12}, "at most"),
        ({"n_dim": "3"}, "whole number"),
        ({"n_optional": 3}, "at most 2"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"method": "stroopwaffle"}, "Did you mean 'stroopwafel'"),
        ({"goal": "hit"}, "Did you mean 'hits'"),
        ({"stop_error": 5}, "stop_error"),
        ({"names": ["a", "a"]}, "different names"),
        ({"paper_weights": True}, "needs method='stroopwafel'"),
        ({"start_from": "run.h5"}, "must be the Result"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        sample(**{"is_hit": ball, "n_dim": 3, "n": 200, "seed": 1, **change})


def test_dimensions_that_the_target_ignores_cost_little():
    result = sample(lambda x: ball(x[:, 5:]), 8, 8000, 1)
    assert_rate(result, BALL_RATE)
    assert result.gain > 30
