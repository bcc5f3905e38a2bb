import logging

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.grid_files import Run, write_grid
from benchmarks.toy_grid import toy_run, toy_runs
from posydon_tracks import InputError, TrackInterpolator
from posydon_tracks.common.physics.columns import COLUMNS, OFF, Kind
from posydon_tracks.interpolation.grids import psygrid, runs
from posydon_tracks.interpolation.grids.psygrid import read_grid
from posydon_tracks.interpolation.grids.space import Space
from tests.environment import BPASS, STANDIN, needs_data
from tests.tracks.toy import grid_of

GOOD = [toy_run(m1, 8.0, 30.0) for m1 in (11.0, 12.0, 13.0)]


def changed(**columns):
    run = toy_run(10.0, 8.0, 30.0)
    rows = {name: values for name, values in (run.rows | columns).items() if values is not None}
    return run._replace(rows=rows)


def test_every_column_comes_back():
    run = toy_run(10.0, 8.0, 30.0, all_columns=True)
    track = grid_of([run]).tracks()
    assert set(track.columns) == set(run.rows)
    for name in set(run.rows) - {"separation"}:
        np.testing.assert_allclose(track[name], run.rows[name], rtol=2e-5, err_msg=name)


def test_unusable_runs_are_left_out_counted_and_reported(caplog):
    runs = [
        *GOOD,
        toy_run(9.0, 8.0, 30.0)._replace(interpolation_class="not_converged"),
        Run((9.1, 8.0, 30.0), "stable_MT", {}),
        Run((np.nan, 8.0, 30.0), "initial_MT", {}),
        Run((9.2, 8.0, 0.1), "initial_MT", {}),
        changed(orbital_period=np.full(40, -1.0)),
        toy_run(9.3, 8.0, 30.0)._replace(interpolation_class="stable_reverse_MT"),
        GOOD[0],
    ]
    with caplog.at_level(logging.INFO):
        grid = grid_of(runs)
    assert grid.left_out == {
        "repeated by a later run": 1,
        "class not_converged": 1,
        "no initial values": 1,
        "no binary_history": 1,
        "a mass, period or age that is not physical": 1,
    }
    assert sorted(set(grid.classes)) == ["initial_MT", "stable_MT", "stable_reverse_MT"]
    assert "Of the 10 runs" in caplog.text


@pytest.mark.parametrize("sentinel", [-99.0, -98.999999999999986, -1e99, 1e-99, np.nan, -np.inf])
def test_sentinels_mean_no_transfer(sentinel):
    rate = changed().rows["lg_mtransfer_rate"]
    track = grid_of([changed(lg_mtransfer_rate=np.where(rate < -98, sentinel, rate))]).tracks()
    np.testing.assert_allclose(track["lg_mtransfer_rate"], rate, rtol=1e-6)


def test_a_track_that_starts_late_gets_a_row_at_its_initial_values():
    rows = changed().rows
    track = grid_of([changed(time=rows["time"] + 15, S1_mass=rows["S1_mass"] - 0.03)]).tracks()
    assert list(track["time"][:2]) == [0, 15]
    np.testing.assert_allclose(track["S1_mass"][:2], [10, 9.97])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([0.0, 0.0, -10.0, 1e-9, 1e3, 1e9]), min_size=40, max_size=40))
def test_ages_that_repeat_or_step_back_keep_their_rows(steps):
    ages = np.cumsum(steps)
    track = grid_of([changed(time=ages)]).tracks()
    assert np.all(np.diff(track["time"]) > 0)
    assert track["time"][-1] == pytest.approx(max(0, ages.max()), abs=0.02)
    assert np.isin(changed().rows["S1_log_L"].astype(np.float32), track["S1_log_L"]).all()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(table=st.sampled_from(["binary_history", "history1", "history2"]), n_rows=st.integers(0, 39))
def test_tables_of_unequal_length_stay_in_step(tmp_path_factory, table, n_rows):
    path = write_grid(tmp_path_factory.mktemp("grid") / "grid.h5", [changed(), *GOOD])
    with h5py.File(path, "r+") as file:
        rows = file[f"grid/run0/{table}"][:n_rows]
        del file[f"grid/run0/{table}"]
        file[f"grid/run0/{table}"] = rows
    grid = read_grid(path)
    if n_rows == 0 or (table != "binary_history" and n_rows < 36):
        assert sum(grid.left_out.values()) == 1
    else:
        for name in ("S1_mass", "S1_log_L", "S2_log_L"):
            found = grid.tracks([0])[name][:n_rows]
            np.testing.assert_allclose(found, changed().rows[name][:n_rows], rtol=1e-6)


def test_a_column_that_one_run_lacks_is_nan_there_and_spoils_no_neighbour():
    grid = grid_of([changed(S1_he_core_mass=None), *GOOD])
    assert np.isnan(grid.tracks([0])["S1_he_core_mass"]).all()
    track = TrackInterpolator.fit(grid).predict(10.9, 8.0, 30.0)
    assert np.isfinite(track.values).all()


def rewritten(folder, table, change):
    """The first track and the runs left out, after a change to one table of the first run."""
    path = write_grid(folder / "grid.h5", [changed(), *GOOD])
    with h5py.File(path, "r+") as file:
        rows = change(file[f"grid/run0/{table}"][()])
        del file[f"grid/run0/{table}"]
        file[f"grid/run0/{table}"] = rows
    grid = read_grid(path)
    return grid.tracks([0]), grid.left_out


@pytest.mark.parametrize("table", ["binary_history", "history1"])
@pytest.mark.parametrize(("step", "kind"), [(-1, "<f8"), (1, ">f8"), (-1, "<f4")])
def test_fields_are_found_by_name_whatever_their_order_and_type(tmp_path, table, step, kind):
    def retyped(rows):
        names = rows.dtype.names[::step]
        columns = [np.full(len(rows), b"text"), *(rows[name].astype(kind) for name in names)]
        return np.rec.fromarrays(columns, names=["note", *names])

    expected = grid_of([changed(), *GOOD]).tracks([0]).values
    np.testing.assert_allclose(rewritten(tmp_path, table, retyped)[0].values, expected, rtol=1e-5)


@pytest.mark.parametrize("kept", [slice(1), slice(1, None), slice(-1), slice(None, None, 2)])
def test_whichever_fields_a_table_lacks_are_nan(tmp_path, kept):
    lost = set()

    def reduced(rows):
        lost.update(set(rows.dtype.names) - set(names := rows.dtype.names[kept]))
        return np.rec.fromarrays([rows[name] for name in names], names=names)

    track, whole = rewritten(tmp_path, "history1", reduced)[0], grid_of([changed()]).tracks()
    for name in (name for name in whole.columns if COLUMNS[name].table == "history1"):
        absent = OFF if COLUMNS[name].kind is Kind.SWITCHED else np.nan
        np.testing.assert_equal(
            track[name], absent if COLUMNS[name].source in lost else whole[name]
        )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rows: rows["age"], "no columns in binary_history"),
        (lambda rows: np.stack([rows, rows], axis=1), "no columns in binary_history"),
        (lambda rows: rows[0], "no binary_history"),
        (lambda rows: np.rec.fromarrays([rows["age"]], names="age"), "no star_1_mass"),
    ],
)
def test_a_table_of_another_form_leaves_its_run_out(tmp_path, change, reason):
    assert rewritten(tmp_path, "binary_history", change)[1] == {reason: 1}


def test_bad_files_are_named(tmp_path, monkeypatch):
    whole = write_grid(tmp_path / "grid.h5", GOOD)
    (tmp_path / "cut.h5").write_bytes(whole.read_bytes()[:5000])
    h5py.File(tmp_path / "other.h5", "w").close()
    write_grid(tmp_path / "no_rate.h5", [changed(lg_mtransfer_rate=None)])
    write_grid(tmp_path / "empty.h5", [Run((9.0, 8.0, 0.1), "initial_MT", {})])
    for name, message in [
        ("absent", "no file"),
        ("cut", "no HDF5 file, or not a whole one"),
        ("other", "not a POSYDON grid"),
        ("no_rate", "lack lg_mtransfer_rate"),
        ("empty", "no usable track"),
    ]:
        with pytest.raises(InputError, match=message):
            read_grid(tmp_path / f"{name}.h5")
    for module, limit in [(runs, "MAX_ROWS_PER_RUN"), (psygrid, "MAX_RUNS")]:
        monkeypatch.setattr(module, limit, 2)
        with pytest.raises(InputError, match="the limit is 2"):
            read_grid(whole)


def test_the_second_axis_follows_from_the_points():
    by_ratio = np.array([run.initial for run in toy_runs((4, 4, 4))])
    assert Space.of(by_ratio).uses_mass_ratio
    by_mass = np.array([(m1, m2, p) for m1 in (10, 20, 40) for m2 in (1, 2, 4) for p in (1, 10)])
    scattered = by_mass * np.random.default_rng(0).uniform(0.9, 1, by_mass.shape)
    assert not Space.of(scattered).uses_mass_ratio


@needs_data
def test_the_test_grids_are_read():
    assert sum(read_grid(BPASS / "validation.h5").left_out.values()) == 0
    grid = read_grid(STANDIN / "POSYDON_data" / "CO-HeMS_RLO" / "1e+00_Zsun.h5")
    assert len(grid) == 283
    assert "S2_lg_mdot" in grid.columns and "S2_log_R" not in grid.columns
