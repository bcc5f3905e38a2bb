"""The one weighting to the mass formed, and the one integral of the mean mass."""

import numpy as np
import pytest

from benchmarks.population_file import SETTINGS
from posydon_sampling import Prior
from posydon_tracks import InputError
from posydon_tracks.common.physics.birth import ALL_STARS, BirthDistribution
from posydon_tracks.common.populations.contents import read_contents
from tests.environment import needs_posydon
from tests.tracks.common.test_plain_files import BY_SEPARATION, births, write

GALAXY = BirthDistribution(ALL_STARS, drawn=False)
WANTED = [
    {},
    {"primary_mass_scheme": "Salpeter", "primary_mass_min": 2.0},
    {"primary_mass_scheme": "Kroupa1993", "Kroupa1993": {"alpha": 2.0}},
    {"Kroupa2001": {"alpha1": 0.1, "alpha3": 2.7, "m2break": 1.0}},
    {"primary_mass_scheme": "Chabrier2003", "Chabrier2003": {"m_c": 0.1}},
    {"primary_mass_min": 7.0, "secondary_mass_min": 5.0, "secondary_mass_max": 40.0},
    {"q_min": 0.2, "q_max": 0.9},
    {"secondary_mass_scheme": "power_law_mass_ratio", "mass_ratio_slope": -1.0},
    {"orbital_period_min": 3.0, "orbital_period_max": 300.0},
    {"orbital_period_scheme": "power_law", "power_law_slope": -0.55},
    {"orbital_period_scheme": "power_law", "power_law_slope": 0.0},
    BY_SEPARATION | {"orbital_separation_max": 500.0},
]


@needs_posydon
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("change", WANTED)
def test_density_and_mean_mass_are_those_of_posydons_laws(change):
    from posydon.popsyn import norm_pop
    from posydon.utils.common_functions import orbital_separation_from_period

    parameters = ALL_STARS | change
    ours = BirthDistribution(parameters, drawn=False)
    draws = births(300, SETTINGS | {"primary_mass_min": 1.0, "binary_fraction_const": 0.8})
    m1, m2, period = draws[["S1_mass", "S2_mass", "orbital_period"]].to_numpy().T
    expected = norm_pop.get_pdf(parameters)(m1, m2 / m1, np.nan_to_num(period, nan=1), m2 > 0)
    if not ours.by_period:  # POSYDON's density lacks this factor of being one per log10 P.
        expected *= np.where(m2 > 0, orbital_separation_from_period(period, m1, m2), 1)
    assert expected.any()
    np.testing.assert_allclose(ours.density(m1, m2, period), expected, rtol=1e-5)

    edges = np.geomspace(*ours.mass_range, 401)
    mass, q = (edges[1:] + edges[:-1]) / 2, (np.arange(1000)[:, None] + 0.5) / 1000
    mean_q = np.mean(q * norm_pop.get_mass_ratio_pdf(parameters)(q, mass), axis=0)
    number = norm_pop.get_IMF_pdf(parameters)(mass) * np.diff(edges)
    assert ours.mean_mass == pytest.approx(number @ (mass * (1 + 0.7 * mean_q)), rel=5e-4)


@needs_posydon
@pytest.mark.filterwarnings("ignore")
def test_the_mean_mass_is_posydons_where_that_cuts_off_no_mass_ratio():
    from posydon.popsyn.norm_pop import get_mean_mass

    parameters = ALL_STARS | {"primary_mass_min": 7.0, "q_min": 0.1, "q_max": 1.0}
    ours = BirthDistribution(parameters, drawn=False).mean_mass
    assert ours == pytest.approx(get_mean_mass(parameters), rel=1e-7)


@needs_posydon
@pytest.mark.filterwarnings("ignore")
def test_primaries_are_weighted_as_posydon_draws_them_and_not_as_its_law_says():
    from posydon.popsyn.IMFs import Kroupa2001

    run = SETTINGS | {"primary_mass_min": 0.1, "secondary_mass_min": 0.05}
    m1 = Kroupa2001(m_min=0.1, m_max=150.0).rvs(size=2_000_000, rng=np.random.default_rng(0))
    drawn, law = (BirthDistribution(run, drawn=flag) for flag in (True, False))
    sampled = drawn.mean_system_mass(m1).mean()
    assert drawn.mean_mass == pytest.approx(sampled, rel=0.006)
    assert law.mean_mass != pytest.approx(sampled, rel=0.012)


def weights(path, run, n):
    draws = births(n, run)
    (contents,) = read_contents(write(path, draws, **run))
    return draws, contents.per_mass_formed(GALAXY)


@pytest.mark.parametrize("change", [{}, BY_SEPARATION, {"binary_fraction_const": 0.5}])
def test_a_plain_file_is_weighted_by_the_density_and_mean_mass_of_its_prior(tmp_path, change):
    draws, found = weights(tmp_path, run := SETTINGS | change, 200)
    prior = Prior(run)
    drawn = prior.density(np.random.default_rng(0).random((200, prior.n_dim)))
    wanted = GALAXY.density(*draws[["S1_mass", "S2_mass", "orbital_period"]].to_numpy().T)
    factors = (found * drawn / wanted)[wanted > 0] * GALAXY.mean_mass / prior.mean_mass
    np.testing.assert_allclose(factors, 1 / (draws["S1_mass"] + draws["S2_mass"]).sum())


@pytest.mark.parametrize(
    "orbits",
    [{"orbital_period_max": 30.0}, BY_SEPARATION, BY_SEPARATION | {"orbital_separation_max": 300}],
)
def test_the_galaxy_has_as_many_close_binaries_however_the_run_drew_its_orbits(orbits):
    def close_binaries_per_solar_mass(run):
        draws = births(100_000, run)
        at = draws[["S1_mass", "S2_mass", "orbital_period"]].to_numpy().T
        ratio = GALAXY.density(*at) / BirthDistribution(run, drawn=True).density(*at)
        return np.mean(ratio * draws["orbital_period"].between(2, 20))

    expected = close_binaries_per_solar_mass(SETTINGS)
    assert close_binaries_per_solar_mass(SETTINGS | orbits) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    "change",
    [
        {"orbital_period_scheme": "Moe+17-PsandQs"},  # from a POSYDON that names no version
        BY_SEPARATION | {"eccentricity_scheme": "Moe+17-PsandQs", "posydon_version": "2.3.1"},
        BY_SEPARATION | {"orbital_separation_scheme": "log_normal"},
    ],
)
def test_orbits_of_unknown_density_are_not_weighted_per_mass_formed(tmp_path, change):
    (contents,) = read_contents(write(tmp_path, births(100), **change))
    with pytest.raises(InputError, match="per='simulated'"):
        contents.per_mass_formed(GALAXY)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Kroupa2001": {"alpha": 2}}, "keywords of Kroupa2001"),
        ({"q_min": 0.1}, "q_max must be"),
        ({"secondary_mass_scheme": "q=1"}, "Unknown secondary_mass_scheme"),
        ({"orbital_period_scheme": "power_law"}, "power_law_slope must be"),
    ],
)
def test_a_wanted_population_that_posydon_would_not_know_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        BirthDistribution(ALL_STARS | change, drawn=False)
