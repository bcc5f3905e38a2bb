"""Targets and time series share one language, one table of columns and one rule between rows."""

import re

import numpy as np
import pandas as pd
import pytest

from posydon_sampling import Target, Targets
from posydon_tracks import InputError, TimeSeries, xray_luminosity
from posydon_tracks.analysis import columns
from posydon_tracks.analysis.columns import ALL_COLUMNS, SIMULATED_COLUMNS, TEXT_COLUMNS
from posydon_tracks.analysis.conditions import parse
from posydon_tracks.analysis.rows import Rows
from posydon_tracks.common.physics.accretion import roche_lobe_fraction
from posydon_tracks.common.physics.constants import log_temperature, separation_from_period
from posydon_tracks.plots import plot_time_series
from tests.environment import ROOT
from tests.tracks.histories import END, MAIN_SEQUENCE, detached, history, overflow, until_black_hole

AN_XRB = "accretor_state == 'BH'"
BIRTH_TIME = 5e5
NOT_IN_OVERFLOW = ("event", "inspiral_time", "chi_eff", "chi_p")


def whole_life():
    """A black hole of 10 Msun for 1 Myr with a star of 20, then for 4 Myr with a neutron star."""
    collapse = {"step_names": "step_SN", "state": "detached", "S2_state": "NS", "S2_mass": 2.0}
    inspiral = [row | {"step_names": "step_dco"} for row in detached([4e6, 6e6])]
    rows = [*until_black_hole(), *overflow([1e6, 2e6], [-8, -8]), collapse, *inspiral, END]
    frame = history(*rows, time=BIRTH_TIME)
    numbers = {name: 1 + k / 64 for k, name in enumerate(SIMULATED_COLUMNS) if name not in frame}
    numbers |= {"mass_transfer_case": "A", "S2_log_L": 4.5, "S2_spin": 0.5}
    numbers |= {"S1_SN_type": "CCSN", "S2_SN_type": "ECSN"}
    numbers |= dict.fromkeys(columns.BINARY_SCALARS, "stable_MT")
    return pd.DataFrame(dict(frame) | numbers)


LIFE = whole_life()


def value_in_overflow(name):
    """What a word has to mean halfway through the overflow, worked out without the table."""
    row = LIFE[LIFE["state"] == "RLO2"].iloc[0]
    stars = {"CO": "S1", "accretor": "S1", "lighter": "S1", "donor": "S2", "heavier": "S2"}
    stars["CO_companion"] = "S2"
    role, quantity = columns.split_prefix(name)
    star = stars.get(role, role)
    if quantity == "log_Teff":
        return float(log_temperature(row[f"{star}_log_L"], row[f"{star}_log_R"]))
    of_stars = {
        "mass_function": (20**3 / 30**2, 10**3 / 30**2),
        "roche_filling": 10
        / roche_lobe_fraction([10, 20], [20, 10])
        / separation_from_period(30, 5),
        "spin_orbit_tilt": [row[f"S{k}_spin_orbit_tilt_first_SN"] for k in "12"],
        "mass_i": (20, 20),
    }
    if quantity in of_stars:
        return of_stars[quantity][int(star[1]) - 1]
    if name in columns.XRAY_COLUMNS:
        return xray_luminosity(LIFE[LIFE["state"] == "RLO2"])[name].iloc[0]
    derived = {
        "time": 1.5e6,
        "age": 1.5e6 - BIRTH_TIME,
        "delay_time": 1.5e6 - BIRTH_TIME,
        "total_mass": 30,
        "chirp_mass": 200**0.6 / 30**0.2,
        "mass_ratio": 0.5,
        "gw_frequency": 2 / (5 * 86400),
        "orbital_period_i": 5,
        "eccentricity_i": 0,
        "channel": "ZAMS_oRLO1_CC1_END",
        "V_sys": np.sqrt(sum(row[f"V_sys_{axis}"] ** 2 for axis in "xyz")),
    }
    return (
        derived[name] if name in derived else row[f"{star}_{quantity}" if role in stars else name]
    )


def slack(value):
    return 1e-5 * abs(value) or 1e-9


def test_every_word_means_the_same_in_snapshots_durations_limits_and_observed_values():
    words = [name for name in ALL_COLUMNS if name not in NOT_IN_OVERFLOW]
    expected = {name: value_in_overflow(name) for name in words}
    found = TimeSeries(LIFE).at_time(1.5e6, words).iloc[0]
    assert dict(found[words]) == pytest.approx(expected)

    numbers = {name: float(value) for name, value in expected.items() if name not in TEXT_COLUMNS}
    clocks = ("time", "age", "delay_time")
    limits = [f"{name} == {expected[name]!r}" for name in words if name in TEXT_COLUMNS]
    limits += [
        f"{value - slack(value)} < {name} < {value + slack(value)}"
        for name, value in numbers.items()
        if name not in clocks
    ]
    since = [f"{name} > {numbers[name]}" for name in clocks]
    assert TimeSeries(LIFE).time_spent(*limits, *since)["duration"].item() == pytest.approx(5e5)
    assert Target(limits=[*limits, *since])(LIFE)
    assert Target("XRB", observed={name: (x, slack(x)) for name, x in numbers.items()})(LIFE)


def test_the_inspiral_time_starts_with_the_second_compact_object():
    assert TimeSeries(LIFE).time_spent("inspiral_time < 5e5")["duration"].item() == pytest.approx(
        5e5
    )
    assert TimeSeries(LIFE).at_time(1.5e6, "inspiral_time")["inspiral_time"].isna().all()
    assert Target(limits="inspiral_time == 4e6", when="end")(LIFE)


def test_the_manual_names_every_added_word_and_no_other():
    page = (ROOT / "docs" / "reference" / "columns.md").read_text().split("## Words that")[0]
    cells = "".join(line.split("|")[1] for line in page.splitlines() if line.startswith("| `"))
    added = {*columns.CLOCKS, *columns.DERIVED, *columns.XRAY_COLUMNS, *columns.PER_BINARY}
    listed = {re.sub(r"(?<=interp_class_).*|(?<=mt_history_).*|^S[12]_", "", x) for x in added}
    listed |= {f"{role}_" for role in columns.ROLES + columns.IN_TURN}
    assert {word.strip("*") for word in re.findall(r"`(.+?)`", cells)} == listed


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("donor_mas < 3", "Did you mean 'donor_mass'"),
        ("state == 'BH'", "Unknown value of state"),
        ("state == 'ERR'", "row of a failure"),
        ("donor_state == 'NS'", "donor_state is never"),
        ("donor_state == 'WD'", "white_dwarf_donors"),
        (f"CO_state == '{MAIN_SEQUENCE}'", "CO_state is never"),
        ("state == 'disrupted' and donor_mass > 8", "no accretor or donor"),
        ("S1_mass.diff() > 0", "not part of the language"),
        ("S1_state == 3", "numbers with numbers"),
        ("S1_mass is None", "numbers with numbers"),
        ("'BH' in S1_state", "Cannot evaluate"),
    ],
)
def test_a_word_that_cannot_apply_is_the_same_error_everywhere(condition, message):
    with pytest.raises(InputError, match=message):
        Target(limits=[AN_XRB, condition])
    with pytest.raises(InputError, match=message):
        TimeSeries(LIFE).time_spent(AN_XRB, condition)


def test_a_word_that_only_one_reader_has_is_an_error_in_the_other():
    with pytest.raises(InputError, match="cannot read step_names"):
        Target(limits="step_names == 'step_dco'")
    with pytest.raises(InputError, match="takes no time"):
        TimeSeries(LIFE).time_spent("event == 'CC1'")
    with pytest.raises(InputError, match="in oneline"):
        TimeSeries(history(*until_black_hole())).time_spent("CO_m_disk_radiated > 0")


@pytest.mark.parametrize("text_type", ["category", object])
@pytest.mark.parametrize(
    "query",
    [
        "x > 1 & y < 3 | x < -1",
        "~(x > 1) and not y == 2",
        "-1 <= x < y <= 3",
        "2 > x",
        "x != 2",
        "x ** -2 + y // 2 - y % 2 > +x / 3 * -y",
        "abs(sin(x)) > log10(y) or arctan2(x, y) < 0",
        "x.between(0, 2) and y.abs() > 1",
        "x in [0, 2] or y not in (1, 4) and x.isin([-2])",
        "x.isna() or y.notna() and x > 1",
        "S1_state == ['NS', 'BH'] and 'NS' != S1_state",
        "S1_state == S2_state",
        "S1_state.str.contains('ns|He', case=False) & ~S2_state.str.startswith('B')",
    ],
)
def test_a_condition_means_what_pandas_makes_of_it(query, text_type):
    states = ["NS", "BH", "WD", "stripped_He_non_burning", "BH"]
    frame = pd.DataFrame({"x": [-2, 0, 2, 3, np.nan], "y": [1.0, 2, 3, 4, 5]})
    frame = frame.assign(S1_state=states, S2_state=states[::-1])
    typed = frame.astype(dict.fromkeys(["S1_state", "S2_state"], text_type))
    rows = Rows(lambda name: typed[name].values, typed.columns)
    assert parse([query]).holds(rows).tolist() == frame.eval(query, engine="python").tolist()


@pytest.mark.parametrize(
    ("rates", "states"),
    [([-9, -5], ["RLO2"] * 2), ([-99, -7], ["RLO2"] * 2), ([-99, -7], ["detached", "RLO2"])],
)
def test_a_target_and_a_time_series_draw_the_same_line(rates, states):
    rows = overflow([1e6, 5e6], rates, state=states, S2_mass=[20.0, 12.0])
    frame = history(*until_black_hole(), *rows)
    spent = TimeSeries(frame).time_spent(AN_XRB, "-8 < lg_mtransfer_rate < -6", "donor_mass > 16")
    flat = {"observed": {"lg_mtransfer_rate": (-7, 1e4)}, "n_sigma": 1e-4}
    target = Targets({"kind": "XRB", "limits": "donor_mass > 16", **flat})
    assert target.judge(frame).likelihood.item() == pytest.approx(spent["duration"].item())


def test_masses_of_compact_objects_are_known_in_a_phase_without_rows():
    collapse = {"step_names": "step_SN", "S2_state": "NS", "S2_mass": 2.0}
    frame = history(*until_black_hole(), collapse, {"step_names": "step_dco", "time": 4e6})
    frame["orbital_period"] = 0.1  # too short to stay the same, so no inspiral of Peters'
    series = TimeSeries(frame)
    for condition in ("chirp_mass < 5", "lighter_mass < 3", "inspiral_time > 0"):
        assert series.time_spent(condition)["duration"].item() == pytest.approx(3e6)
    with pytest.raises(InputError, match="n_o_steps_history"):
        series.time_spent("separation < 3")


@pytest.mark.parametrize("word", ["donor_mass", "chirp_mass", "delay_time"])
def test_a_picture_of_a_life_takes_the_added_words(word):
    drawn = plot_time_series(LIFE, word).lines[0].get_ydata()
    assert np.isclose(drawn, value_in_overflow(word) + 5e5 * (word == "delay_time")).any()
