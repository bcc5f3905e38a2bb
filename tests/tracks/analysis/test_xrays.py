import numpy as np
import pytest

from posydon_tracks import InputError
from posydon_tracks.analysis.time_series import TimeSeries
from posydon_tracks.analysis.xrays.emission import XrayModel, xray_luminosity
from tests.tracks.histories import detached, history, overflow, until_black_hole

# By hand, for a 10 Msun black hole without spin and a donor with 70% hydrogen.
ERG_PER_S = 5.6651e46  # of 1 Msun/yr
EFFICIENCY = 0.057191
EDDINGTON = 1.4711e39
EDDINGTON_RATE = 4.5405e-7

BLACK_HOLE = {"S1_state": "BH", "S1_mass": 10.0}
NEUTRON_STAR = {"S1_state": "NS", "S1_mass": 1.4}
BE_STAR = NEUTRON_STAR | {"orbital_period": 100.0, "S2_surf_avg_omega_div_omega_crit": 0.8}
WINDY = BLACK_HOLE | {"S2_lg_wind_mdot": -6.0}


def emission(row, **options):
    return xray_luminosity(history(**row), XrayModel(**options)).iloc[0]


def fed_at(rate, accretor=BLACK_HOLE):
    return accretor | {"state": "RLO2", "lg_mtransfer_rate": np.log10(rate)}


@pytest.mark.parametrize(
    ("row", "options", "luminosity", "visibility"),
    [
        (fed_at(1e-8), {}, EFFICIENCY * ERG_PER_S * 1e-8, 1),
        (fed_at(1e-9, NEUTRON_STAR), {}, 0.16545 * ERG_PER_S * 1e-9, 1),
        (fed_at(1e-8) | {"S1_spin": 0.9}, {}, 0.15575 * ERG_PER_S * 1e-8, 1),
        (fed_at(1e-8) | {"S1_spin": 0.9}, {"use_spin": False}, EFFICIENCY * ERG_PER_S * 1e-8, 1),
        (fed_at(5 * EDDINGTON_RATE), {}, 2.6094 * EDDINGTON, 1),
        (fed_at(20 * EDDINGTON_RATE), {}, 3.9957 * EDDINGTON / 0.1825, 0.1825),
        (fed_at(1000 * EDDINGTON_RATE), {}, 7.9078 * EDDINGTON / 3.2e-3, 3.2e-3),
        (fed_at(20 * EDDINGTON_RATE), {"super_eddington": "isotropic"}, 3.9957 * EDDINGTON, 1),
        (fed_at(20 * EDDINGTON_RATE), {"super_eddington": "capped"}, EDDINGTON, 1),
        (fed_at(1e-4) | {"S2_surface_h1": 0.0}, {"super_eddington": "capped"}, 1.7 * EDDINGTON, 1),
        (fed_at(1e-9), {"discs": "transient"}, EDDINGTON, 1e-9 / EDDINGTON_RATE),
        (fed_at(1e-9), {"discs": "transient", "transient_duty_cycle": 0.01}, EDDINGTON, 0.01),
        (fed_at(1e-7), {"discs": "transient"}, EFFICIENCY * ERG_PER_S * 1e-7, 1),
    ],
)
def test_overflow_matches_hand_calculations(row, options, luminosity, visibility):
    found = emission(row, **options)
    assert found["mode"] == "RLO"
    assert found["luminosity"] == pytest.approx(0.5 * luminosity, rel=5e-4)
    assert found["visibility"] == pytest.approx(visibility, rel=5e-4)


def test_wind_capture_matches_a_hand_calculation():
    gm_sun, separation = 1.32765e26, 2.6603e12
    wind = 2.65 * np.sqrt(2 * 20 * gm_sun / 6.9598e11)
    relative = np.sqrt(wind**2 + 30 * gm_sun / separation)
    rate = 0.75 * (10 * gm_sun / separation) ** 2 / (relative**3 * wind) * 1e-6
    found = emission(WINDY, band_fraction=1)
    assert found["mode"] == "wind"
    assert found["luminosity"] == pytest.approx(EFFICIENCY * ERG_PER_S * rate, rel=1e-3)


@pytest.mark.parametrize("criterion", ["angular_momentum", "filling_factor"])
def test_only_black_holes_need_a_disc(criterion):
    assert emission(WINDY, wind_disc=criterion)["luminosity"] == 0
    assert emission(WINDY | NEUTRON_STAR, wind_disc=criterion)["luminosity"] > 0
    assert (
        emission(WINDY | {"S2_log_R": 1.2, "S2_log_L": 4.0}, wind_disc=criterion)["luminosity"] > 0
    )


def test_be_systems_follow_their_period_without_a_band_correction():
    found = emission(BE_STAR)
    assert (found["mode"], found["visibility"]) == ("Be", 0.3)
    assert found["luminosity"] == pytest.approx(3.3884e36, rel=1e-4)
    assert emission(BE_STAR | {"S2_mass": 4.0}, be_min_mass=3)["mode"] == "Be"


@pytest.mark.parametrize(
    "change",
    [
        {"S2_mass": 4.0},
        {"orbital_period": 9.0},
        {"orbital_period": 301.0},
        {"S2_surf_avg_omega_div_omega_crit": 0.6},
        {"S2_state": "H-rich_Shell_H_burning"},
        {"S2_log_R": 0.1},
    ],
)
def test_what_is_no_be_system(change):
    assert emission(BE_STAR | change)["mode"] == "wind"


@pytest.mark.parametrize(
    "change", [{"state": "disrupted"}, {"state": "merged"}, {"S1_state": "WD"}, {"S2_state": "NS"}]
)
def test_what_is_no_xray_binary_is_dark(change):
    assert emission(fed_at(1e-8) | change)["luminosity"] == 0


def test_either_star_can_be_the_accretor():
    frame = history(**WINDY)
    other = {"S1": "S2", "S2": "S1"}
    swapped = frame.rename(columns=lambda name: other.get(name[:2], name[:2]) + name[2:])
    assert xray_luminosity(swapped).equals(xray_luminosity(frame))


def test_wind_luminosity_of_an_eccentric_orbit_depends_on_no_random_phase_or_row_spacing():
    found = []
    for seed, rows in ((1, 10), (2, 37)):
        # What POSYDON stores as the accretion rate is drawn at a random orbital phase.
        stored = np.random.default_rng(seed).uniform(-13, -9, rows)
        wind = detached(np.linspace(1e6, 5e6, rows + 1)[1:], S1_lg_mdot=stored)
        frame = history(*until_black_hole(), *wind, eccentricity=0.6, S2_lg_wind_mdot=-6.0)
        found += xray_luminosity(frame)["luminosity"].tolist()[3:]
    assert found == pytest.approx([found[0]] * len(found), rel=1e-12)
    assert found[0] > emission(WINDY)["luminosity"]


def test_a_function_of_ones_own_replaces_the_luminosity():
    found = emission(fed_at(1e-8), function=lambda rows: 1e45 * rows["supplied_rate"])
    assert (found["luminosity"], found["visibility"]) == pytest.approx((1e37, 1))
    found = emission(fed_at(1e-8), function=lambda rows: (rows["luminosity"], 0.25))
    assert found["visibility"] == 0.25
    with pytest.raises(InputError, match="finite"):
        emission(fed_at(1e-8), function=lambda rows: np.nan)


def test_time_above_a_luminosity():
    series = TimeSeries(history(*until_black_hole(), *overflow([1e6, 3e6], [-10, -8])))
    level = 0.5 * EFFICIENCY * ERG_PER_S * 1e-9
    spent = series.time_spent(lambda rows: XrayModel().luminosity(rows) > level)
    assert spent["duration"][0] == pytest.approx(1e6, rel=1e-3)


def test_an_unknown_donor_gives_no_luminosity():
    now = TimeSeries(history(*until_black_hole(), *detached([3e6]))).at_age(2e6)
    assert xray_luminosity(now)["luminosity"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"super_eddington": "beam"}, "Did you mean 'beamed'"),
        ({"be_duty_cycle": 30}, "at most 1"),
        ({"band_fraction": np.nan}, "band_fraction"),
        ({"transient_duty_cycle": 0.1}, "discs='transient'"),
        ({"function": "mine"}, "callable"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        XrayModel(**options)


def test_a_missing_column_names_the_ini_line():
    with pytest.raises(InputError, match=r"'lg_wind_mdot' to only_select_columns in \[SingleStar"):
        xray_luminosity(history(**WINDY).drop(columns="S2_lg_wind_mdot"))


@pytest.mark.parametrize("lg_rate", [np.nan, -99.0, -40.0])
def test_the_row_that_ends_a_detached_phase_in_overflow_is_fed_by_the_wind(lg_rate):
    found = emission(WINDY | {"state": "RLO2", "lg_mtransfer_rate": lg_rate})
    assert (found["luminosity"], found["mode"]) == (emission(WINDY)["luminosity"], "wind")


@pytest.mark.parametrize("duty_cycle", [None, 0.01])
@pytest.mark.parametrize("lg_rate", [-60.0, -20.0, -13.0])
def test_the_trickle_of_a_detached_binary_makes_no_outbursts(lg_rate, duty_cycle):
    options = {"discs": "transient", "transient_duty_cycle": duty_cycle}
    trickle = {"lg_mtransfer_rate": lg_rate}
    assert emission(BLACK_HOLE | trickle, **options)["luminosity"] == 0
    assert emission(fed_at(10**lg_rate), **options)["luminosity"] < 2e32
    assert emission(BE_STAR | trickle, **options)["mode"] == "Be"


def test_outbursts_of_a_detached_binary_radiate_no_more_than_is_supplied():
    row = BLACK_HOLE | {"lg_mtransfer_rate": -11.0}
    found = emission(row, discs="transient", transient_duty_cycle=0.01)
    assert found["luminosity"] * found["visibility"] == pytest.approx(emission(row)["luminosity"])


@pytest.mark.parametrize("column", ["orbital_period", "eccentricity", "S2_log_R", "S2_log_L"])
def test_a_luminosity_that_depends_on_an_unknown_value_is_unknown(column):
    assert np.isnan(emission(WINDY | {column: np.nan})["luminosity"])
    known = emission(fed_at(1e-8))["luminosity"]
    assert emission(fed_at(1e-8) | WINDY | {column: np.nan})["luminosity"] == known


def test_outbursts_in_an_unknown_orbit_are_unknown():
    assert np.isnan(
        emission(fed_at(1e-9) | {"orbital_period": np.nan}, discs="transient").luminosity
    )


def test_time_within_a_narrow_band_of_luminosity():
    series = TimeSeries(history(*until_black_hole(), *overflow([1e6, 3e6], [-10, -8])))
    spent = series.time_spent(lambda rows: abs(XrayModel().luminosity(rows) / 1e36 - 1) < 0.01)
    assert spent["duration"][0] == pytest.approx(1e6 * np.log10(1.01 / 0.99), rel=1e-4)
