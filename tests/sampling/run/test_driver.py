"""The driver with a cheap simulator: workers, kills, resume, extension and refusals."""

import contextlib
import logging
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from benchmarks.cheap_run import EXACT_RATE, BallSimulator, cheap_ini
from posydon_sampling.population import read_population
from posydon_sampling.run import checkpoint, generations, progress
from posydon_sampling.run.population_file import read_description
from posydon_sampling.run.run import run_metallicities
from posydon_sampling.run.simulator import Outcomes
from posydon_tracks.common.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

N = 1500
FILE = Path("1e+00_Zsun_population.h5")
FOLDER = Path("1e+00_Zsun_checkpoint")
COMMAND = [sys.executable, "-m", "benchmarks.cheap_run", str(N), "--method", "stroopwafel"]


def ini_for(n=N, **settings):
    return cheap_ini(n, **{"method": "stroopwafel"} | settings)


def run(ini=None, simulator=BallSimulator, **options):
    [path] = run_metallicities(ini or ini_for(), simulator, **options)
    return tables(path)


def tables(path=FILE):
    names = ("oneline", "history", "mass_per_metallicity", "ini_parameters")
    return {name: pd.read_hdf(path, name) for name in names}


def assert_same(found, expected):
    for name, table in expected.items():
        pd.testing.assert_frame_equal(found[name], table, check_exact=True)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("undisturbed")):
        return run()


def in_child(action):
    child = multiprocessing.get_context("fork").Process(target=action)
    child.start()
    return child


def test_the_file_holds_each_draw_once_with_weights_that_give_the_rate(undisturbed):
    oneline, history = undisturbed["oneline"], undisturbed["history"]
    assert list(oneline.index) == list(range(N))
    assert history.index.is_monotonic_increasing
    assert list(history.groupby(level=0).size()) == list(np.where(oneline["sampling_hit"], 10, 2))
    assert list(history.groupby(level=0)["S1_mass"].first()) == list(oneline["S1_mass_i"])
    assert oneline["sampling_generation"].max() > 0
    run()
    [population] = read_population(FILE)
    assert not population.is_selection
    assert abs(population.result.rate - EXACT_RATE) < 4 * population.result.rate_error
    assert read_description(FILE)["seed"] == 1


@pytest.mark.parametrize("workers", [2, 4])
def test_workers_and_batch_sizes_change_nothing(undisturbed, workers, monkeypatch):
    monkeypatch.setattr(generations, "LARGEST_BATCH", 3)
    monkeypatch.setattr(checkpoint, "BLOCK_BYTES", 30_000)
    assert_same(run(workers=workers), undisturbed)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_any_executor_gives_the_same_file(undisturbed, pool):
    with pool(2) as executor:
        assert_same(run(executor=executor, workers=2), undisturbed)


@pytest.mark.skipif(not shutil.which("mpiexec"), reason="needs mpiexec")
def test_mpi_ranks_give_the_same_file(undisturbed):
    if subprocess.run([sys.executable, "-c", "import mpi4py.MPI"], check=False).returncode:
        pytest.skip("needs mpi4py and its MPI library")
    subprocess.run(["mpiexec", "-n", "3", *COMMAND, "--mpi"], check=True, timeout=300)
    assert_same(tables(), undisturbed)


class Slow(BallSimulator):
    def simulate(self, draws):
        time.sleep(0.002 * len(draws))
        return super().simulate(draws)


def test_twenty_kills_lose_nothing_and_count_nothing_twice(undisturbed, monkeypatch):
    monkeypatch.setattr(checkpoint, "SHORTEST_WAIT", 0.02)
    monkeypatch.setattr(generations, "LARGEST_BATCH", 10)
    exits = []
    for delay in np.random.default_rng(0).uniform(0.01, 0.2, 20):
        child = in_child(lambda: run_metallicities(ini_for(), Slow, workers=2))
        child.join(delay)
        child.kill()
        child.join()
        exits.append(child.exitcode)
    assert set(exits) <= {0, -signal.SIGKILL}
    assert exits[0] == -signal.SIGKILL
    assert_same(run(), undisturbed)
    assert not list(Path().rglob("*.partial.*"))


class KilledTwice(BallSimulator):
    def simulate(self, draws):
        for index in (700, 1400):
            if index in draws.index and not Path(str(index)).exists():
                Path(str(index)).touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return super().simulate(draws)


def test_a_killed_worker_costs_no_binary(undisturbed):
    assert_same(run(simulator=KilledTwice, workers=2), undisturbed)
    assert Path("700").exists()


class Deadly(BallSimulator):
    def simulate(self, draws):
        if 30 in draws.index:
            os._exit(3)
        if 60 in draws.index:
            time.sleep(600)
        return super().simulate(draws)


@pytest.mark.parametrize("remote", [False, True])
def test_a_binary_that_hangs_or_crashes_fails_alone(remote):
    with ProcessPoolExecutor(1) if remote else contextlib.nullcontext() as executor:
        found = run(ini_for(100, binary_time_limit=1), Deadly, workers=2, executor=executor)
    assert list(found["oneline"].query("FAILED == 1").index) == [30, 60]
    assert dict(pd.read_hdf(FILE, "sampling_failures")["error"]) == {
        30: "Crashed its worker (exit status 3)",
        60: "Not finished within binary_time_limit = 1 s",
    }


class KillsItsExecutor(BallSimulator):
    def simulate(self, draws):
        if 900 in draws.index:
            os.kill(os.getppid(), signal.SIGKILL)
        return super().simulate(draws)


def test_a_broken_executor_leaves_a_run_that_goes_on(undisturbed):
    with ProcessPoolExecutor(1) as executor, pytest.raises(OSError, match="Start the run again"):
        run(simulator=KillsItsExecutor, executor=executor, workers=1)
    assert_same(run(), undisturbed)


@pytest.mark.parametrize("limit", [3_000, 30_000, 100_000, 150_000])
def test_a_full_disk_is_an_error_and_loses_nothing(undisturbed, limit):
    def run_with_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises(OSError, match=r"too large|full"):
            run()

    child = in_child(run_with_small_files)
    child.join()
    assert child.exitcode == 0
    assert not FILE.exists()
    assert_same(run(), undisturbed)


class MostlyFailing(BallSimulator):
    def simulate(self, draws):
        if draws.index[-1] > 400:
            raise AssertionError("The run should have stopped by now.")
        return Outcomes.join([self.one(draws[i : i + 1]) for i in range(len(draws))])

    def one(self, draw):
        [index] = draw.index
        if index % 5 == 0:
            return super().simulate(draw)
        return self.abandon(draw, "Rare" if index % 5 == 1 else f"Mass {index / 7} is off the grid")


def test_mass_failure_stops_early_with_the_commonest_error():
    with pytest.raises(InputError, match=r"binaries failed.* is off the grid"):
        run(simulator=MostlyFailing)
    assert not FILE.exists()


def test_log_lines_show_hits_rate_failures_and_time_left(caplog, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    with caplog.at_level(logging.INFO):
        run()
    last = [line for line in caplog.messages if line.endswith(" left")][-1]
    assert all(part in last for part in ("1,500 of 1,500", " hits, rate ", "(95%: ", "0 failed"))


class Untouchable(BallSimulator):
    def load(self):
        raise InputError("Loaded")


def test_a_finished_run_is_left_alone():
    run()
    before = FILE.stat().st_mtime_ns
    run(ini_for(binary_time_limit=5, prune=True), Untouchable)
    shutil.rmtree(FOLDER)
    run(simulator=Untouchable)
    assert FILE.stat().st_mtime_ns == before
    with pytest.raises(InputError, match="which is gone"):
        run(ini_for(2 * N))


def test_a_run_that_cannot_load_leaves_nothing():
    with pytest.raises(InputError, match="Loaded"):
        run(simulator=Untouchable)
    assert not list(Path().iterdir())


def test_changed_settings_are_refused_by_name_unless_overwritten():
    run()
    with pytest.raises(InputError, match=r"target was 'DCO' and is now 'XRB'"):
        run(ini_for(target="XRB"))
    with pytest.raises(InputError, match="can only grow"):
        run(ini_for(N - 1))
    assert "sampling_hit_XRB" in run(ini_for(100, target="XRB"), overwrite=True)["oneline"]


def test_a_changed_target_function_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("driver_target.py").write_text("def hit(rows):\n    return True\n")
    target = {"function": "driver_target:hit"}
    run(ini_for(50, target=target))
    Path("driver_target.py").write_text("def hit(rows):\n    return False\n")
    with pytest.raises(InputError, match="driver_target:hit was"):
        run(ini_for(100, target=target))


def test_a_changed_table_of_ages_is_refused():
    def run_with(ages, n):
        Path("ages.txt").write_text(ages)
        ini = ini_for(n)
        ini.set("BinaryPopulation_options", "star_formation", "custom_linear")
        ini.set("BinaryPopulation_options", "custom_ages_file", "ages.txt")
        run(ini)

    run_with("0 1\n1e9 1\n", 50)
    with pytest.raises(InputError, match="custom_ages_file was"):
        run_with("0 1\n2e9 1\n", 100)


def test_another_runs_file_is_never_overwritten_unasked():
    pd.DataFrame({"a": [1]}).to_hdf(FILE, key="oneline")
    with pytest.raises(InputError, match="comes from another run"):
        run()
    assert list(Path().iterdir()) == [FILE]
    assert len(run(overwrite=True)["oneline"]) == N


def test_a_run_without_a_seed_goes_on_with_its_first_and_overwrite_draws_anew():
    ini = ini_for(200)
    ini.set("BinaryPopulation_options", "entropy", None)
    first = run(ini)
    FILE.unlink()
    assert_same(run(ini, Untouchable), first)
    assert not run(ini, overwrite=True)["oneline"].equals(first["oneline"])


def test_a_larger_budget_extends_the_run_and_keeps_tables_added_to_the_file(undisturbed):
    run()
    pd.DataFrame({"a": [1]}).to_hdf(FILE, key="transients/mine")
    oneline = run(ini_for(2 * N))["oneline"]
    assert oneline["S1_mass_i"][:N].equals(undisturbed["oneline"]["S1_mass_i"])
    assert oneline["sampling_share"].sum() == pytest.approx(2 * N)
    result = read_population(FILE)[0].result
    assert oneline.eval("sampling_weight * sampling_hit").mean() == pytest.approx(result.rate)
    assert abs(result.rate - EXACT_RATE) < 4 * result.rate_error
    assert len(pd.read_hdf(f"{FILE.stem}_{N}.h5", "transients/mine")) == 1


@pytest.mark.parametrize("rule", [{"stop_at_hits": 50}, {"stop_at_relative_error": 0.1}])
def test_a_stop_rule_ends_the_run_with_weights_for_the_draws_made(rule):
    found = run(ini_for(50_000, **rule))
    n = len(found["oneline"])
    [population] = read_population(FILE)
    result = population.result
    assert n < 50_000
    assert result.n_hits >= rule.get("stop_at_hits", 0)
    assert result.rate_error <= rule.get("stop_at_relative_error", 1) * result.rate
    assert found["ini_parameters"]["number_of_binaries"][0] == n
    assert population.simulated_mass == pytest.approx(n * population.mean_mass)


@pytest.mark.parametrize("n_hits", [0, 1, 300])
def test_no_hit_one_hit_and_all_hits_give_a_valid_file(n_hits, caplog):
    class First(BallSimulator):
        def simulate(self, draws):
            return self.outcomes(draws, draws.index < n_hits, [])

    with caplog.at_level(logging.INFO):
        run(cheap_ini(300), First)
    assert read_population(FILE)[0].result.n_hits == n_hits
    assert ("< 0.0" in caplog.text.split("Warning")[0]) == (n_hits == 0)


@pytest.mark.parametrize("early", [b"miss", b""])
def test_a_label_that_first_appears_late_keeps_its_length(monkeypatch, early):
    class LateHits(BallSimulator):
        def simulate(self, draws):
            outcomes = self.outcomes(draws, draws.index > 280, [])
            outcomes.history["state"][outcomes.history["state"] == b"miss"] = early
            return outcomes

    monkeypatch.setattr(checkpoint, "BLOCK_BYTES", 3000)
    history = run(ini_for(300, method="prior"), LateHits)["history"]
    assert history["state"].iloc[-1] == "a_longer_label_for_hits"


def test_each_metallicity_has_its_own_file_and_draws():
    ini = ini_for(100)
    ini.set("BinaryPopulation_options", "metallicities", [1.0, 0.45])
    paths = run_metallicities(ini, BallSimulator)
    assert [path.name for path in paths] == [FILE.name, "4.5e-01_Zsun_population.h5"]
    solar, other = (tables(path)["oneline"] for path in paths)
    assert not set(solar["S1_mass_i"]) & set(other["S1_mass_i"])
    assert set(other["metallicity"]) == {0.45}


def test_a_second_run_in_the_same_folder_is_refused():
    def second():
        with pytest.raises(InputError, match="Another run is using"):
            run()

    with checkpoint.Checkpoint(FOLDER).locked():
        child = in_child(second)
        child.join()
    assert child.exitcode == 0


def test_a_lost_block_is_evolved_again(undisturbed):
    run()
    FILE.unlink()
    (FOLDER / "block-0000000.h5").unlink()
    assert_same(run(), undisturbed)


def test_a_damaged_or_newer_checkpoint_is_refused_by_name():
    run()
    block = FOLDER / "block-0000000.h5"
    block.write_bytes(block.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"block-0000000\.h5 is no HDF5 file, or not a whole"):
        run(ini_for(2 * N))
    with h5py.File(FOLDER / "run.h5", "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="format version 99"):
        run()


def contents(folder=FOLDER):
    return {path: path.read_bytes() for path in folder.rglob("*")}


class AllFailing(BallSimulator):
    def simulate(self, draws):
        return self.abandon(draws, "Broken")


@pytest.mark.parametrize("simulator", [Untouchable, AllFailing, "misspelt"])
def test_overwrite_touches_nothing_unless_the_new_run_starts(simulator, monkeypatch):
    run(ini_for(100))
    before, ini = contents(), ini_for(100, target="XRB")
    monkeypatch.setattr(checkpoint, "SHORTEST_WAIT", 0)
    if simulator == "misspelt":
        ini.set("step_SN", "import", ["posydon.binary_evol.SN.step_SN", "StepSN"])
        ini.set("step_SN", "max_ns_mass", 2.0)
    with pytest.raises(InputError, match=r"Loaded|Broken|Did you mean 'max_NS_mass'"):
        run(ini, BallSimulator if simulator == "misspelt" else simulator, overwrite=True)
    assert contents() == before


class Interrupted(BallSimulator):
    def simulate(self, draws):
        if draws.index[-1] >= 700:
            raise ChildProcessError("Out of time")
        return super().simulate(draws)


def test_the_replaced_checkpoint_stays_until_the_new_run_has_finished():
    run(ini_for(100, target="XRB"))
    before = {path.name: content for path, content in contents().items()}
    with pytest.raises(OSError, match="Out of time"):
        run(simulator=Interrupted, overwrite=True)
    [replaced] = FOLDER.glob("replaced-*")
    assert {path.name: content for path, content in contents(replaced).items()} == before
    assert len(run(overwrite=True)["oneline"]) == N
    assert not replaced.exists()


def test_an_overwrite_that_was_killed_goes_on_and_then_redoes_the_later_metallicities():
    ini, loaded = ini_for(800), []
    ini.set("BinaryPopulation_options", "metallicities", [1.0, 0.45])

    class Counted(BallSimulator):
        def load(self):
            loaded.append(self.config.metallicity)

    run_metallicities(ini, BallSimulator)
    with pytest.raises(OSError, match="Out of time"):
        run_metallicities(ini, Interrupted, overwrite=True)
    first_block = (FOLDER / "block-0000000.h5").stat().st_ino
    run_metallicities(ini, Counted, overwrite=True)
    assert (loaded, (FOLDER / "block-0000000.h5").stat().st_ino) == ([1.0, 0.45], first_block)


@pytest.mark.parametrize("lost", ["run.h5", "the last draws"])
def test_a_checkpoint_that_lacks_a_file_is_refused_and_left_as_it_is(lost):
    run()
    FILE.unlink()
    (FOLDER / lost if lost == "run.h5" else max(FOLDER.glob("draws-*"))).unlink()
    before = contents()
    with pytest.raises(InputError, match=r"There is no file .*\.h5\. Bring it back"):
        run()
    assert contents() == before
    assert len(run(overwrite=lost == "run.h5", collect=lost != "run.h5")["oneline"]) > 0


def test_damage_to_a_block_is_named_with_a_remedy_that_works(undisturbed):
    run()
    FILE.unlink()
    with h5py.File(block := FOLDER / "block-0000000.h5", "a") as file:
        file["history"][3] = file["history"][-1]
    with pytest.raises(InputError, match=r"block-0000000\.h5 is damaged.*Remove that file"):
        run()
    block.unlink()
    assert_same(run(), undisturbed)


def test_collect_writes_what_an_unfinished_run_has_and_the_run_goes_on(undisturbed):
    with pytest.raises(InputError, match="No checkpoint"):
        run(collect=True)
    with pytest.raises(OSError, match="Out of time"):
        run(simulator=Interrupted)
    oneline = run(simulator=Untouchable, collect=True)["oneline"]
    assert 0 < len(oneline) <= 700
    assert oneline["S1_mass_i"].equals(undisturbed["oneline"]["S1_mass_i"][: len(oneline)])
    [population] = read_population(FILE)
    assert population.simulated_mass == pytest.approx(len(oneline) * population.mean_mass)
    assert abs(population.result.rate - EXACT_RATE) < 4 * population.result.rate_error
    assert_same(run(), undisturbed)


def test_a_run_that_lost_its_lock_writes_no_more():
    class Suspended(BallSimulator):
        def load(self):
            (FOLDER / "lease").unlink()

    with pytest.raises(OSError, match="took over"):
        run(simulator=Suspended)
    assert not list(Path().iterdir())
