"""Moe & Di Stefano's prior: POSYDON's own draws, their density, and weights per mass formed."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.population_file import SETTINGS
from posydon_sampling import Prior
from posydon_sampling.population import wanted_population
from posydon_tracks import InputError
from posydon_tracks.common.physics import moe
from posydon_tracks.common.physics.birth import ALL_STARS, BirthDistribution, all_stars
from posydon_tracks.common.populations.contents import read_contents
from tests.environment import needs_posydon
from tests.tracks.common.test_plain_files import births, write

RUN = SETTINGS | {"eccentricity_scheme": moe.MOE_SCHEME, "posydon_version": "2.3.1"}
AT = ["S1_mass", "S2_mass", "orbital_period"]


class Given:
    """Answers POSYDON's calls for one binary: period or single, eccentricity, mass ratio, Z."""

    def __init__(self, numbers):
        self.random = iter([*numbers, 0.5]).__next__


@needs_posydon
def test_the_same_uniform_numbers_give_the_binaries_that_posydon_gives(monkeypatch):
    from posydon.popsyn.Moes_distributions import Moe_17_PsandQs

    monkeypatch.setattr(moe, "_N_PERIODS", 14)  # POSYDON takes 14 s to tabulate all 158.
    theirs = Moe_17_PsandQs(n_logP=14, orbital_period_min=0.75, orbital_period_max=1e7)
    run = RUN | {"primary_mass_min": 0.3, "orbital_period_max": 1e7}
    prior, drawn = Prior(run), BirthDistribution(run, drawn=True)
    m1 = np.geomspace(0.301, 149, 1500)
    orbit, eccentricity, ratio = numbers = np.random.default_rng(0).random((3, len(m1)))
    expected = []
    for mass, own in zip(m1, numbers.T, strict=True):
        theirs.RNG = Given(own)
        expected.append(np.ravel(theirs(mass, M_min=0.3, all_binaries=False))[:3])

    # POSYDON's first number decides both whether there is a companion and its period.
    period = np.minimum(orbit / drawn.binary_fraction(m1), 0.999999)
    ours = prior.transform(np.c_[drawn.primary.cdf(m1), ratio, period, eccentricity, orbit])
    found = np.c_[ours["S2_mass"], ours["orbital_period"], ours["eccentricity"]]
    assert 0.2 < np.isnan(found[:, 0]).mean() < 0.6
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("change", [{}, {"primary_mass_min": 0.3, "primary_mass_max": 2.0}])
def test_the_density_is_the_inverse_jacobian_times_the_binary_fraction(change):
    prior, step = Prior(RUN | change), 1e-9
    points = np.c_[np.random.default_rng(0).uniform(0.01, 0.99, (200, 4)), np.zeros(200)]

    def coordinates(points):
        m1, m2, period = map(prior.transform(points).get, AT)
        return np.c_[m1, m2 / m1, np.log10(period)]

    slopes = [
        (coordinates(points + step * axis) - coordinates(points)) / step for axis in np.eye(5)[:3]
    ]
    fraction = BirthDistribution(RUN | change, drawn=True).binary_fraction(
        coordinates(points)[:, 0]
    )
    volumes = abs(np.linalg.det(np.stack(slopes, axis=1)))
    np.testing.assert_allclose(prior.density(points) * volumes, fraction, rtol=1e-3)


def test_a_plain_file_and_its_single_stars_stand_for_a_galaxy_of_the_same_binaries(tmp_path):
    rows = births(5000, RUN)
    (contents,) = read_contents(path := write(tmp_path, rows, **RUN))
    rows[AT].add_suffix("_i").assign(metallicity=1.0).to_hdf(path, key="oneline", format="table")
    total = contents.mass_table.assign(simulated_mass=np.nansum(rows[AT[:2]]))
    total.to_hdf(path, key="mass_per_metallicity")
    _, galaxy = wanted_population(None, RUN)
    weights = read_contents(path)[0].per_mass_formed(galaxy)

    whole = RUN | {"primary_mass_min": 0.08, "primary_mass_max": 200.0}
    m1 = np.geomspace(0.01, 200, 200_001)
    number = BirthDistribution(ALL_STARS, drawn=False).density(m1, m1 * np.nan, m1) * m1
    mass = BirthDistribution(whole, drawn=True).mean_system_mass(m1)
    expected = number[(m1 > 7) & (m1 < 150)].sum() / (number @ mass)
    assert rows["S2_mass"].isna().mean() > 0.15
    np.testing.assert_allclose(weights, weights[0], rtol=1e-3)
    assert weights.sum() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("run", [RUN | {"orbital_period_max": 30.0}, SETTINGS])
def test_that_galaxy_has_as_many_close_binaries_however_the_run_drew_them(run):
    galaxy = BirthDistribution(all_stars(RUN), drawn=False)

    def close_binaries(run):
        prior = Prior(run)
        points = stats.qmc.Sobol(prior.n_dim, seed=1).random_base2(15)
        m1, m2, period = map(prior.transform(points).get, AT)
        ratio = galaxy.density(m1, m2, period) / prior.density(points)
        return np.mean(ratio * ((period > 2) & (period < 20)))

    assert close_binaries(run) == pytest.approx(close_binaries(RUN), rel=0.02)


def test_a_binary_fraction_for_such_a_run_is_refused():
    with pytest.raises(InputError, match="Leave out binary_fraction"):
        all_stars(RUN, 0.5)
