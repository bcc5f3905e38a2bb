"""Files of real POSYDON jobs that hold part of a population, with made-up physics."""

import contextlib
import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks import toy_posydon
from benchmarks.common import run_stock_job
from benchmarks.toy_posydon import select_mergers, toy_ini
from posydon_sampling import Target, calculate_model_weights, read_population, run_population
from posydon_tracks import InputError, TimeSeries, luminosity_function, weights_per_solar_mass
from posydon_tracks.ini.history_columns import SELECTED_BINARY_COLUMNS, SELECTED_STAR_COLUMNS
from tests.environment import needs_posydon
from tests.sampling.populations import sampled_ini

pytestmark = [needs_posydon, pytest.mark.filterwarnings("ignore")]
N, SHINES = 60, 2e6


class Life(toy_posydon.Step):
    """Stars merge, or shine as an X-ray binary and then fail, merge as black holes or end."""

    def __call__(self, binary):
        if binary.event == "ZAMS":
            binary.luck, binary.time, binary.event = self.RNG.random(), 1e6, None
            if binary.luck < 0.3:
                binary.state, binary.event = "merged", "oMerging1"
                return
            binary.star_1.state, binary.state, binary.lg_mtransfer_rate = "BH", "RLO2", -8.0
            binary.star_2.state = "H-rich_Shell_H_burning"  # A light dwarf would be pruned.
            for _ in range(2):
                binary.append_state()
                binary.time += SHINES / 2
        elif binary.state == "merged" and binary.star_1.state != "NS":
            binary.star_1.state, binary.star_1.mass, binary.time = "NS", 1.4, 1e7
        elif binary.state != "RLO2" or 0.5 < binary.luck < 0.7:
            binary.event = "END"
        elif binary.luck > 0.7:
            raise ArithmeticError("made to fail")
        else:
            binary.star_2.state, binary.state, binary.event = "BH", "contact", "CO_contact"
            binary.time = self.merger_time(binary)

    def merger_time(self, binary):
        return binary.time


class LifeWithWrongClock(Life):
    def merger_time(self, binary):
        return 0.02


def run(folder, target, step="Life", keep_histories="hits", **options):
    settings = {"method": "prior", "keep_histories": keep_histories, "max_failed_share": 1}
    ini = sampled_ini(target, settings | {"prune": True}, number_of_binaries=N, **options)
    ini.set("step_HMS_HMS", "import", [__name__, step])
    ini.set(
        "extra_hooks", "import_2", ["posydon.binary_evol.simulationproperties", "StepNamesHooks"]
    )
    ini.set("extra_hooks", "absolute_import_2", None)
    ini.set("extra_hooks", "kwargs_2", {})
    ini.set("BinaryStar_output", "only_select_columns", list(SELECTED_BINARY_COLUMNS))
    ini.set("BinaryStar_output", "extra_columns", {"step_names": "string"})
    for star in "12":
        ini.set(f"SingleStar_{star}_output", "only_select_columns", list(SELECTED_STAR_COLUMNS))
    with contextlib.chdir(folder):
        ini.write("params.ini")
        return folder / run_population("params.ini")[0]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("whole"), "XRB", keep_histories="all")


@pytest.fixture(scope="module")
def xrb_run(tmp_path_factory):
    return run(tmp_path_factory.mktemp("xrb"), "XRB")


@pytest.fixture(scope="module")
def bbh_run(tmp_path_factory):
    return run(tmp_path_factory.mktemp("bbh"), "BBH")


def opened(path, copy=None):
    from posydon.popsyn.synthetic_population import Population

    return Population(str(shutil.copy(path, copy) if copy else path))


def hits_of(path):
    return pd.read_hdf(path, "oneline").query("sampling_hit").index.tolist()


def select_xrbs(history, oneline, channels):
    first = history[history["state"] == "RLO2"].groupby(level=0)[["time"]].first()
    return first.join(oneline["metallicity"])


def rate(population, select, **options):
    transients = population.create_transient_population(select, "events")
    return calculate_model_weights(transients, "own", "simulated", **options)["own"].sum()


def test_failed_binaries_count_until_they_fail_whichever_histories_are_kept(whole, xrb_run):
    history, failed = pd.read_hdf(whole, "history"), pd.read_hdf(whole, "oneline")["FAILED"] > 0
    shone = (history["state"] == "RLO2").groupby(level=0).any()
    assert (failed & shone).sum() > 5
    expected = SHINES * shone.sum() / (N * toy_posydon.mean_mass())
    for path in (whole, xrb_run):
        table = luminosity_function(path, per="simulated", luminosities=1e36)
        assert table["total"].item() == pytest.approx(expected)
    now = TimeSeries(xrb_run, binaries="kept").at_age(2e6)
    assert now.index.equals(shone.index[shone])
    assert set(now["status"]) == {"evolving"}


def test_the_hits_alone_do_not_pass_for_all_xray_binaries(xrb_run, tmp_path):
    population, options = opened(xrb_run, tmp_path), {"per": "simulated", "luminosities": 1e36}
    failed = pd.read_hdf(xrb_run, "oneline").query("FAILED > 0").index.tolist()
    for name, chosen in {"hits.h5": [], "kept.h5": failed}.items():
        population.export_selection(sorted(hits_of(xrb_run) + chosen), str(tmp_path / name))
    with pytest.raises(InputError, match="with FAILED too"):
        luminosity_function(tmp_path / "hits.h5", selection_is_complete=True, **options)
    found = luminosity_function(tmp_path / "kept.h5", selection_is_complete=True, **options)
    assert found["total"].item() == pytest.approx(
        luminosity_function(xrb_run, **options)["total"].item(), rel=1e-12
    )


def test_failed_binaries_whose_rows_the_first_release_dropped_are_noticed(xrb_run, tmp_path):
    path = shutil.copy(xrb_run, tmp_path)
    with pd.HDFStore(path) as store:
        history, oneline = store["history"], store["oneline"]
        is_end = ~history.index.duplicated() | ~history.index.duplicated(keep="last")
        history = history[is_end | (oneline["FAILED"][history.index] == 0).to_numpy()]
        store.put("history", history, format="table")
        store.put("oneline", oneline.assign(sampling_complete=oneline["sampling_hit"]), "table")
    with pytest.raises(InputError, match=f"histories of {oneline['FAILED'].sum()} binaries"):
        luminosity_function(path)
    for source in (path, history):
        assert TimeSeries(source, binaries="kept").at_age(2e6).index.tolist() == hits_of(path)


def test_a_run_for_one_target_gives_no_rate_of_anything_else(whole, bbh_run, tmp_path):
    everything, pruned = opened(whole, tmp_path / "a.h5"), opened(bbh_run, tmp_path / "b.h5")
    pruned.export_selection(hits_of(bbh_run), str(tmp_path / "hits.h5"))
    for population in (pruned, opened(tmp_path / "hits.h5")):
        with pytest.raises(InputError, match=r"its target \(BBH\).*within_target=True"):
            rate(population, select_xrbs)
        with pytest.raises(InputError, match="within_target=True"):
            weights_per_solar_mass(population.filename)
        found = rate(population, select_mergers, within_target=True)
        assert found == pytest.approx(rate(everything, select_mergers))
        assert found == pytest.approx(len(hits_of(bbh_run)) / (N * toy_posydon.mean_mass()))
    with pytest.raises(InputError, match="does not lie within the target"):
        rate(pruned, lambda _, rows, __: rows[["metallicity"]].assign(time=1.0), within_target=True)
    with pytest.raises(InputError, match="did not keep this history"):
        pd.read_hdf(bbh_run, "history").groupby(level=0).apply(Target("XRB"))


def test_events_that_lost_their_binary_index_get_no_other_binaries_weights(whole, tmp_path):
    with pytest.raises(InputError, match="not indexed by binary index"):
        rate(opened(whole, tmp_path), lambda *rows: select_mergers(*rows).reset_index(drop=True))


def test_a_binary_that_was_given_up_has_no_final_values(whole, xrb_run):
    oneline, truth = (pd.read_hdf(path, "oneline") for path in (xrb_run, whole))
    stopped = oneline["event_f"] == "CUT_SHORT"
    assert set(truth.loc[stopped, "S1_state_f"]) == {"NS"}
    assert oneline.loc[stopped, ["S1_state_f", "S1_mass_f"]].isna().all(axis=None)
    assert oneline.loc[~stopped, "S1_mass_f"].equals(truth.loc[~stopped, "S1_mass_f"])


def test_a_binary_whose_clock_runs_backwards_fails_and_is_no_hit(bbh_run, tmp_path):
    path = run(tmp_path, {"kind": "BBH", "limits": "delay_time < 1e6"}, "LifeWithWrongClock")
    errors = pd.read_hdf(path, "sampling_failures")["error"]
    assert errors.index[errors.str.contains("to 0.02 yr")].tolist() == hits_of(bbh_run)
    assert hits_of(path) == []


def test_a_run_that_is_appended_without_a_row_is_noticed(bbh_run, tmp_path):
    first, second = opened(bbh_run, tmp_path / "a.h5"), opened(run(tmp_path, "BBH", entropy=2))
    for name, rows in (("none.h5", []), ("one.h5", [N - 1])):
        first.export_selection(hits_of(bbh_run), str(tmp_path / name))
        second.export_selection(rows, str(tmp_path / name), append=True)
    with pytest.raises(InputError, match="appended without a row"):
        weights_per_solar_mass(tmp_path / "none.h5", within_target=True)
    weights = weights_per_solar_mass(tmp_path / "one.h5", within_target=True)
    np.testing.assert_allclose(weights, 1 / (2 * N * toy_posydon.mean_mass()))


def test_a_selection_from_a_merge_that_lacks_a_task_is_refused(tmp_path, monkeypatch):
    from posydon.popsyn.synthetic_population import PopulationRunner

    monkeypatch.chdir(tmp_path)
    sampled_ini(number_of_binaries=12).write("params.ini")
    for key, value in {"JOB_ID": 7, "TASK_ID": 0, "TASK_MIN": 0, "TASK_COUNT": 2}.items():
        monkeypatch.setenv(f"SLURM_ARRAY_{key}", str(value))
    runner = PopulationRunner("params.ini")
    runner.binary_populations[0].evolve(optimize_ram=True)
    runner.merge_parallel_runs(runner.binary_populations[0])
    merged = "1e+00_Zsun_population.h5"
    np.testing.assert_allclose(weights_per_solar_mass(merged), 1 / (6 * toy_posydon.mean_mass()))
    opened(merged).export_selection([0, 3], "part.h5")
    with pytest.raises(InputError, match="lacked some tasks"):
        read_population("part.h5")


def test_a_short_list_of_chosen_binaries_gets_no_weights_per_solar_mass(tmp_path):
    listed = tmp_path / "chosen.csv"
    listed.write_text("m1,m2,separation,e\n9.1,4.2,50.3,0\n21.7,9.9,700.1,0\n12.4,11.5,3000.8,0\n")
    ini = toy_ini(number_of_binaries=3, read_samples_from_file=str(listed))
    path = run_stock_job(ini, tmp_path)
    assert pd.read_hdf(path, "oneline")["S1_mass_i"].tolist() == [9.1, 21.7, 12.4]
    for call in (weights_per_solar_mass, luminosity_function):
        with pytest.raises(InputError, match="read_samples_from_file"):
            call(path)
