"""Files of every format version still open. Those under stored/ are never written again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.cheap_run import BallSimulator, cheap_ini
from benchmarks.toy_grid import toy_runs
from posydon_sampling import read_population
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.job_array import ArrayTask
from posydon_sampling.run.run import run_metallicities
from posydon_tracks import TrackInterpolator

STORED = Path(__file__).with_name("stored")
POPULATION = Path("1e+00_Zsun_population.h5")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "version_1", tmp_path / "copy"))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("method", ["aligned", "changepoint"])
def test_a_model_gives_the_tracks_of_its_grid(method, version):
    TrackInterpolator.load(STORED / f"version_{version}" / f"{method}.h5").save("again.h5")
    model = TrackInterpolator.load("again.h5")
    runs = [run for run in toy_runs((2, 2, 3), 12) if run.rows]
    tracks = model.predict(*np.transpose([run.initial for run in runs]))
    expected = np.concatenate([run.rows["S1_mass"] for run in runs])
    np.testing.assert_allclose(tracks["S1_mass"], expected, rtol=1e-5)


def test_a_finished_run_is_known_as_such_and_its_checkpoint_gives_it_again():
    before, written = pd.read_hdf(POPULATION, "oneline"), POPULATION.stat().st_mtime_ns
    run_metallicities(cheap_ini(100), BallSimulator)
    assert POPULATION.stat().st_mtime_ns == written
    assert read_population(POPULATION)[0].result.n == 100
    POPULATION.unlink()
    run_metallicities(cheap_ini(100), BallSimulator)
    pd.testing.assert_frame_equal(pd.read_hdf(POPULATION, "oneline"), before)


def test_a_job_array_goes_on_with_the_task_that_is_missing():
    Path("batches").mkdir()
    [config] = RunConfig.from_ini(cheap_ini(4))
    draws = list(ArrayTask(config, Path("batches"), 1, 2))
    assert [index for part in draws for index in part.index] == [2, 3]
