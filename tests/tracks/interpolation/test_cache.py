import errno
import fcntl
import multiprocessing
import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest

from posydon_tracks.common import checksums
from posydon_tracks.common.cache_folder import CACHE_VARIABLE, UNUSED_DAYS
from posydon_tracks.common.errors import InputError
from posydon_tracks.interpolation.model.cache import cached_model
from posydon_tracks.interpolation.model.interpolator import TrackInterpolator
from tests.environment import ROOT


@pytest.fixture
def grid(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setattr(checksums, "LARGE_FILE", 0)
    monkeypatch.setattr(checksums, "SETTLED", 0)
    return shutil.copy(ROOT / "posydon_tracks" / "data" / "validation.h5", tmp_path / "grid.h5")


@pytest.fixture
def fits(monkeypatch):
    calls, fit = [], TrackInterpolator.fit
    monkeypatch.setattr(
        TrackInterpolator, "fit", lambda *args, **kwargs: calls.append(1) or fit(*args, **kwargs)
    )
    return calls


def models(tmp_path):
    return set((tmp_path / "cache").glob("*.h5"))


@pytest.mark.parametrize("answer", [errno.ENOSYS, errno.ENOLCK])
def test_jobs_that_start_at_once_fit_once_without_flock(grid, fits, monkeypatch, answer):
    def refuse(*arguments):
        raise OSError(answer, os.strerror(answer))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(fcntl, "lockf", refuse)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda _: cached_model(grid, "nearest"), range(8)))
    assert len(fits) == 1
    assert len({len(model.grid) for model in found}) == 1


def test_a_changed_grid_is_fitted_again_even_with_its_old_size_and_date(grid, tmp_path):
    before, status = cached_model(grid, "nearest"), grid.stat()
    with h5py.File(grid, "r+") as file:
        table = file["grid/final_values"]
        rows = table[()]
        rows["interpolation_class"][rows["interpolation_class"] == b"no_MT"] = b"stable_MT"
        table[...] = rows
    os.utime(grid, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "no_MT" in before.grid.classes
    assert "no_MT" not in cached_model(grid, "nearest").grid.classes
    assert len(models(tmp_path)) == 2  # A job may still be using the first.


def test_a_chmod_or_a_staged_copy_keeps_the_one_model_file(grid, tmp_path, fits):
    cached_model(grid, "nearest")
    [path] = models(tmp_path)
    inode = path.stat().st_ino
    grid.chmod(0o444)
    for same in (grid, shutil.copyfile(grid, tmp_path / "staged.h5")):
        cached_model(same, "nearest")
    assert (len(fits), models(tmp_path), path.stat().st_ino) == (1, {path}, inode)


def test_a_grid_is_read_whole_by_the_first_job_only(grid, monkeypatch):
    n_nodes = len(cached_model(grid, "nearest").grid)
    checksums._looked_up.cache_clear()
    monkeypatch.setattr(checksums, "_read_checksum", pytest.fail)
    assert len(cached_model(grid, "nearest").grid) == n_nodes


def test_only_our_own_files_go_and_only_after_a_month_without_use(grid, tmp_path):
    cached_model(grid, "nearest")
    [used] = models(tmp_path)
    unused = shutil.copy(used, used.with_name(f"nearest_{'0' * 16}_{'1' * 16}.h5"))
    users = shutil.copy(used, used.with_name("1e+00_Zsun_population.h5"))
    long_ago = time.time() - (UNUSED_DAYS + 1) * 86400
    for path in (used, unused, users):
        os.utime(path, (long_ago, long_ago))
    cached_model(grid, "nearest")
    with grid.open("ab") as file:
        file.write(b"another grid")
    cached_model(grid, "nearest")
    assert [path.exists() for path in (used, unused, users)] == [True, False, True]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_job_that_is_killed_while_it_fits_holds_up_no_other(grid, tmp_path, fits):
    def die_in_the_fit():
        TrackInterpolator.fit = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
        cached_model(grid, "nearest")

    child = multiprocessing.get_context("fork").Process(target=die_in_the_fit)
    child.start()
    child.join()
    assert list((tmp_path / "cache").glob("*.lease"))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: cached_model(grid, "nearest"), range(3)))
    assert len(fits) == 1


def test_with_a_full_quota_the_waiting_jobs_fit_side_by_side(grid, monkeypatch):
    model, n_jobs = TrackInterpolator.fit(grid, method="nearest"), 4
    first, others = threading.Lock(), threading.Barrier(n_jobs - 1, timeout=30)

    def fit(*arguments, **options):
        if first.acquire(blocking=False):
            time.sleep(1)  # so that the others arrive
        else:
            others.wait()
        return model

    def save(*arguments):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(TrackInterpolator, "fit", fit)
    monkeypatch.setattr(TrackInterpolator, "save", save)
    with ThreadPoolExecutor(n_jobs) as pool:
        found = list(pool.map(lambda _: cached_model(grid, "nearest"), range(n_jobs)))
    assert found == [model] * n_jobs


def test_a_damaged_model_is_replaced(grid, tmp_path, fits):
    n_nodes = len(cached_model(grid, "nearest").grid)
    (path,) = (tmp_path / "cache").glob("*.h5")
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:1000])
    assert len(cached_model(grid, "nearest").grid) == n_nodes
    assert len(fits) == 2


def test_without_a_writable_cache_the_model_is_fitted_in_memory(grid, monkeypatch, caplog):
    monkeypatch.setenv(CACHE_VARIABLE, str(grid / "below a file"))
    assert len(cached_model(grid, "nearest").grid) > 0
    assert CACHE_VARIABLE in caplog.text


def test_a_grid_that_changes_during_the_fit_leaves_no_model(grid, tmp_path, monkeypatch):
    monkeypatch.setattr(TrackInterpolator, "fit", lambda *_, **__: grid.write_bytes(b"other"))
    with pytest.raises(InputError, match="changed while it was read"):
        cached_model(grid, "nearest")
    assert not models(tmp_path)
