import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest

from posydon_tracks.model.cache import CACHE_VARIABLE, cached_model
from posydon_tracks.model.interpolator import TrackInterpolator
from tests.environment import ROOT


@pytest.fixture
def grid(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return shutil.copy(ROOT / "posydon_tracks" / "data" / "validation.h5", tmp_path / "grid.h5")


@pytest.fixture
def fits(monkeypatch):
    calls, fit = [], TrackInterpolator.fit
    monkeypatch.setattr(
        TrackInterpolator, "fit", lambda *args, **kwargs: calls.append(1) or fit(*args, **kwargs)
    )
    return calls


def test_jobs_that_start_at_once_fit_once(grid, fits):
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(lambda _: cached_model(grid, "nearest"), range(8)))
    assert len(fits) == 1
    assert len({len(model.grid) for model in models}) == 1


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
    assert len(list((tmp_path / "cache").glob("*.h5"))) == 1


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
