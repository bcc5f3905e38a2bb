"""Counts of systems and stars, against answers that are known exactly."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from benchmarks.population_file import sampling_columns, write_population
from posydon_tracks import InputError, TimeSeries, census
from posydon_tracks.analysis import chunks
from posydon_tracks.common.physics.constants import LOG_TEFF_SUN
from posydon_tracks.common.physics.inspiral import merger_time
from tests.tracks.histories import END, detached, history, overflow, until_black_hole

GIANT = "H-rich_Shell_H_burning"


def brightening(index=0, life=1e7, birth=0.0):
    """Star 1 goes from log L = 4 to 6 and log R = 1 to 2, and is a giant for its last fifth."""
    rows = [
        {"step_names": "step_HMS_HMS", "time": birth + life * share, "lg_mtransfer_rate": -99.0}
        | {"S1_log_L": 4 + 2 * share, "S1_log_R": 1 + share, "S1_mass": 20 - 10 * share}
        | ({"S1_state": GIANT} if share >= 0.8 else {})
        for share in (0, 0.3, 0.8, 1)
    ]
    return history(*rows, END, index=index, time=birth, S1_log_L=4.0, S2_log_L=3.0)


def count(frame, *conditions, **options):
    weights = options.pop("weights", pd.Series(1.0, frame.index.unique()))
    return census(frame, *conditions, weights=weights, **options)


def numbers(*arguments, **options):
    return count(*arguments, **options)["number"].to_numpy()


def test_ages_ranges_and_constant_rates():
    life, bright = brightening(), "S1_log_L > 5"
    assert numbers(life, bright, age=[9e6, 4e6, 1e7, 2e7]).tolist() == [1, 0, 1, 0]
    ranges = [(4e6, 8e6), (0, 2e7), (6e6, 7e6)]
    assert numbers(life, bright, age=ranges) == pytest.approx([0.75, 0.25, 1])
    assert numbers(life, bright) == pytest.approx(5e6)
    assert numbers(life, bright, star_formation=3, duration=6e6) == pytest.approx(3e6)
    assert numbers(life, age=0) == 1


def test_each_star_counts_in_turn_and_both_are_one_draw():
    table = count(brightening(), "star_log_L > 2", of="stars", age=5e6)
    assert table[["number", "effective_binaries", "binaries"]].to_numpy().tolist() == [[2, 1, 1]]
    table = count(brightening(), "companion_log_L > 5", of="stars", by="star_state")
    assert dict(table[["star_state", "number"]].to_numpy()) == {
        "H-rich_Core_H_burning": pytest.approx(5e6)
    }


def test_an_hr_diagram_is_the_time_in_each_cell():
    edges = {"star_log_Teff": LOG_TEFF_SUN + np.array([0.4, 0.6]), "star_log_L": [2, 3.5, 4.5, 7]}
    assert numbers(brightening(), of="stars", bins=edges) == pytest.approx([0, 2.5e6, 7.5e6])
    edges = {"S1_log_R": [1, 1.5, 1.9], "S1_mass": [10, 13, 19]}
    assert numbers(brightening(), bins=edges) == pytest.approx([0, 4e6, 2e6, 2e6])


def test_curved_columns_weights_and_cumulative_counts():
    edges = np.geomspace(1e4, 1e6, 21)
    own = {"L": lambda rows: 10 ** rows["S1_log_L"]}
    assert numbers(brightening(), bins={"L": edges}, columns=own) == pytest.approx(5e5, rel=1e-4)
    above = numbers(brightening(), bins={"L": edges}, columns=own, cumulative="L")
    assert above == pytest.approx(5e5 * np.arange(20, 0, -1), rel=1e-4)
    light = numbers(brightening(), bins={"L": edges}, columns=own, weight_by="L")
    assert light == pytest.approx(1e7 * np.diff(edges) / np.log(100), rel=1e-4)


def test_a_curve_whose_middle_lies_on_the_line_is_not_taken_for_one():
    corners = [1, 1.05, 1.15, 1.3], [0, 0.05, 0.5 + 1e-4, 1]
    own = {"bent": lambda rows: np.interp(rows["S1_log_R"], *corners)}
    assert numbers(brightening(), bins={"bent": [-1, 0.05]}, columns=own) == pytest.approx(
        5e5, rel=1e-3
    )


def test_a_label_that_changes_between_rows_is_split_where_it_does():
    rows = overflow([1e6, 2e6], [-13, -9], state=["detached", "RLO2"])
    table = count(history(*until_black_hole(), *rows), "CO_state == 'BH'", by="state")
    assert table["state"].tolist() == ["RLO2", "detached"]
    assert table["number"].tolist() == pytest.approx([2.5e5, 7.5e5], rel=1e-4)


def test_periods_in_the_lisa_band_follow_peters_to_the_last_years():
    pair = {"step_names": "step_SN", "S2_state": "BH", "S2_mass": 10.0, "orbital_period": 0.5}
    end = 1e6 + merger_time(10.0, 10.0, 0.5, 0.0)
    merger = {"step_names": "step_dco", "time": end, "state": "contact", "orbital_period": 1e-7}
    frame = history(*until_black_hole(), pair, merger | {"event": "CO_contact"}, END)
    periods = np.geomspace(1e-4, 0.3, 12)
    found = numbers(frame, "S2_state == 'BH'", bins={"orbital_period": periods})
    assert found == pytest.approx(np.diff(merger_time(10.0, 10.0, periods, 0.0)), rel=1e-3)


def test_remnants_outlast_their_history_and_a_merged_star_has_no_companion():
    merged = {"step_names": "step_merged", "state": "merged", "S2_state": "massless_remnant"}
    rows = [merged | {"time": time} for time in (2e6, 3e6, 4e6)]
    collapse = {"step_names": "step_SN", "S1_state": "BH"}
    frame = history(*until_black_hole()[:2], *rows, collapse, END)
    assert numbers(frame, of="stars", age=[5e5, 1.5e6, 3e6, 1e10]).tolist() == [2, 1, 1, 1]
    black_hole = numbers(frame, "star_state == 'BH'", of="stars", duration=1e8)
    assert black_hole == pytest.approx(9.6e7)
    assert count(frame, age=1e7).attrs["unfollowed_share"] == 0
    assert count(brightening(), age=1e7).attrs["unfollowed_share"] == 1


@pytest.mark.parametrize("chunk_rows", [25, 10_000])
def test_totals_have_the_error_of_whole_binaries(monkeypatch, chunk_rows):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", chunk_rows)
    rng = np.random.default_rng(0)
    lives, weights = rng.uniform(5e6, 2e7, 60), pd.Series(rng.uniform(1, 2, 60))
    frame = pd.concat([brightening(k, life) for k, life in enumerate(lives)])
    options = {"bins": {"age": np.linspace(0, 2e7, 11)}, "by": "S1_state", "weights": weights}
    table = count(frame, totals=["age", ("age", "S1_state")], **options)
    totals = table[table["is_total"]].set_index("S1_state")
    terms = weights * lives
    assert totals["number"].to_numpy() == pytest.approx(terms.sum() * np.array([0.8, 0.2, 1]))
    assert totals.loc["all", "error"] == pytest.approx(np.linalg.norm(terms), rel=0.01)
    assert totals["effective_binaries"].to_numpy() == pytest.approx(
        terms.sum() ** 2 / (terms @ terms)
    )
    assert table.loc[~table["is_total"], "number"].sum() == pytest.approx(terms.sum())
    ages = [6e6, 1.2e7]
    snapshots = [TimeSeries(frame).at_age(age).query("status == 'evolving'") for age in ages]
    expected = [weights[now.index[now["S1_log_L"] > 5.2]].sum() for now in snapshots]
    assert numbers(frame, "S1_log_L > 5.2", age=ages, weights=weights) == pytest.approx(expected)


def test_fractions_are_binomial_and_ratios_allow_for_shared_binaries():
    frame = pd.concat([brightening(k, 1e7 if k < 10 else 2e7) for k in range(40)])
    giant = count(frame, age=9e6, by="S1_state", fraction_of="S1_state").iloc[1]
    assert giant["fraction"] == pytest.approx(0.25)
    interval = giant["fraction_low"], giant["fraction_high"]
    assert interval == pytest.approx(binomtest(10, 40).proportion_ci(), abs=0.005)
    groups = {"giants": f"S1_state == {GIANT!r}", "bright": "S1_log_L > 5", "none": "S1_mass > 99"}
    table = count(frame, groups=groups, ratio_to={"group": "bright"}).set_index("group")
    assert table["ratio"].tolist() == pytest.approx([0.4, 1, 0])
    apart = 0.4 * np.hypot(*(table["error"] / table["number"]).iloc[:2])
    assert 0 < table.loc["giants", "ratio_error"] < apart / 3
    assert table.loc["bright", "ratio_error"] == 0 < table.loc["none", "ratio_high"]


def test_dividing_by_the_drawn_mass_widens_the_error_of_a_count_of_light_binaries(tmp_path):
    masses = np.where(np.arange(100) < 80, 10.0, 200.0)
    frame = pd.concat([brightening(k).assign(S2_mass=mass) for k, mass in enumerate(masses)])
    path = write_population(tmp_path / "p.h5", [frame])
    row = census(path, "S2_mass < 20", age=1e6, per="simulated").iloc[0]
    deviations = (masses < 20) - row["number"] * (masses + 20)
    assert row["error"] == pytest.approx(np.linalg.norm(deviations) / (masses + 20).sum())


@pytest.fixture
def two_metallicities(tmp_path):
    return [
        write_population(tmp_path / f"{z}.h5", [brightening(life=life)], {"metallicity": z})
        for z, life in ((1.0, 1e7), (0.1, 2e7))
    ]


def test_a_table_of_star_formation_combines_metallicities(two_metallicities, tmp_path):
    formed = pd.DataFrame(
        [(0, 6e6, 2.0, 0.8), (6e6, 1e8, 1.0, 1.0), (0, 1.5e7, 4.0, 0.1)],
        columns=["age_min", "age_max", "rate", "metallicity"],
    )
    header = ["Age min", "Age max", "SFR", "metallicity"]
    formed.to_csv(tmp_path / "formed.csv", sep=";", index=False, header=header)
    options = {"per": "simulated", "star_formation": tmp_path / "formed.csv"}
    expected = np.array([4 * 5e6, 2 * 1e6 + 4e6]) / 40
    table = census(two_metallicities, "S1_log_L > 5", **options)
    assert table["number"].tolist() == pytest.approx([expected.sum()])
    assert table["effective_binaries"][0] == pytest.approx(
        expected.sum() ** 2 / (expected @ expected)
    )
    table = census(two_metallicities, "S1_log_L > 5", by="metallicity", **options)
    assert table[["metallicity", "number"]].T.to_numpy() == pytest.approx(
        np.array([[0.1, 1], expected])
    )
    table = census(two_metallicities, by="metallicity", per="simulated", star_formation=formed[:2])
    assert (table["high"] > 0).tolist() == [False, True]
    assert census(two_metallicities, age=1.5e7, per="simulated")["number"].tolist() == [1 / 40, 0]
    with pytest.raises(InputError, match=r"at 0\.1 Zsun, over 0\.5 dex"):
        census(two_metallicities[0], **options)
    with pytest.raises(InputError, match="both hold 1 Zsun"):
        census([two_metallicities[0]] * 2, per="simulated")


def test_a_curve_of_star_formation_is_linear_between_its_points():
    formed = pd.DataFrame({"age": [2e7, 0.0], "SFR": [2.0, 0.0]})
    found = numbers(brightening(), star_formation=formed, bins={"S1_log_L": [4, 5, 6]})
    assert found == pytest.approx([1.25e6, 3.75e6])
    assert numbers(brightening(), star_formation=formed, duration=5e6) == pytest.approx(1.25e6)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time": [0, 1e7], "rate": [1, 1]}, "years before the present"),
        ({"age": [0, 13.8], "rate": [1, 1]}, "not Myr or Gyr"),
        ({"age": [0, 1e7], "rate": [1, -0.3]}, "rate of row 2"),
        ({"age": [0, 1e7], "rate": ["1,5", "1"]}, "decimal point"),
        ({"age": [0, 1e7], "rate": [0, 0]}, "forms no stars"),
        ({"age": [1e7], "rate": [1]}, "two ages or more"),
        ({"age_min": [0, 5e6], "age_max": [1e7, 2e7], "rate": [1, 1]}, "row 2 overlaps"),
        ({"age_min": [2e7], "age_max": [1e7], "rate": [1]}, "not above age_min"),
    ],
)
def test_a_bad_table_of_star_formation_is_named(columns, message):
    with pytest.raises(InputError, match=message):
        count(brightening(), star_formation=pd.DataFrame(columns))


def test_what_the_file_cannot_answer_is_refused(tmp_path):
    miss = history({"step_names": "step_end", "time": 1e9, "event": "CUT_SHORT"}, index=1)
    columns = sampling_columns(np.ones(2), 25.0) | {"sampling_complete": [True, False]}
    path = write_population(tmp_path / "p.h5", [pd.concat([brightening(), miss])], columns)
    with pytest.raises(InputError, match="within_target=True"):
        census(path)
    assert census(path, age=1e6, per="simulated", within_target=True)["number"][0] == 1 / 50
    with pytest.raises(InputError, match="max_simulation_time"):
        census(path, age=2e10, within_target=True)
    one_row = history(*until_black_hole(), *detached([3e6]))
    for options in ({"bins": {"S2_log_L": [0, 9]}}, {"by": "S2_state"}):
        with pytest.raises(InputError, match="posydon-tracks enable"):
            count(one_row, "CO_state == 'BH'", age=2e6, **options)
    assert numbers(one_row, "S1_state == 'BH'", age=2e6, bins={"S1_mass": [5, 15]}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"of": "star"}, "Did you mean 'stars'"),
        ({"age": [4, 9]}, "not Myr"),
        ({"age": [1e6, (1e6, 2e6)]}, "list of .first, last. pairs"),
        ({"age": list(pairwise([2e6, 1e6]))}, "rising pair"),
        ({"age": 1e6, "star_formation": 1}, "not both"),
        ({"star_formation": 1e8}, "Years go in `duration`"),
        ({"before": 1000}, "needs of='events'"),
        ({"by": "S1_mass"}, "in `bins`, not in `by`"),
        ({"by": "S1_stat"}, "Did you mean 'S1_state'"),
        ({"by": "star_state"}, "census of stars"),
        ({"bins": {"S1_state": [0, 1]}}, "is text"),
        ({"bins": {"S1_mass": 10}}, "lists of edges"),
        ({"bins": {"S1_mass": [2, 1]}}, "rising numbers"),
        ({"bins": {"age": [0, 1e7]}, "age": 1e6}, "by age twice"),
        ({"by": "S1_state", "totals": "S2_state"}, "split of this census"),
        ({"age": [1e6, 2e6], "ratio_to": {"age": 3e6}}, "has the age 3000000"),
        ({"by": "S1_state", "ratio_to": {"S1_state": "giant"}}, "value of S1_state: 'giant'"),
        ({"weight_by": "lg_mtransfer_rate"}, "0 or more"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        count(brightening(), **options)
