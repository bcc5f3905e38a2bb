import random

import numpy as np
import pytest
from scipy import stats

from posydon_sampling.run.streams import KickGenerator, reseed, run_seed
from posydon_tracks.common.errors import InputError
from tests.environment import needs_posydon


def test_each_binary_has_its_own_repeatable_stream():
    generator = np.random.default_rng()

    def first(*key):
        reseed(generator, *key)
        return generator.random()

    keys = [(1, 1.0, 0), (1, 1.0, 1), (1, 0.1, 0), (2, 1.0, 0)]
    assert len({first(*key) for key in keys}) == len(keys)
    assert first(1, 1, 0) == first(np.int64(1), 1.0, np.int64(0))


def test_a_step_that_uses_the_global_generators_gets_each_binarys_own_numbers():
    def first(index):
        reseed(generator := np.random.default_rng(), 1, 1.0, index)
        return generator.random(), np.random.random(), random.random()  # noqa: NPY002

    assert first(0) == first(0)
    assert len({*first(0), *first(1)}) == 6


def test_any_entropy_gives_a_seed_that_fits_a_column():
    assert run_seed(5) == run_seed(5, 0) == 5
    seeds = [run_seed(2**127), run_seed(None), run_seed(None), run_seed(5, 1)]
    assert len({5, *np.array(seeds, np.int64)}) == 5
    for entropy in (-1, 1.5, "1", True):
        with pytest.raises(InputError, match="entropy"):
            run_seed(entropy)


def test_quantiles_are_used_once_and_other_draws_pass_through():
    kicks = KickGenerator(np.random.default_rng(1))
    kicks.load([0.5, 0.25, 0.5, 0.75])
    passed = [kicks.uniform(0, 1)]
    assert kicks.standard_normal() == 0
    assert [kicks.uniform(0, 4) for _ in range(3)] == [1, 2, 3]
    passed.append(kicks.uniform(0, 4) / 4)
    assert passed == np.random.default_rng(1).random(2).tolist()


def test_draws_of_arrays_pass_through_and_use_no_quantile():
    def draws(generator):
        limits = np.array([1.0, 2.0])
        found = generator.uniform(0, limits), generator.uniform(-limits, 1)
        return [*found, generator.chisquare(limits), generator.standard_normal((1, 2))[0]]

    kicks = KickGenerator(np.random.default_rng(1))
    kicks.load([0.5, 0.25, 0.5, 0.75])
    np.testing.assert_array_equal(draws(kicks), draws(np.random.default_rng(1)))
    assert (kicks.standard_normal(), kicks.uniform(0, 4)) == (0, 1)


@needs_posydon
@pytest.mark.parametrize(
    ("options", "speeds"),
    [
        ({}, stats.maxwell(scale=265)),
        (
            {"kick_prescription": "log_normal", "sigma_kick_CCSN_BH": 0.5, "mean_kick_CCSN_BH": 90},
            stats.lognorm(0.5, scale=90),
        ),
    ],
)
def test_posydons_supernova_step_kicks_at_the_quantiles(options, speeds):
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.binary_evol.singlestar import SingleStar
    from posydon.binary_evol.SN.step_SN import StepSN

    kicks = KickGenerator(np.random.default_rng(1))
    step = StepSN(RNG=kicks, **options)
    quantiles = np.array([[0.3, 0.2, 0.9, 0.6], [0.8, 0.7, 0.1, 0.4]])
    kicks.load(quantiles.ravel())
    for speed, azimuth, polar, anomaly in quantiles:
        stars = [SingleStar(mass=9.0, state="stripped_He_Core_C_depleted") for _ in range(2)]
        binary = BinaryStar(*stars, event="CC1", state="detached", orbital_period=1.0, time=0.0)
        star = binary.star_1
        star.state, star.SN_type, star.mass = "BH", "CCSN", 7.0
        step.orbital_kick(binary)
        assert star.natal_kick_velocity == pytest.approx(speeds.ppf(speed) * 1.4 / 7)
        assert star.natal_kick_azimuthal_angle == pytest.approx(2 * np.pi * azimuth)
        assert np.cos(star.natal_kick_polar_angle) == pytest.approx(2 * polar - 1)
        assert star.natal_kick_mean_anomaly == pytest.approx(2 * np.pi * anomaly)
