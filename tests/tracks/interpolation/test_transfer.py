"""The rate between a grid's rows: downsampled runs, winds, flicker and Kolb's tail."""

import numpy as np
import pytest

from benchmarks.downsample import downsample_grid
from benchmarks.grid_files import Run, write_grid
from posydon_tracks import TrackInterpolator, Tracks, read_grid
from posydon_tracks.common.physics.columns import OFF
from posydon_tracks.interpolation.tracks.between_rows import transfer_totals
from posydon_tracks.interpolation.tracks.measures import times_above, track_errors
from posydon_tracks.interpolation.tracks.pin import pin
from tests.environment import BPASS, needs_data, needs_posydon
from tests.tracks.toy import grid_of


def integral(ages, rate):
    return np.append(0, np.cumsum(np.diff(ages) * (rate[1:] + rate[:-1]) / 2))


def kolb_run(period, wind=0.0, step=1):
    """A burst with exponential flanks that fall to -99, of which every `step`-th row is kept."""
    onset = 3e6 + 1.5e6 * np.log10(period)
    ages = np.union1d(np.linspace(0, 8e6, 401), onset + np.linspace(-1.2e5, 1.2e5, 601))
    lg_rate = np.maximum(-2.6 - 0.9 * np.hypot(1, (ages - onset) / 1.5e4), OFF)
    given = integral(ages, 10**lg_rate)
    rows = {
        "time": ages,
        "S1_mass": 35 - given - wind * ages,
        "S2_mass": 20 + given / 2,
        "orbital_period": period * (1 + given / 10),
        "lg_mtransfer_rate": lg_rate,
        "S1_lg_wind_mdot": np.full(len(ages), np.log10(wind) if wind else OFF),
    }
    kept = np.union1d(np.arange(0, len(ages), step), len(ages) - 1)
    return Run((35, 20, period), "stable_MT", {name: x[kept] for name, x in rows.items()})


def as_tracks(run):
    return Tracks.from_rows(
        run.rows, np.column_stack([*run.rows.values()]), [0, len(run.rows["time"])]
    )


def moved(track):
    return transfer_totals(track["time"].copy(), track["lg_mtransfer_rate"].copy())[1]


@pytest.mark.parametrize("wind", [0.0, 1e-6])
@pytest.mark.parametrize("step", [90, 130])
def test_few_rows_move_the_right_mass_at_the_right_speed(wind, step):
    model = TrackInterpolator.fit(grid_of([kolb_run(p, wind, step) for p in (2, 4, 8, 16)]))
    true, track = as_tracks(kolb_run(4, wind)), model.predict(35, 20, 4)
    assert moved(as_tracks(kolb_run(4, wind, step))) < 0.8 * moved(true)
    values = pin(track.values, track.columns, track.values[-1])[0]
    pinned = Tracks.from_rows(track.columns, values, track.offsets)
    for found in (track, track.thin(), pinned, track.at(np.linspace(0, 8e6, 8001))):
        assert moved(found) == pytest.approx(moved(true), rel=0.02)
        np.testing.assert_allclose(times_above(found), times_above(true), rtol=0.3)
    then = true.at(np.linspace(0, 8e6, 801))
    assert np.abs(track.at(then["time"])["S1_mass"] - then["S1_mass"]).max() < 0.2 * moved(true)


def test_a_run_with_every_row_loses_none_and_only_its_faint_tail_is_off():
    run = kolb_run(4, wind=1e-6)
    track, true = grid_of([run]).tracks(), as_tracks(run)
    assert len(track.values) == len(true.values) + 2
    own, lg_rate = np.isin(track["time"], true["time"]), true["lg_mtransfer_rate"]
    expected = np.where(lg_rate < -15, OFF, lg_rate)
    np.testing.assert_allclose(track["lg_mtransfer_rate"][own], expected, rtol=1e-6)
    np.testing.assert_allclose(times_above(track), times_above(true), rtol=1e-5)


@pytest.mark.parametrize("pause", [1, 4])
def test_a_flickering_rate_becomes_its_mean(pause):
    ages = np.linspace(0, 4e9, 1001)
    rate = np.where(np.arange(1001) % (1 + pause) == 0, 1.2e-10, 0.0)
    mass = 0.9 - np.append(0, np.cumsum(rate[1:] * np.diff(ages)))
    rows = {"time": ages, "S1_mass": mass, "S2_mass": 2.3 - mass, "orbital_period": mass / 3}
    rows["lg_mtransfer_rate"] = np.log10(rate.clip(1e-99))
    rows["rl_relative_overflow_1"] = np.where(rate > 0, 1e-5, -1e-4)
    track = grid_of([Run((0.9, 1.4, 0.3), "stable_MT", rows)]).tracks()
    assert len(track.values) < 20
    assert moved(track) == pytest.approx(0.9 - mass[-1], rel=0.01)
    np.testing.assert_allclose(10 ** track["lg_mtransfer_rate"], 1.2e-10 / (1 + pause), rtol=0.02)
    assert (track["rl_relative_overflow_1"] > 0).all()


def test_pulses_between_which_the_donor_detaches_stay_apart():
    phase = np.arange(200) % 20
    rate, ages = np.where(phase > 16, 1e-6, 0.0), np.arange(200) * 1e3
    mass = 3 - integral(ages, rate)
    rows = {
        "time": ages,
        "S1_mass": mass,
        "S2_mass": 2 + 0 * ages,
        "orbital_period": 900 + 0 * ages,
    }
    rows["lg_mtransfer_rate"] = np.log10(rate.clip(1e-99))
    rows["rl_relative_overflow_1"] = np.where(rate > 0, 0.01, -0.2)
    track = grid_of([Run((3, 2, 900), "stable_MT", rows)]).tracks()
    assert np.count_nonzero(np.diff(1 * (track["lg_mtransfer_rate"] > OFF)) == 1) == 10


def test_the_onset_lies_between_the_neighbours_when_the_episodes_differ():
    def run(log_period):
        """After the burst, close orbits transfer slowly for a long time and wide ones do not."""
        found = kolb_run(10**log_period)
        ages, lg_rate = found.rows["time"], found.rows["lg_mtransfer_rate"]
        slow = (ages > ages[lg_rate.argmax()]) & (ages < 6.5e6) & (log_period < 0.85)
        lg_rate[slow] = np.maximum(lg_rate[slow], -9)
        return found

    model = TrackInterpolator.fit(grid_of([run(x) for x in (0.5, 0.6, 0.7, 0.8, 1.0, 1.1)]))
    track = model.predict(35, 20, 10**0.9)
    peak = track["time"][track["lg_mtransfer_rate"].argmax()]
    assert peak == pytest.approx(3e6 + 0.9 * 1.5e6, abs=3e4)


def test_the_papers_method_moves_no_more_than_its_vertices_do():
    def run(m1, m2, period):
        """A short peak on a long plateau, which comes early in close orbits and late in wide."""
        ages = np.linspace(0, 1e6, 2001)
        rate = 1e-6 + 2e-3 * np.exp(-(((ages - (1e5 if period < 3 else 9e5)) / 1e3) ** 2))
        rate *= np.exp(np.sin(ages / 5e4) * (period < 3))
        rows = {"time": ages, "S1_mass": m1 - integral(ages, rate), "S2_mass": m2 + 0 * ages}
        rows |= {"orbital_period": period + 0 * ages, "lg_mtransfer_rate": np.log10(rate)}
        return Run((m1, m2, period), "stable_MT", rows)

    grid = grid_of([run(a, b, p) for a in (29, 31) for b in (19, 21) for p in (2, 4)])
    track = TrackInterpolator.fit(grid, "changepoint").predict(30, 20, 2.8)
    assert 1 < moved(track) <= 1.001 * max(map(moved, grid.tracks()))


@needs_posydon
def test_posydons_own_downsampling_of_kolbs_scheme_is_undone(tmp_path):
    runs = [kolb_run(period) for period in (2, 4, 8, 16)]
    path = downsample_grid(write_grid(tmp_path / "all.h5", runs), tmp_path / "released.h5")
    track, true = TrackInterpolator.fit(path).predict(35, 20, 5.5), as_tracks(kolb_run(5.5))
    assert moved(track) == pytest.approx(moved(true), rel=0.02)
    np.testing.assert_allclose(times_above(track), times_above(true), rtol=0.15)


@needs_posydon
@needs_data
def test_downsampled_bpass_runs_keep_their_times_and_regain_their_hr_tracks(tmp_path):
    whole = read_grid(BPASS / "validation.h5").tracks()
    found = read_grid(downsample_grid(BPASS / "validation.h5", tmp_path / "released.h5")).tracks()
    np.testing.assert_allclose(times_above(found).sum()[:3], times_above(whole).sum()[:3], rtol=0.1)
    errors = track_errors(found, whole).median(numeric_only=True)
    assert errors["transferred_mass"] < np.log10(1.05)
    assert errors["hr_distance"] < 0.014  # the kept rows alone give 0.017
