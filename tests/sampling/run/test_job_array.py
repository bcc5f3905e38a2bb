import fcntl
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import h5py
import numpy as np
import pytest

from benchmarks.toy_posydon import RATE
from posydon_sampling.core.record import Record
from posydon_sampling.run.job_array import ArrayTask
from posydon_tracks.common.errors import InputError
from tests.sampling.populations import simulate, simulate_run, toy_config

N, TASKS = 1001, 3


@pytest.fixture
def task(tmp_path):
    def start(number, n_tasks=TASKS, **changes):
        config = toy_config(**{"number_of_binaries": N, "entropy": number} | changes)
        return ArrayTask(config, tmp_path / "batches", number, n_tasks)

    return start


def assert_one_whole_run(records):
    merged = Record.join(records)
    assert sorted(merged.index) == list(range(N))
    assert len(np.unique(merged.points, axis=0)) == N
    assert merged.shares.sum() == pytest.approx(N)
    values = merged.weights * merged.hits[:, 0]
    assert abs(values.mean() - RATE) < 4 * values.std() / np.sqrt(N)


def test_tasks_one_after_another_make_one_run_and_the_last_gains(task):
    records = [simulate_run(task(number)) for number in (2, 0, 1)]
    assert [len(record) for record in records] == [333, 334, 334]
    assert_one_whole_run(records)
    assert records[-1].hits.mean() > 2 * RATE


def test_tasks_at_the_same_time_make_one_run_with_one_seed(task, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)  # as where locks hold on one node only
    with ThreadPoolExecutor(TASKS) as pool:
        runs = list(pool.map(task, range(TASKS)))
        assert_one_whole_run(list(pool.map(simulate_run, runs)))
    assert len({run.config.seed for run in runs}) == 1


def test_rescued_task_repeats_its_draws_and_replaces_its_record(task, tmp_path):
    killed = task(1)
    before = []
    for draws in islice(killed, 20):
        before.append(simulate(killed.config, draws))
        killed.tell(before[-1])
    others = [simulate_run(task(number)) for number in (0, 2)]
    rescued = simulate_run(task(1, entropy=99))

    assert_one_whole_run([*others, rescued])
    first = Record.join(before)
    np.testing.assert_array_equal(rescued.points[: len(first)], first.points)
    np.testing.assert_array_equal(rescued.hits[: len(first)], first.hits)
    with h5py.File(tmp_path / "batches_shared" / "task_1.h5") as file:
        assert len(file["index"]) == len(rescued)


def test_run_after_a_merge_starts_afresh(task, tmp_path):
    simulate_run(task(0, number_of_binaries=30))
    (tmp_path / "batches").rmdir()
    again = task(1, number_of_binaries=60)
    assert again.config.seed == 1
    assert next(iter(again)).index[0] == 0
    assert not list((tmp_path / "batches_shared").glob("task_*"))


@pytest.mark.parametrize(
    "changes",
    [{"number_of_binaries": 2000}, {"target": "BBH"}, {"primary_mass_min": 8}, {"n_tasks": 4}],
)
def test_rescue_with_other_settings_is_refused(task, changes):
    task(0)
    with pytest.raises(InputError, match="other settings"):
        task(1, **changes)


def test_rescue_without_the_shared_folder_is_refused(task, tmp_path):
    task(0)
    (tmp_path / "batches" / "evolution.combined.0.h5").touch()
    shutil.rmtree(tmp_path / "batches_shared")
    with pytest.raises(InputError, match="batches_shared is missing"):
        task(1)


def test_ledger_from_a_newer_release_is_refused(task, tmp_path):
    task(0)
    with h5py.File(tmp_path / "batches_shared" / "ledger.h5", "a") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(InputError, match="format version"):
        task(1)


def test_a_task_with_other_physics_is_refused_by_name(tmp_path):
    config = toy_config(number_of_binaries=N)
    ArrayTask(config, tmp_path / "batches", 0, 2, {"the source of mine.py": "a"})
    with pytest.raises(InputError, match=r"mine\.py was a and is now b"):
        ArrayTask(config, tmp_path / "batches", 1, 2, {"the source of mine.py": "b"})


def test_a_task_stops_when_another_run_takes_its_folder(task, tmp_path):
    draws = iter(task(0))
    next(draws)
    (tmp_path / "batches").rmdir()
    task(1)
    with pytest.raises(InputError, match="Another run has begun"):
        next(draws)


def zero_a_chunk(path, name):
    with h5py.File(path) as file:
        chunk = file[name].id.get_chunk_info(0)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))


@pytest.mark.parametrize(("name", "array"), [("generation_0", "points"), ("ledger", "claims")])
def test_damaged_draws_or_claims_are_refused(task, tmp_path, name, array):
    next(iter(task(0)))
    zero_a_chunk(tmp_path / "batches_shared" / f"{name}.h5", array)
    with pytest.raises(InputError, match=f"{name}.h5 is damaged"):
        next(iter(task(1)))


def test_damaged_outcomes_cost_only_what_they_would_have_taught(task, tmp_path, caplog):
    first = simulate_run(task(0))
    zero_a_chunk(tmp_path / "batches_shared" / "task_0.h5", "points")
    assert_one_whole_run([first, simulate_run(task(1)), simulate_run(task(2))])
    assert "task_0.h5 is damaged" in caplog.text


def test_the_tally_is_the_mass_of_the_generations_so_far(task):
    run = task(0, n_tasks=1)
    record = simulate_run(run)
    assert run.tally == (N, pytest.approx(run.config.prior.total_mass(record.points)))
