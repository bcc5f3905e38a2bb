"""Checkpoints and job arrays of every format version. Those stored are never written again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.cheap_run import BallSimulator, cheap_ini
from posydon_sampling import read_population
from posydon_sampling.run import inputs
from posydon_sampling.run.checkpoint import Checkpoint
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.job_array import ArrayTask
from posydon_sampling.run.run import run_metallicities
from posydon_tracks.common.errors import InputError
from tests.environment import ROOT

POPULATION, FOLDER = Path("1e+00_Zsun_population.h5"), Path("1e+00_Zsun_checkpoint")
STORED = sorted(path.parent for path in (ROOT / "tests").rglob(f"stored/*/{FOLDER}"))


@pytest.fixture(autouse=True, params=STORED, ids=lambda path: path.name)
def in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    monkeypatch.setattr(inputs, "_own_code", lambda has_tracks: "of a later release")


def run(n, **options):
    run_metallicities(cheap_ini(n), BallSimulator, **options)
    return pd.read_hdf(POPULATION, "oneline")


def test_a_finished_checkpoint_gives_its_binaries_back():
    POPULATION.unlink(missing_ok=True)
    [draws] = Checkpoint(FOLDER).generations()
    oneline = run(100)
    np.testing.assert_array_equal(oneline["sampling_u_primary_mass"], draws.points[:, 0])
    np.testing.assert_allclose(oneline["sampling_weight"], draws.weights)


def test_a_run_of_another_release_is_not_extended():
    with pytest.raises(InputError, match="begun by posydon-plugins"):
        run(200)
    assert len(run(100)) == 100


def test_an_unfinished_checkpoint_gives_back_the_binaries_that_it_has():
    whole, stored = run(100), Checkpoint(FOLDER)
    [outcomes] = stored.outcomes(100)
    for path in (POPULATION, FOLDER / "finished", FOLDER / "block-0000000.h5"):
        path.unlink()
    stored.add(outcomes.select(0, 60))
    stored.add(outcomes.select(70, 80))
    stored.save()
    with pytest.raises(InputError, match="--collect writes the binaries that it has"):
        run(100)
    assert run(100, collect=True)["S1_mass_i"].equals(whole["S1_mass_i"][:60])
    assert read_population(POPULATION)[0].result.n == 60


def test_a_job_array_opens_and_is_not_joined_with_other_or_unknown_inputs():
    Path("batches").mkdir()
    [config] = RunConfig.from_ini(cheap_ini(4))
    with pytest.raises(InputError, match=r"0\.1\.0"):
        ArrayTask(config, Path("batches"), 1, 2, {"the source of mine.py": "a"})
    draws = list(ArrayTask(config, Path("batches"), 1, 2))
    assert [index for part in draws for index in part.index] == [2, 3]
