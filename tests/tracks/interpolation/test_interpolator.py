import h5py
import numpy as np
import pandas as pd
import pytest

from benchmarks.grid_files import write_grid
from benchmarks.toy_grid import random_binaries, toy_runs
from posydon_tracks import InputError, TrackInterpolator, Tracks
from posydon_tracks.common.physics.columns import other_star
from posydon_tracks.interpolation.methods import METHODS
from posydon_tracks.interpolation.model import interpolator
from tests.tracks.toy import grid_of, toy_model


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_predicts_the_same(tmp_path, method):
    toy_model(method).save(tmp_path / "model.h5")
    loaded = TrackInterpolator.load(tmp_path / "model.h5")
    assert isinstance(loaded.grid.stored.base, np.memmap)
    before, after = (model.predict(*random_binaries(9).T) for model in (toy_model(method), loaded))
    pd.testing.assert_frame_equal(before.to_frame(), after.to_frame())
    pd.testing.assert_frame_equal(before.to_oneline(), after.to_oneline())


def test_bad_model_files_are_named(tmp_path):
    grid, path = write_grid(tmp_path / "grid.h5", toy_runs((2, 2, 3))), tmp_path / "model.h5"
    model = TrackInterpolator.fit(grid)
    with pytest.raises(InputError, match="not a track model"):
        TrackInterpolator.load(grid)
    with pytest.raises(InputError, match="is a grid"):
        model.save(grid)
    for damage, message in [
        (lambda file: file.attrs.modify("format_version", 99), "version 99"),
        (lambda file: file.attrs.pop("format_version"), "not a track model"),
        (lambda file: file["settings/arc"].__setitem__(slice(9), 0.5), "damaged"),
        (lambda file: file.pop("grid/times"), "damaged"),
        (lambda file: file.pop("settings/arc"), "damaged"),
        (lambda file: file["grid/stops"].write_direct(np.full(12, 10**6)), "damaged"),
    ]:
        model.save(path)
        with h5py.File(path, "r+") as file:
            damage(file)
        with pytest.raises(InputError, match=message):
            TrackInterpolator.load(path)


def test_no_binary_is_lost_to_a_batch_size_and_no_unit_is_ignored():
    with pytest.raises(InputError, match="batch_size"):
        list(toy_model().predict_batches(15, 10, 50, batch_size=-1))
    in_myr = type("Quantity", (float,), {"unit": "Myr"})(5)
    with pytest.raises(InputError, match="without a unit"):
        toy_model().grid.tracks([0]).at(in_myr)


def test_a_batch_equals_its_binaries_one_by_one():
    binaries = random_binaries(25)
    whole = toy_model().predict(*binaries.T)
    alone = Tracks.concatenate([toy_model().predict(*binary) for binary in binaries])
    np.testing.assert_array_equal(whole.values, alone.values)
    batches = Tracks.concatenate(list(toy_model().predict_batches(*binaries.T, batch_size=7)))
    pd.testing.assert_frame_equal(batches.to_frame(), whole.to_frame())
    chosen = toy_model().predict(*binaries.T, columns=["S1_log_L"])
    pd.testing.assert_frame_equal(chosen.to_frame(), whole.to_frame()[["time", "S1_log_L"]])


def test_swapping_the_stars_swaps_the_columns():
    straight, swapped = toy_model().predict([15, 10], [10, 15], 50)
    for name in straight.columns:
        np.testing.assert_array_equal(swapped[other_star(name)], straight[name])
    assert not swapped.outside_grid[0]


def test_a_compact_object_is_never_swapped():
    runs = [
        run._replace(rows={k: v for k, v in run.rows.items() if not k.startswith("S2_log")})
        for run in toy_runs((3, 3, 4))
    ]
    assert TrackInterpolator.fit(grid_of(runs)).predict(10, 20, 50).classes[0] == "beyond_grid"


def test_binaries_without_a_track_keep_their_place_and_outsiders_are_reported(caplog):
    tracks = toy_model().predict([35, 500, 41, 15], [30, 300, 30, 10], [1, 50, 50, 50])
    assert list(tracks.classes) == ["initial_MT", "beyond_grid", "stable_MT", "stable_MT"]
    assert list(tracks.outside_grid) == [False, True, True, False]
    assert list(tracks.lengths > 1) == [False, False, True, True]
    assert list(tracks.to_frame().groupby("binary_index")["S1_mass"].first()) == [35, 500, 41, 15]
    assert np.isnan(tracks[1]["S1_log_L"][0]) and np.isnan(tracks.quality[:2]).all()
    assert "outside_grid: 2 of 4 binaries" in caplog.text


@pytest.mark.parametrize("method", METHODS)
def test_forced_classes_are_used_where_the_grid_has_them(method):
    forced = ["no_MT", "unstable_MT", "initial_MT", "stable_reverse_MT"]
    tracks = toy_model(method).predict([15] * 4, 10, 50, classes=forced)
    assert list(tracks.classes) == [*forced[:3], "stable_MT"]
    assert tracks[0]["lg_mtransfer_rate"].max() == -99


@pytest.mark.parametrize("method", METHODS)
def test_no_binaries_give_no_tracks(method):
    tracks = toy_model(method).predict([], [], [])
    assert len(tracks) == len(tracks.thin()) == len(tracks.at(0.0)) == len(tracks.to_frame()) == 0
    assert tuple(tracks.to_frame()) == toy_model(method).columns


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([15, np.nan], 10, 50), "m1 must be positive and finite, but is nan for binary 1"),
        ((15, -10, 50), "m2 must be positive"),
        ((15, 10, np.inf), "period must be positive"),
        ((15, 10, None), "period must be positive"),
        ((np.ma.masked_equal([15, 16], 16), 10, 50), "nan for binary 1"),
        (("heavy", 10, 50), "m1 must hold numbers"),
        (([15, 16], [10], 50), "arrays of one length"),
        (([[15]], 10, 50), "arrays of one length"),
        ((15, 10, 50, "stable"), "Did you mean 'stable_MT'"),
        ((15, 10, 50, ["no_MT"] * 2), "1 binaries"),
        ((15, 10, 50, None, ["S1_logL"]), "Did you mean 'S1_log_L'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        toy_model().predict(*arguments)


def test_a_result_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(interpolator, "MAX_RESULT_BYTES", 10**5)
    with pytest.raises(InputError, match="predict_batches"):
        toy_model().predict(*random_binaries(100).T)


def test_probabilities_and_neighbours_describe_the_prediction():
    binaries = random_binaries(40)
    chances = toy_model().class_probabilities(*binaries.T)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert list(chances.idxmax(axis=1)) == list(toy_model().predict(*binaries.T).classes)
    tracks, weights = toy_model().neighbours(15, 10, 50)
    assert weights.sum() == pytest.approx(1) and set(tracks.classes) == {"stable_MT"}
