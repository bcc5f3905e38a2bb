"""A warm start from a stock file, and from runs with other priors or targets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.population_file import SETTINGS
from benchmarks.toy_stock_file import write_stock_file
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.settings import SamplingSettings
from posydon_tracks import InputError
from posydon_tracks.analysis import chunks

N, SEED = 1500, 7


def merges(points):
    return (points[:, 0] > 0.8) & (points[:, 2] < 0.2)


def config(path, target="DCO", n=300, seed=SEED, **options):
    settings = SamplingSettings(target, warm_start=path and str(path))
    return RunConfig(settings, SETTINGS | options | {"number_of_binaries": n}, 1.0, seed)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    path = tmp_path_factory.mktemp("stock") / "stock.h5"
    return path, write_stock_file(path, N, merges, SEED)


def edited(stock, tmp_path, **changes):
    """A copy of the stock file in which each named table has gone through a function."""
    with pd.HDFStore(stock[0], "r") as old, pd.HDFStore(tmp_path / "edited.h5") as new:
        for key in old:
            new.append(key, changes.get(key[1:], pd.DataFrame)(old[key]))
    return tmp_path / "edited.h5"


def test_only_a_file_that_explored_the_whole_prior_is_trusted_fully(stock, tmp_path):
    write_stock_file(tmp_path / "heavy.h5", N, merges, SEED, primary_mass_min=12.0)
    trusts = [
        config(path).new_sampler().method.stale_trust for path in (stock[0], tmp_path / "heavy.h5")
    ]
    assert trusts[0] == 1 > trusts[1]


def test_a_stock_file_gives_the_quantiles_of_its_births_and_kicks(stock, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 1001)
    path, points = stock
    learnt = config(path, ["DCO", "BBH", "XRB"]).warm_start
    assert (learnt.hits == np.c_[merges(points), np.zeros(N), np.ones(N)]).all()
    assert learnt.stale.all()
    assert learnt.from_prior.all()
    speeds = [3, 7]
    np.testing.assert_allclose(*(np.delete(p, speeds, 1) for p in (learnt.points, points)), 1e-6)
    assert np.std(learnt.points[:, speeds] - points[:, speeds], axis=0).max() < 0.06
    assert stats.kstest(learnt.points, "uniform").pvalue.min() > 1e-3


def test_the_kicks_of_old_files_and_of_swapped_stars_are_read_alike(stock, tmp_path):
    def swapped(table):
        return table.rename(columns=lambda n: {"S1": "S2", "S2": "S1"}.get(n[:2], n[:2]) + n[2:])

    def as_in_version_2_1(table):
        names = table.filter(like="natal_kick").columns
        arrays = {name: f"{name[:2]}_natal_kick_array_{i % 4}" for i, name in enumerate(names)}
        return swapped(table.rename(columns=arrays))

    old = config(edited(stock, tmp_path, oneline=as_in_version_2_1, history=swapped)).warm_start
    np.testing.assert_allclose(old.points, config(stock[0]).warm_start.points, atol=0.011)


def test_electron_capture_kicks_are_ranked_among_themselves(stock, tmp_path):
    def weaken(table):
        is_weak = table.index % 4 == 0
        speed = table["S1_natal_kick_velocity"] * np.where(is_weak, 20 / 265, 1)
        kinds = np.where(is_weak, "ECSN", "CCSN")
        return table.assign(S1_natal_kick_velocity=speed, S1_SN_type=kinds)

    learnt = config(edited(stock, tmp_path, oneline=weaken)).warm_start
    assert np.std(learnt.points - stock[1], axis=0).max() < 0.06


@pytest.mark.parametrize(
    "options",
    [
        {"primary_mass_scheme": "Salpeter", "primary_mass_min": 15.0, "orbital_period_max": 100.0},
        {"orbital_scheme": "separation", "binary_fraction_const": 0.7},
        {"orbital_period_scheme": "Moe+17-PsandQs", "eccentricity_scheme": "thermal"},
    ],
)
def test_binaries_keep_their_births_under_another_prior(stock, options):
    new, old = config(stock[0], **options), config(None).prior.transform(stock[1])
    found = new.prior.transform(new.warm_start.points)
    order = np.argsort(old["S1_mass"])
    same = order[np.searchsorted(old["S1_mass"][order], found["S1_mass"] * (1 - 1e-9))]
    for name in ("S1_mass", "S2_mass", "orbital_period"):
        np.testing.assert_allclose(found[name], old[name][same], rtol=1e-6)
    assert (new.warm_start.hits[:, 0] == merges(stock[1])[same]).all()
    if "eccentricity_scheme" in options:  # The file's circular orbits say nothing about these.
        assert stats.kstest(found["eccentricity"] ** 2, "uniform").pvalue > 1e-3
    if "primary_mass_min" in options:  # It covers all of this prior.
        assert len(same) == ((old["S1_mass"] > 15) & (old["orbital_period"] < 100)).sum()
        assert new.warm_start.weights.mean() == pytest.approx(1, abs=0.15)


def test_a_run_with_the_entropy_of_the_stock_file_is_unbiased_and_better(stock):
    def run(path, seed):
        sampler = config(path, seed=seed).new_sampler()
        while not sampler.done:
            draws = sampler.ask()
            sampler.tell(draws, merges(draws.points))
        assert not np.isin(sampler.record.points.round(12), stock[1].round(12)).any()
        return sampler.result().rate / 0.04 - 1

    warm, cold = (np.array([run(p, SEED + i) for i in range(12)]) for p in (stock[0], None))
    assert abs(warm.mean()) < 3 * warm.std() / np.sqrt(len(warm))
    assert np.mean(warm**2) < np.mean(cold**2)


def test_near_misses_and_failures_are_learnt_too(stock, tmp_path):
    def go_back_in_time(table):
        return table.assign(time=table["time"].mask((table.index == 1) & (table["time"] > 1e8), 1))

    path = edited(
        stock, tmp_path, oneline=lambda t: t.assign(FAILED=t.index == 0), history=go_back_in_time
    )
    learnt = config(path, {"kind": "XRB", "limits": ["orbital_period > 1e4", "age > 0"]}).warm_start
    period = config(None).prior.transform(stock[1])["orbital_period"]
    assert learnt.failed.sum() == 1
    assert np.isneginf(learnt.closeness[:2]).all()
    np.testing.assert_allclose(learnt.closeness[2:, 0], period[2:] / 1e3 - 10)


def test_a_target_that_needs_an_unsaved_column_is_refused_by_that_name(stock):
    with pytest.raises(InputError, match=r"warm_start: .*cannot tell a XRB.*log_L"):
        _ = config(stock[0], {"kind": "XRB", "limits": "donor_log_L > 4"}).warm_start


def test_a_pruned_run_answers_another_target_from_the_histories_that_it_kept(stock, tmp_path):
    earlier, is_hit = config(None, n=N), merges(stock[1])
    draws = earlier.new_sampler().ask(1)[np.zeros(N, int)]
    draws.points[:], draws.index[:] = stock[1], np.arange(N)
    columns = earlier.columns(draws, earlier.targets.miss())
    columns |= dict.fromkeys(["sampling_hit", "sampling_hit_DCO", "sampling_complete"], is_hit)
    path = edited(
        stock,
        tmp_path,
        oneline=lambda table: table.assign(**columns),
        history=lambda table: table.replace({"END": "CUT_SHORT"}),
    )
    heavy = {"kind": "DCO", "limits": "heavier_mass > 20", "name": "heavy"}
    unsaved = {"kind": "DCO", "limits": "S1_spin > 0.5"}
    learnt = config(path, [heavy, unsaved]).warm_start
    hole_mass = pd.read_hdf(path, "history")["S2_mass"].to_numpy()[3::4]
    assert (learnt.hits == np.c_[is_hit & (hole_mass > 20), is_hit]).all()
    assert (learnt.points == stock[1]).all()


def test_a_stock_file_that_the_run_would_replace_is_refused(stock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = edited(stock, tmp_path).rename("1e+00_Zsun_population.h5")
    with pytest.raises(InputError, match="would write over"):
        _ = config(path).warm_start
