import numpy as np
import pandas as pd
import pytest

from benchmarks.population_file import write_population
from posydon_tracks import InputError
from posydon_tracks.analysis import chunks
from posydon_tracks.analysis.time_series import TimeSeries
from tests.tracks.histories import END, detached, history, overflow, until_black_hole


def ramp(index=0, birth=0.0):
    """One row for the detached phase; then a rate that rises from 1e-9 to 1e-5 in 4 Myr."""
    return history(
        *until_black_hole(birth + 1e6),
        *detached([birth + 3e6], S2_mass=[19.0]),
        *overflow(birth + np.array([3e6, 7e6]), [-9.0, -5.0], S2_mass=[19.0, 15.0]),
        END,
        index=index,
        time=birth,
    )


def test_crossings_between_rows_are_interpolated():
    spent = TimeSeries(ramp()).time_spent("lg_mtransfer_rate > -6.5").loc[0]
    assert spent["duration"] == pytest.approx(1.5e6)
    assert spent["transferred_mass"] == pytest.approx((1e-5 - 10**-6.5) * 1e6 / np.log(10))
    assert spent["S2_mass_change"] == pytest.approx(-1.5)


@pytest.mark.parametrize(
    "conditions",
    [
        ["-8.1 < lg_mtransfer_rate < -8"],
        ["lg_mtransfer_rate > -8.1 & lg_mtransfer_rate < -8"],
        ["not (lg_mtransfer_rate <= -8.1 or lg_mtransfer_rate >= -8)"],
        ["accretor_state in ['BH', 'NS'] and state == 'RLO2'", "17.9 < donor_mass < 18"],
        ["state == 'RLO2'", lambda rows: rows["age"] < 3.1e6],
    ],
)
def test_a_window_that_opens_and_closes_between_two_rows_is_found(conditions):
    assert TimeSeries(ramp()).time_spent(*conditions)["duration"][0] == pytest.approx(1e5, rel=1e-6)


@pytest.mark.parametrize("absent", [-99.0, -98.999999999999986, np.nan, None])
def test_an_absent_rate_is_never_averaged_into_a_real_one(absent):
    rows = overflow([1e6, 5e6, 6e6], [absent, -5.0, -5.0], state=["detached", "RLO2", "RLO2"])
    frame = history(*until_black_hole(), *rows)
    if absent is None:
        frame["lg_mtransfer_rate"] = frame["lg_mtransfer_rate"].replace(np.nan, None)
    series = TimeSeries(frame)
    assert series.time_spent("lg_mtransfer_rate > -60")["duration"][0] == pytest.approx(1e6)
    assert series.episodes()["duration"].tolist() == pytest.approx([1e6])


def test_nothing_is_interpolated_across_a_supernova():
    series = TimeSeries(history(*until_black_hole(), *detached([2e6, 3e6]), END))
    assert series.at_age(0.999e6).loc[0, "S1_mass"] == 20
    assert series.at_age(1.001e6).loc[0, "S1_mass"] == 10
    assert series.time_spent("10.1 < S1_mass < 19.9")["duration"][0] == 0


def test_a_common_envelope_ends_an_episode_and_moves_no_mass():
    rising = overflow([1e6, 2e6], [-7.0, -1.0], S2_mass=[20.0, 19.0], event=[np.nan, "oCE2"])
    ejection = {"step_names": "step_CE", "S2_mass": 5.0}
    again = overflow([2e6, 3e6], [-7.0, -7.0], step_names=["step_CO_HeMS"] * 2)
    episodes = TimeSeries(history(*until_black_hole(), *rising, ejection, *again)).episodes()
    assert episodes["S2_mass_change"].tolist() == [-1, 0]
    assert episodes["transferred_mass"].tolist() == pytest.approx([1.0, 0.1])
    assert episodes["event"].tolist()[0] == "oCE2"
    assert episodes["donor"].tolist() == [2, 2]


def test_overflow_starts_where_the_rate_passes_posydons_threshold():
    rows = overflow([1e6, 5e6, 9e6], [-12, -8, -14], state=["detached", "RLO2", "detached"])
    episode = TimeSeries(history(*until_black_hole(), *rows)).episodes().iloc[0]
    assert episode["age_start"] == pytest.approx(3e6)
    assert episode["age_end"] == pytest.approx(5e6 + 4e6 / 3)
    assert episode["peak_lg_mtransfer_rate"] == -8


def test_the_last_row_of_a_detached_phase_is_its_end():
    onset = detached([3e6], state=["RLO2"], event=["oRLO2"])
    series = TimeSeries(history(*until_black_hole(), *onset, *overflow([3e6, 4e6], [-7, -7])))
    assert series.time_spent("state == 'RLO2'")["duration"][0] == 1e6
    assert series.time_spent("state == 'detached' and S1_state == 'BH'")["duration"][0] == 2e6


def test_a_detached_phase_with_one_row_is_not_guessed():
    series = TimeSeries(ramp())
    with pytest.raises(InputError, match="posydon-tracks enable"):
        series.time_spent("S2_mass < 19.5")
    assert (
        series.time_spent("S2_mass < 19.5", "step_names != 'step_detached'")["duration"][0] == 4e6
    )
    now = series.at_age(2e6).loc[0]
    assert (now["status"], now["state"], now["S1_mass"]) == ("unresolved", "detached", 10)
    assert np.isnan(now["S2_mass"])


@pytest.mark.parametrize("with_start", [False, True])
def test_a_stock_grid_phase_is_refused(with_start):
    end = {"step_names": "step_HMS_HMS", "time": 1e7, "state": "RLO1", "event": "oCE1"}
    rows = [{"step_names": "step_HMS_HMS"}, end | {"step_names": np.nan}] if with_start else [end]
    series = TimeSeries(history(*rows, END))
    for call in (series.episodes, lambda: series.at_age(5e6), lambda: series.time_spent("age > 0")):
        with pytest.raises(InputError, match="posydon-tracks enable"):
            call()
    assert series.life(0)["resolved"].tolist()[-2:] == [False, True]


def test_age_and_time_differ_for_later_births():
    series = TimeSeries(pd.concat([ramp(0), ramp(1, birth=2e6), ramp(2, birth=9e6)]))
    assert series.at_age(5e6)["lg_mtransfer_rate"].tolist() == pytest.approx([-7] * 3)
    assert series.at_time(6e6)["lg_mtransfer_rate"].to_dict() == pytest.approx({0: -6, 1: -8})


def test_histories_that_are_over_say_why():
    failure = {"state": "ERR", "event": "FAILED", "step_names": ""}
    stopped = history(*until_black_hole(), *detached([3e6], event=["maxtime"]), END, index=2)
    frame = pd.concat([ramp(0), history(failure, failure, index=1), stopped])
    now = TimeSeries(frame).at_age(1e8)
    assert now["status"].tolist() == ["ended", "failed", "not_reached"]
    later = history(*until_black_hole(), failure)
    assert TimeSeries(later).at_age(0)["status"].tolist() == ["evolving"]
    assert now["S2_mass"].isna().tolist() == [False, False, True]


def test_a_life_names_every_row_and_has_no_placeholder_radius():
    frame = history(*until_black_hole(), *detached([2e6, 3e6]), index=4, time=0.0)
    frame.iloc[0, frame.columns.get_loc("S1_log_R")] = 0.0
    life = TimeSeries(frame).life(4)
    assert life["step_names"].tolist()[-3:] == ["step_detached"] * 3
    assert np.isnan(life["S1_log_R"].iloc[0])
    assert 10 ** life["S2_log_Teff"].iloc[1] == pytest.approx(5777 * 10**0.75, rel=1e-3)


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("chunk_rows", [3, 10, 1000])
def test_files_and_frames_agree_for_any_chunk_size(tmp_path, monkeypatch, chunk_rows):
    frame = pd.concat([ramp(index, birth=1e5 * index) for index in (5, 2, 9, 3)])
    calls = [
        lambda series: series.episodes(),
        lambda series: series.at_time(5e6).sort_index(axis=1),
        lambda series: series.time_spent("lg_mtransfer_rate > -7"),
        lambda series: series.life(9).sort_index(axis=1),
    ]
    expected = [call(TimeSeries(frame)) for call in calls]
    monkeypatch.setattr(chunks, "CHUNK_ROWS", chunk_rows)
    frame.to_hdf(tmp_path / "fixed.h5", key="history")
    for source in (frame, write_population(tmp_path / "p.h5", [frame]), tmp_path / "fixed.h5"):
        for call, table in zip(calls, expected, strict=True):
            pd.testing.assert_frame_equal(call(TimeSeries(source)), table, check_dtype=False)


def test_binaries_without_any_interval_or_episode():
    series = TimeSeries(history({"step_names": "step_HMS_HMS", "state": "initial_RLOF"}, END))
    assert series.episodes().empty
    assert series.time_spent("state == 'RLO1'")["duration"].tolist() == [0]
    assert series.at_age(1e6)["state"].tolist() == ["initial_RLOF"]


def test_histories_that_the_sampler_dropped_are_never_used():
    dropped = history({"step_names": "step_end", "time": 1e9, "event": "ROWS_DROPPED_END"}, index=1)
    frame = pd.concat([ramp(), dropped])
    with pytest.raises(InputError, match="binaries='kept'"):
        TimeSeries(frame).episodes()
    with pytest.raises(InputError, match="replay"):
        TimeSeries(frame).life(1)
    assert TimeSeries(frame, binaries="kept").at_age(5e6).index.tolist() == [0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TimeSeries(ramp().drop(columns="step_names")).episodes(), "extra_columns"),
        (lambda: TimeSeries(ramp()).time_spent("S2_lg_mdot > 0"), r"'lg_mdot' .*SingleStar_2_out"),
        (lambda: TimeSeries(ramp()).time_spent("S1_mas > 0"), "Did you mean 'S1_mass'"),
        (lambda: TimeSeries(ramp()).time_spent("state = 'RLO1'"), "Cannot read"),
        (lambda: TimeSeries(ramp()).time_spent("state == 'RL02'"), "Did you mean 'RLO2'"),
        (lambda: TimeSeries(ramp()).time_spent("state > 3"), "Cannot evaluate"),
        (lambda: TimeSeries(ramp()).time_spent("S1_mass"), "True or False"),
        (lambda: TimeSeries(ramp()).time_spent(), "at least one"),
        (lambda: TimeSeries(ramp()).at_age(np.nan), "in years, must be a finite number"),
        (lambda: TimeSeries(ramp()).life(3), "no binary 3"),
        (lambda: TimeSeries(ramp(), binaries=[0, 3]).episodes(), "no binary 3"),
        (lambda: TimeSeries(ramp(), binaries=[True]), "whole numbers"),
        (lambda: TimeSeries(ramp().iloc[2:]).episodes(), "do not start at its birth"),
        (lambda: TimeSeries(pd.concat([ramp(), ramp(1)[:-1]])).episodes(), "stop before its end"),
        (lambda: TimeSeries(ramp().reset_index(drop=True)).episodes(), "binary_index"),
        (lambda: TimeSeries(pd.concat([ramp(), ramp()])).episodes(), "share one index"),
        (lambda: TimeSeries(pd.concat([ramp(), ramp(1), ramp()])).episodes(), "share one index"),
        (lambda: TimeSeries(ramp().iloc[:0]).episodes(), "empty"),
        (lambda: TimeSeries("absent.h5"), "no file"),
        (lambda: TimeSeries(__file__), "no HDF5 file, or not a whole one"),
        (lambda: TimeSeries(3), "population file or"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def drift():
    """The period runs from 2 to 12 days in 1 Myr, between two rows."""
    return history(*until_black_hole(), *overflow([1e6, 2e6], [-9, -8], orbital_period=[2.0, 12.0]))


@pytest.mark.parametrize(
    ("condition", "years"),
    [
        ("abs(orbital_period - 5.6) < 0.5", 1e5),
        ("abs(orbital_period - 2.02) < 0.001", 200),
        ("abs(orbital_period - 11.99) < 0.001", 200),
        ("(orbital_period - 5.6) ** 2 < 1e-4", 2000),
        ("abs(abs(orbital_period - 6.3) - 2) <= 0.01", 4000),
        ("not abs(log10(orbital_period / 5)) > 0.001", 5e5 * (10**0.001 - 10**-0.001)),
        ("orbital_period * (10.6 - orbital_period) > 28.0899", 2000),
        ("orbital_period.between(5.2, 5.21)", 1000),
        ("floor(100 * orbital_period) == 520", 1000),
        (lambda rows: abs(rows["orbital_period"] - 5.6) < 0.001, 200),
        (lambda rows: (rows["orbital_period"] > 5.2) & (rows["orbital_period"] < 5.21), 1000),
        (lambda rows: np.isclose(rows["orbital_period"], 5.3, rtol=0, atol=0.01), 2000),
        (lambda rows: np.abs(np.where(True, rows["orbital_period"], 0) - 5.6) < 0.001, 200),
    ],
)
def test_a_narrow_window_is_found_however_it_is_written(condition, years):
    episodes = TimeSeries(drift()).episodes(condition, "step_names == 'step_CO_HMS_RLO'")
    assert episodes["duration"].sum() == pytest.approx(years, rel=1e-4)


@pytest.mark.parametrize("merger_time", [0.02, np.nan, np.inf])
def test_time_that_runs_backwards_is_refused(merger_time):
    merger = {"step_names": "step_dco", "time": merger_time, "event": "CO_contact"}
    frame = pd.concat([ramp(), history(*until_black_hole(), merger, index=1)])
    series = TimeSeries(frame)
    for call in (series.episodes, lambda: series.at_age(1e9), lambda: series.life(1)):
        with pytest.raises(InputError, match=r"Binary 1 goes from a time of 1000000 to"):
            call()
    assert TimeSeries(frame, binaries=[0]).episodes()["duration"].tolist() == [4e6]


def test_a_binary_counts_as_often_as_a_resampling_lists_it():
    series = TimeSeries(pd.concat([ramp(0), ramp(1), ramp(2)]), binaries=[2, 0, 2])
    assert series.episodes().index.tolist() == [0, 2, 2]


def test_a_step_that_moved_the_clock_and_then_failed_leaves_a_whole_history(tmp_path):
    frame = history({"state": "ERR", "event": "FAILED", "step_names": "", "time": 1e6})
    series = TimeSeries(write_population(tmp_path / "p.h5", [frame]))
    assert series.at_age(2e6)["status"].tolist() == ["failed"]
