import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import toy_grid as toy
from posydon_tracks import TrackInterpolator
from posydon_tracks.commands.demo import DATA
from posydon_tracks.common.physics.columns import OFF
from posydon_tracks.interpolation.methods import METHODS
from posydon_tracks.interpolation.methods.changepoint_search import changepoints
from posydon_tracks.interpolation.methods.kriging import Kernel, covariances, kriging_weights
from posydon_tracks.interpolation.methods.warp import match_rows
from posydon_tracks.interpolation.tracks.between_rows import transfer_balance
from posydon_tracks.interpolation.validation import validate
from tests.environment import BPASS, needs_data
from tests.tracks.toy import assert_physical, grid_of, toy_grid, toy_model

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_physics_holds_on_every_row(method):
    assert_physical(toy_model(method).predict(*toy.random_binaries(60).T))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(2, 6)),
    scatter=st.sampled_from([0.0, 0.3]),
    method=st.sampled_from(list(METHODS)),
)
def test_physics_holds_on_thin_scattered_and_noisy_grids(seed, shape, scatter, method):
    rng = np.random.default_rng(seed)
    runs = []
    for run in toy.toy_runs(shape):
        m1, m2, period = run.initial * np.exp(scatter * rng.uniform(-1, 0, 3) * [-1, 1, -1])
        run = toy.toy_run(m1, m2, period, int(rng.integers(6, 60)), all_columns=True)
        for name in set(run.rows) - {"time", "lg_mtransfer_rate"}:
            if "Teff" not in name:
                run.rows[name] = run.rows[name] * rng.normal(1, 1e-4, len(run.rows[name]))
        runs.append(run)
    model = TrackInterpolator.fit(grid_of(runs), method)
    near = np.repeat(model.grid.initial, 2, axis=0)[:40]
    binaries = near * np.exp(rng.normal(0, 0.01, near.shape))
    assert_physical(model.predict(*binaries.T, classes="stable_MT"))
    assert_physical(model.predict(*toy.random_binaries(20, seed).T))


@every_method
def test_a_query_at_a_node_gives_its_track(method):
    grid = toy_grid()
    true = grid.tracks()[::7]
    tracks = toy_model(method).predict(*grid.initial[true.binary_index].T)
    assert list(tracks.classes) == list(true.classes)
    np.testing.assert_allclose(tracks.values, true.values, rtol=2e-6, atol=1e-6)


def test_a_query_beside_a_node_gives_nearly_its_track():
    true = toy_grid().tracks()[::11]
    tracks = toy_model().predict(*(toy_grid().initial[true.binary_index] * [1, 1, 1 + 1e-5]).T)
    np.testing.assert_allclose(tracks.values[:, :6], true.values[:, :6], rtol=1e-3)


def test_trends_are_not_followed_far_from_a_class():
    near, far = toy_model().predict(15.0, 10.0, [3500.0, 3.0], classes="no_MT")
    assert far.quality[0] > near.quality[0] + 5
    assert far["time"][-1] < 1.5 * toy_grid().times.max()
    assert far["S1_log_L"][0] == pytest.approx(3 * np.log10(15), abs=0.6)


def test_the_first_row_is_the_binary_itself():
    binaries = toy.random_binaries(50)
    tracks = toy_model().predict(*binaries.T)
    np.testing.assert_array_equal(tracks.values[tracks.offsets[:-1], 1:4], binaries)


def test_a_donor_never_gains_and_no_rate_exceeds_the_grid():
    tracks = toy_model().predict(*toy.random_binaries(200).T, classes="stable_MT")
    assert all(np.all(np.diff(track["S1_mass"]) <= 0) for track in tracks)
    assert all(np.all(np.diff(track["S2_mass"]) >= -1e-12) for track in tracks)
    assert tracks["lg_mtransfer_rate"].max() <= toy_grid().tracks()["lg_mtransfer_rate"].max()


def test_the_rate_adds_up_to_the_mass_lost():
    tracks = toy_model().predict(*toy.random_binaries(100).T)
    stable = tracks[tracks.classes == "stable_MT"]
    balances = [transfer_balance(*track.values[:, [0, 1, 2, 4]].T.copy()) for track in stable]
    assert len(balances) > 30
    assert np.abs(balances).max() < 0.01


def test_one_episode_beside_two_is_not_averaged():
    periods = np.geomspace(4, 60, 40)
    for track in toy_model().predict(15.0, 10.0, periods):
        n_episodes = np.count_nonzero(np.diff(1 * (track["lg_mtransfer_rate"] > OFF)) == 1)
        left = track["S1_mass"][-1] / 15
        assert left == pytest.approx({1: 0.49, 2: 0.39}[n_episodes], abs=0.015)


def test_transfer_episodes_are_matched_to_each_other():
    runs = [toy.toy_run(15.0, 10.0, 40.0, 30), toy.toy_run(15.0, 10.0, 400.0, 47)]
    model = TrackInterpolator.fit(grid_of(runs))
    places = match_rows(model._method.shapes, model.grid.starts, 0, np.array([1]))[0, 0]
    own, other = (np.flatnonzero(run.rows["lg_mtransfer_rate"] > OFF)[[0, -1]] for run in runs)
    assert list(places[own]) == list(other)
    assert np.all(np.diff(places) >= 0)


def test_kriging_agrees_with_a_direct_solution_and_is_exact_for_a_plane():
    rng = np.random.default_rng(0)
    points, point, noise = rng.normal(size=(12, 3)), rng.normal(size=3), rng.uniform(size=12)
    weights = kriging_weights(
        covariances(point, np.arange(12), points, Kernel(1.0, 1.0, 1.0)), noise
    )
    everything = np.vstack([points, point])
    field = -np.sqrt(((everything[:, None] - everything) ** 2).sum(axis=2) + 1)
    system = np.block([[field[:12, :12] + np.diag(noise), np.ones((12, 1))], [np.ones(12), 0]])
    np.testing.assert_allclose(weights, np.linalg.solve(system, [*field[12, :12], 1])[:12])
    steep = Kernel(1.0, 1.0, 1.0, 1e6, (1e6, 0.0))
    weights = kriging_weights(covariances(point, np.arange(12), points, steep), noise)
    np.testing.assert_allclose(weights @ points, point, atol=1e-4)


def test_changepoints_are_chosen_greedily():
    rng = np.random.default_rng(0)
    time, value = np.cumsum(rng.uniform(size=50)), rng.normal(size=50)
    chosen = [0, 49]
    while len(chosen) < 16:
        residual = np.abs(value - np.interp(time, time[chosen], value[chosen]))
        chosen = sorted([*chosen, residual.argmax()])
    np.testing.assert_array_equal(changepoints(time, value, 16), [time[chosen], value[chosen]])


def test_a_short_signal_is_upsampled_and_keeps_its_rows():
    time, value = np.array([0.0, 1.0, 5.0]), np.array([0.0, 3.0, 1.0])
    ages, values = changepoints(time, value, 8)
    assert set(time) <= set(ages) and np.all(np.diff(ages) > 0)
    np.testing.assert_allclose(values, np.interp(ages, time, value))


def test_barycentric_weights_give_back_the_point_or_fall_back_to_one_neighbour():
    model = toy_model("changepoint")
    tracks, weights = model.neighbours(15.0, 10.0, 100.0)
    place = weights @ model.space.points(model.grid.initial[tracks.binary_index])
    np.testing.assert_allclose([place], model.space.points(np.array([[15.0, 10.0, 100.0]])))
    assert model.predict(15.0, 10.0, 3900.0, classes="stable_MT").single_neighbour[0]


def test_the_default_beats_both_peers_on_the_bundled_grid_and_knows_its_worst_tracks():
    result = validate(DATA / "grid.h5", DATA / "validation.h5")
    summary = result.summary().xs("median", level="statistic")
    gain = summary[["changepoint", "nearest"]].min(axis=1) / summary["aligned"]
    assert gain["area"] > 5 and gain["hr_distance"] > 2
    assert gain["overflow_time"] > 1.5 and gain["transferred_mass"] > 5
    assert summary["changepoint"]["area"] < summary["changepoint_idw"]["area"]
    ranked = result.errors.loc["aligned"].sort_values("quality")["area"]
    assert ranked.iloc[-12:].median() > 3 * ranked.iloc[:-12].median()


@needs_data
def test_on_bpass_the_paper_meets_its_criteria_and_the_default_beats_it():
    result = validate(
        BPASS / "grid.h5", BPASS / "validation.h5", ["aligned", "changepoint", "nearest"]
    )
    summary = result.summary().xs("median", level="statistic")
    pointwise = summary[summary.index.str.startswith("pointwise")]
    assert (pointwise["changepoint"] < pointwise["nearest"].clip(upper=0.1)).sum() >= 9
    assert (summary["changepoint"] / summary["aligned"])[["area", "hr_distance"]].min() > 5
