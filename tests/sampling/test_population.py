import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.toy_posydon import RATE, mean_mass
from posydon_sampling.population import read_population
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.draw_queue import SingleJob
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.populations.tally import tally_columns
from posydon_tracks.common.populations.weights import weights_per_solar_mass
from tests.sampling.populations import (
    oneline_table,
    sampled_ini,
    simulate_run,
    toy_config,
    write_population,
)


def sampled(n=600, **changes):
    config = toy_config(number_of_binaries=n, **changes)
    return oneline_table(config, simulate_run(SingleJob(config)))


@pytest.fixture(scope="module")
def oneline():
    return sampled()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "population.h5"


@pytest.mark.parametrize("binary_fraction", [1.0, 0.7])
def test_rate_per_solar_mass_is_the_exact_one_over_many_seeds(binary_fraction, path):
    rates = []
    for seed in range(12):
        rows = sampled(
            entropy=seed, binary_fraction_const=binary_fraction, settings={"method": "stroopwafel"}
        )
        weights = weights_per_solar_mass(write_population(path, rows))
        rates.append(weights[rows["sampling_hit"]].sum())
    exact = RATE * binary_fraction / mean_mass(binary_fraction)
    assert abs(np.mean(rates) - exact) < 3.5 * np.std(rates) / np.sqrt(len(rates) - 1)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), kept=st.floats(0.01, 1))
def test_any_selection_keeps_its_weights(oneline, tmp_path_factory, seed, kept):
    path = tmp_path_factory.mktemp("selection") / "population.h5"
    rows = oneline.sample(frac=kept, random_state=seed)
    (population,) = read_population(write_population(path, rows, evolved=oneline))
    expected = rows["sampling_weight"].to_numpy() / (600 * mean_mass())
    np.testing.assert_allclose(population.weights_per_solar_mass, expected, rtol=1e-9)
    rate = expected[rows["sampling_hit"]].sum() * mean_mass()
    assert population.result.rate == pytest.approx(rate)
    assert population.is_selection == (len(rows) < 600)


def test_a_table_saved_again_by_pandas_keeps_its_weights(oneline, path):
    expected = weights_per_solar_mass(write_population(path, oneline))
    pd.read_hdf(path, "oneline").to_hdf(path, key="oneline")
    pd.testing.assert_series_equal(weights_per_solar_mass(path), expected)


@pytest.mark.parametrize("column", ["metallicity", "S2_mass_i", "sampling_share"])
def test_a_column_that_weights_need_is_named(oneline, path, column):
    with pytest.raises(InputError, match=f"no column '{column}'"):
        read_population(write_population(path, oneline.drop(columns=column), evolved=oneline))


def test_a_damaged_block_is_one_message(oneline, path):
    oneline.to_hdf(write_population(path, oneline), key="oneline", format="table", complevel=1)
    with h5py.File(path, "r+") as file:
        file["oneline/table"].id.write_direct_chunk((0,), b"not compressed")
    with pytest.raises(InputError, match="is damaged"):
        read_population(path)


def test_selection_of_the_hits_has_the_whole_runs_error(oneline, path):
    whole = read_population(write_population(path, oneline))[0].result
    hits = oneline[oneline["sampling_hit"]]
    selection = read_population(write_population(path, hits, evolved=oneline))[0].result
    assert selection.rate_error == pytest.approx(whole.rate_error, rel=0.05)


def test_appended_runs_add_their_draws_at_each_metallicity(oneline, path):
    evolved = pd.concat([oneline, sampled(100, entropy=2), sampled(50, metallicities=[0.1])])
    rows = evolved[evolved["sampling_index"] < 20]
    poor, solar = read_population(write_population(path, rows, evolved))
    assert (poor.metallicity, poor.simulated_mass) == pytest.approx((0.1, 50 * mean_mass()))
    assert (solar.metallicity, solar.simulated_mass) == pytest.approx((1, 700 * mean_mass()))


def test_merge_without_a_task_is_normalised_by_the_draws_it_has(oneline, path, caplog):
    rows = oneline[oneline["sampling_index"] % 3 > 0]
    (population,) = read_population(write_population(path, rows))
    assert population.simulated_mass == pytest.approx(rows["sampling_share"].sum() * mean_mass())
    assert population.result.n == 400
    assert "400 of 600 draws" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: pd.concat([rows, rows[:5]]), "twice"),
        (lambda rows: pd.concat([rows, sampled(20, primary_mass_min=9)]), "different priors"),
        (lambda rows: pd.concat([rows[20:], sampled(20)]), "same seed"),
        (lambda rows: rows.drop(columns="sampling_weight"), "lost its sampling_weight"),
    ],
)
def test_file_that_would_give_a_wrong_rate_is_refused(oneline, path, spoil, message):
    with pytest.raises(InputError, match=message):
        weights_per_solar_mass(write_population(path, spoil(oneline)))


def with_tally_up_to(rows, n_drawn):
    """Return rows as the hook leaves them if the last one comes from an earlier generation."""
    drawn = rows[:n_drawn]
    mass = drawn[["S1_mass_i", "S2_mass_i"]].to_numpy().sum()
    return drawn.assign(**tally_columns(n_drawn, mass))


@pytest.mark.parametrize(
    "tally",
    [
        lambda rows: rows,
        lambda rows: with_tally_up_to(rows, 450),
        lambda rows: rows.drop(columns=rows.filter(like="sampling_tally").columns),
    ],
    ids=["whole", "of an earlier generation", "none, as in release 0.1.0"],
)
def test_a_selection_is_weighted_only_if_it_comes_from_the_runs_that_it_shows(path, tally):
    run, other = (sampled(entropy=seed, settings={"method": "prior"}) for seed in (1, 2))
    hits = tally(run).query("sampling_hit")[-12:].assign(S1_mass_i=25.0, S2_mass_i=15.0)
    weights = weights_per_solar_mass(write_population(path, hits, evolved=run))
    np.testing.assert_allclose(weights, 1 / (600 * mean_mass()))
    for evolved, message in [(run[::2], "lacked some tasks"), (pd.concat([run, other]), "a row")]:
        with pytest.raises(InputError, match=message):
            weights_per_solar_mass(write_population(path, hits, evolved))


def test_one_lost_draw_in_600_is_noticed_in_a_selection(oneline, path):
    with pytest.raises(InputError, match="lacked some tasks"):
        read_population(write_population(path, oneline[:50], evolved=oneline[:-1]))


def test_a_few_early_rows_do_not_vouch_for_a_whole_run(oneline, path):
    rows = with_tally_up_to(oneline, 100).query("sampling_hit").assign(S1_mass_i=140.0)
    with pytest.raises(InputError, match="highest sampling_index"):
        read_population(write_population(path, rows, evolved=oneline))


def test_what_is_no_population_is_refused(oneline, path):
    with pytest.raises(InputError, match="no file"):
        read_population(path)
    oneline.to_hdf(path, key="other")
    with pytest.raises(InputError, match="no oneline table"):
        read_population(path)
    path.write_bytes(write_population(path, oneline).read_bytes()[:5000])
    with pytest.raises(InputError, match="no HDF5 file, or not a whole one"):
        read_population(path)


@pytest.mark.parametrize("source", ["previous", "1e+00_Zsun_population.h5"])
def test_warm_start_finds_hits_from_the_first_draw(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = sampled(1500, settings={"method": "stroopwafel"})
    write_population("1e+00_Zsun_population.h5", earlier)
    ini = sampled_ini(
        ["DCO", "BBH"], {"warm_start": source}, metallicities=[1.0, 0.1], number_of_binaries=100
    )
    assert simulate_run(SingleJob(RunConfig.from_ini(ini)[1])).hits.mean() > 2 * RATE


def test_warm_start_with_the_same_seed_repeats_no_draw(path):
    earlier = sampled(50, settings={"method": "prior"})
    write_population(path, earlier)
    later = sampled(50, settings={"method": "prior", "warm_start": str(path)})
    for column in ("S1_mass_i", "sampling_run"):
        assert not set(earlier[column]) & set(later[column])


def test_warm_start_from_something_else_is_refused(oneline, path):
    def start(**options):
        SingleJob(toy_config(settings={"warm_start": str(path)}, **options))

    with pytest.raises(InputError, match="warm_start: There is no file"):
        start()
    write_population(path, oneline)
    with pytest.raises(InputError, match=r"No binary of .* lies within the ranges"):
        start(orbital_separation_min=2e4, orbital_separation_max=3e4)
    write_population(path, oneline[:50], evolved=oneline)
    with pytest.raises(InputError, match="is a selection"):
        start()
