import numpy as np
import pytest
from scipy import stats

from posydon_sampling.priors.prior import DEFAULT_INI_OPTIONS, FALLBACK_OPTIONS, Prior
from posydon_tracks.common.errors import InputError
from tests.environment import default_ini, needs_posydon

SEPARATION = {"orbital_scheme": "separation"}
LOG_NORMAL = SEPARATION | {
    "orbital_separation_scheme": "log_normal",
    "log_orbital_separation_mean": 1.5,
    "log_orbital_separation_sigma": 0.8,
}
MOE = {"eccentricity_scheme": "Moe+17-PsandQs"}
SCHEMES = {
    "default": {},
    "salpeter": {"primary_mass_scheme": "Salpeter", "eccentricity_scheme": "thermal"},
    "kroupa1993": {"primary_mass_scheme": "Kroupa1993", "eccentricity_scheme": "uniform"},
    "low_masses": {
        "primary_mass_min": 0.01,
        "primary_mass_max": 200,
        "secondary_mass_min": 0.005,
        "binary_fraction_scheme": "Moe+17-massdependent",
    },
    "light_secondaries": {
        "primary_mass_min": 40,
        "secondary_mass_min": 0.8,
        "secondary_mass_max": 1.6,
    },
    "capped_secondaries": {"secondary_mass_max": 12, "binary_fraction_const": 0.7},
    "twins": {"secondary_mass_scheme": "q=1"},
    "periods_above_the_knee": {"orbital_period_min": 5.0, "primary_mass_min": 14},
    "periods_below_the_knee": {"orbital_period_min": 0.35, "orbital_period_max": 1.3},
    "log_uniform": SEPARATION | {"binary_fraction_scheme": "Moe+17-massdependent"},
    "log_normal": LOG_NORMAL,
    "constant_births": {"star_formation": "constant", "max_simulation_time": 1e8, "min_time": 2e7},
    "late_burst": {"burst_time": 1e9},
}
MOE_SCHEMES = {
    "moe": MOE,
    "moe_circular": {"orbital_period_scheme": "Moe+17-PsandQs", "orbital_period_max": 1e8},
    "moe_light": MOE | {"primary_mass_min": 0.3, "primary_mass_max": 3.0},
}
ALL_SCHEMES = SCHEMES | MOE_SCHEMES
AGES = {
    "custom_linear": "3e9 0\n1e9 2\n0 0\n4e9 1\n",
    "custom_log10": "# age density\n7 1\n8 3\n10 0.5\n",
    "custom_linear_histogram": "0, 1e9, 2e9, 8e9\n\n3, 0, 1\n",
    "custom_log10_histogram": "# edges, counts\n6, 7, 10\n1, 2\n",
}


def draw(prior, n=20_000, seed=0):
    return prior.transform(np.random.default_rng(seed).random((n, prior.n_dim)))


@needs_posydon
@pytest.mark.parametrize("name", SCHEMES)
def test_draws_match_posydons_own(name):
    from posydon.popsyn.binarypopulation import BinaryGenerator

    options = {**DEFAULT_INI_OPTIONS, **SCHEMES[name]}
    generator = BinaryGenerator(RNG=np.random.default_rng(1))
    theirs = generator.draw_initial_samples(number_of_binaries=10_000, **options)
    ours = draw(Prior(options))
    for values in (ours, theirs):
        heavy = values["S1_mass"] > 15
        values["q"] = values["S2_mass"] / values["S1_mass"]
        values["heavy_period"] = np.where(heavy, values["orbital_period"], -1)
        values["heavy_single"] = heavy + 2 * np.isnan(values["S2_mass"])
    for column in ours:
        samples = (np.nan_to_num(values[column], nan=-2) for values in (ours, theirs))
        assert stats.ks_2samp(*samples, method="asymp").pvalue > 1e-3, column


@needs_posydon
@pytest.mark.parametrize("scheme", AGES)
def test_custom_birth_times_match_posydons_own(scheme, tmp_path):
    from posydon.popsyn.star_formation_history import get_formation_times

    (tmp_path / "ages.txt").write_text(AGES[scheme])
    options = {"star_formation": scheme, "custom_ages_file": str(tmp_path / "ages.txt")}
    rng = np.random.default_rng(1)
    theirs = np.hstack([get_formation_times(1, RNG=rng, **options) for _ in range(1000)])
    assert stats.ks_2samp(draw(Prior(options))["time"], theirs).pvalue > 1e-3


@needs_posydon
def test_defaults_and_keplers_law_are_posydons():
    from posydon.popsyn.defaults import default_kwargs
    from posydon.popsyn.io import binarypop_kwargs_from_ini
    from posydon.utils import common_functions as posydon

    assert FALLBACK_OPTIONS.items() <= default_kwargs.items()
    ini = default_kwargs | binarypop_kwargs_from_ini(str(default_ini()))
    assert DEFAULT_INI_OPTIONS.items() <= ini.items()
    for options, derived, given, law in [
        ({}, "separation", "orbital_period", posydon.orbital_separation_from_period),
        (SEPARATION, "orbital_period", "separation", posydon.orbital_period_from_separation),
    ]:
        ours = draw(Prior(options), 10)
        expected = law(ours[given], ours["S1_mass"], ours["S2_mass"])
        np.testing.assert_allclose(ours[derived], expected, rtol=1e-12)


@pytest.mark.parametrize("name", ALL_SCHEMES)
def test_locate_undoes_transform_and_keeps_the_points_uniform(name):
    prior, rng = Prior(DEFAULT_INI_OPTIONS | ALL_SCHEMES[name]), np.random.default_rng(0)
    points, spare = rng.random((2, 3000, prior.n_dim))
    initial = prior.transform(points)
    located = prior.locate(initial, spare)
    for column, values in prior.transform(located).items():
        np.testing.assert_allclose(values, initial[column], rtol=1e-8, err_msg=column)
    assert stats.kstest(located, "uniform").pvalue.min() > 1e-3


@pytest.mark.parametrize("scheme", AGES)
def test_locate_undoes_custom_birth_times(scheme, tmp_path):
    (tmp_path / "ages.txt").write_text(AGES[scheme])
    prior = Prior({"star_formation": scheme, "custom_ages_file": str(tmp_path / "ages.txt")})
    points = np.random.default_rng(0).random((500, prior.n_dim))
    np.testing.assert_allclose(prior.locate(prior.transform(points), 0 * points), points, atol=1e-6)


@pytest.mark.parametrize("name", ALL_SCHEMES)
def test_mean_mass_is_that_of_the_draws(name):
    prior = Prior({**DEFAULT_INI_OPTIONS, **ALL_SCHEMES[name]})
    values = prior.transform(stats.qmc.Sobol(prior.n_dim, seed=1).random_base2(17))
    drawn = np.nansum([values["S1_mass"], values["S2_mass"]], axis=0).mean()
    assert prior.mean_mass == pytest.approx(drawn, rel=3e-3 if name == "low_masses" else 3e-4)


@pytest.mark.parametrize(
    "changes", [{}, {"primary_mass_scheme": "Salpeter"}, SEPARATION, LOG_NORMAL]
)
def test_density_is_the_inverse_jacobian(changes):
    prior, step = Prior({**DEFAULT_INI_OPTIONS, **changes}), 1e-7
    points = np.random.default_rng(0).uniform(0.01, 0.99, (200, 3))

    def coordinates(points):
        values = prior.transform(points)
        q = values["S2_mass"] / values["S1_mass"]
        return np.column_stack([values["S1_mass"], q, np.log10(values["orbital_period"])])

    slopes = [
        (coordinates(points + step * axis) - coordinates(points)) / step for axis in np.eye(3)
    ]
    volumes = np.linalg.det(np.stack(slopes, axis=1))
    np.testing.assert_allclose(prior.density(points) * volumes, 1, rtol=1e-3)


def test_secondaries_respect_their_range_without_a_hidden_mass_ratio_floor():
    values = draw(Prior({**DEFAULT_INI_OPTIONS, **SCHEMES["light_secondaries"]}))
    assert stats.kstest(values["S2_mass"], stats.uniform(0.8, 0.8).cdf).pvalue > 1e-3
    assert 0.8 <= values["S2_mass"].min() < values["S2_mass"].max() <= 1.6


@pytest.mark.parametrize("name", SCHEMES)
def test_faces_of_the_cube_give_finite_binaries(name):
    prior = Prior({**DEFAULT_INI_OPTIONS, **SCHEMES[name]}, kicks=True)
    faces = np.array([1e-15, 1 - 1e-15])[:, None].repeat(prior.n_dim, axis=1)
    assert np.isfinite(prior.transform(faces)["S1_mass"]).all()
    assert np.isfinite(prior.transform(faces)["orbital_period"][0])
    assert (prior.density(faces) > 0).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (SEPARATION | MOE, "needs orbital_scheme = 'period'"),
        ({"read_samples_from_file": "mine.csv"}, "read_samples_from_file"),
        ({"primary_mass_scheme": "kroupa2001"}, "Did you mean 'Kroupa2001'"),
        ({"primary_mass_max": 5}, "primary_mass_max must be above 7, not 5"),
        ({"secondary_mass_min": 8}, "secondary_mass_min .* at most 7, not 8"),
        ({"binary_fraction_const": 70}, "binary_fraction_const .* at most 1, not 70"),
        ({"orbital_period_min": "1"}, "orbital_period_min must be a finite number"),
        (LOG_NORMAL | {"log_orbital_separation_mean": None}, "log_orbital_separation_mean"),
        ({"star_formation": "custom_linear"}, "custom_ages_file"),
        ({"burst_time": 2e10}, "burst_time"),
    ],
)
def test_what_cannot_be_weighted_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        Prior({**DEFAULT_INI_OPTIONS, **changes})


@pytest.mark.parametrize("text", ["", "1,2\n3,4\n", "1 -1\n2 1\n", "1 0\n2 0\n", "1 2 3\n4 5 6\n"])
@pytest.mark.parametrize("scheme", ["custom_linear", "custom_log10_histogram"])
@pytest.mark.filterwarnings("ignore:loadtxt")
def test_bad_table_of_ages_is_refused(scheme, text, tmp_path):
    (tmp_path / "ages.txt").write_text(text)
    with pytest.raises(InputError, match=r"ages\.txt must hold"):
        Prior({"star_formation": scheme, "custom_ages_file": str(tmp_path / "ages.txt")})
