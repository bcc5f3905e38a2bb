"""A run goes on only with the code and the data that it began with."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import posydon_sampling
import posydon_tracks
from benchmarks.cheap_run import BallSimulator, cheap_ini
from posydon_sampling.run import inputs
from posydon_sampling.run.run import run_metallicities
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.enable import TRACK_MODULE

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

FILE = Path("1e+00_Zsun_population.h5")
STEP = """
import importlib, os
import numpy as np
import kick_laws  # a neighbour

class Step:
    def __call__(self, binary):
        from own_physics.winds import rate
        importlib.import_module("by_name")
        np.loadtxt(os.path.join("tables", "yields.txt"))
        np.loadtxt(f"opacity_{binary.metallicity}.dat")
        os.environ.get("KICK_FACTOR"), os.environ["SLURM_JOB_ID"]
        with open("seen.txt", "a") as file:
            file.write("SIGMA")
"""
FILES = {
    "steps/mine.py": STEP,
    "steps/kick_laws.py": "SIGMA = 265",
    "own_physics/__init__.py": "A = 1",
    "own_physics/winds.py": "from .constants import rate",
    "own_physics/constants.py": "rate = 1",
    "by_name.py": "A = 1",
    "own_flow.py": "def flow(): return {}",
    "own_hook.py": "class Hook: pass",
    "own_target.py": "import own_limits\ndef hit(rows): return True",
    "own_limits.py": "A = 1",
    "tables/yields.txt": "1",
    "opacity_1.0.dat": "1",
    "remnants.csv": "1",
    "engines/N20.txt": "1",
}


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [p for p in sys.path if p])
    for name, text in (FILES | {"seen.txt": "", "unrelated.py": ""}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    yield
    for module in ("own_target", "own_limits"):
        sys.modules.pop(module, None)


def run(n, simulator=BallSimulator, overwrite=False, collect=False, **settings):
    ini = cheap_ini(n, method="prior", target={"function": "own_target:hit"}, **settings)
    ini.set("flow", "import", ["own_flow", "flow"])
    ini.set("step_SN", "import", ["posydon.binary_evol.SN.step_SN", "StepSN"])
    ini.set("step_SN", "absolute_import", ["steps/mine.py", "Step"])
    ini.set("step_SN", "engines", "engines")
    ini.add_hook("own_hook", "Hook", {"table": "remnants.csv"})
    run_metallicities(ini, simulator, overwrite=overwrite, collect=collect)
    return len(pd.read_hdf(FILE, "oneline"))


def append(name, text="\nB = 2"):
    with Path(name).open("a") as file:
        file.write(text)


def test_each_source_and_file_of_the_users_is_named_when_it_changes():
    run(10)
    for name, text in FILES.items():
        append(name)
        word = Path(name.removesuffix("/__init__.py")).stem
        for n in (10, 20):
            with pytest.raises(InputError, match=f"{word}.* was .* and is now"):
                run(n)
        Path(name).write_text(text)
    assert run(20) == 20


def test_comments_outputs_unrelated_files_and_a_move_of_the_folder_change_nothing(
    tmp_path, monkeypatch
):
    run(10)
    append("steps/mine.py", "\n# a note\n")
    for name in ("seen.txt", "unrelated.py", "engines/new.txt"):
        append(name)
    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}_moved")))
    assert run(20) == 20


def test_an_environment_variable_counts_unless_the_scheduler_sets_it(monkeypatch):
    run(10)
    monkeypatch.setenv("SLURM_JOB_ID", "8")
    assert run(20) == 20
    monkeypatch.setenv("KICK_FACTOR", "0")
    with pytest.raises(InputError, match="KICK_FACTOR was empty"):
        run(30)


def test_a_file_that_the_run_writes_can_be_declared_afterwards():
    run(10)
    append("remnants.csv")
    with pytest.raises(InputError, match="output_files"):
        run(20)
    assert run(20, output_files=["remnants.*"]) == 20


def test_the_binaries_of_a_run_with_other_code_can_be_collected():
    run(10)
    FILE.unlink()
    append("steps/mine.py")
    with pytest.raises(InputError, match="--collect writes the binaries"):
        run(10)
    assert run(10, collect=True) == 10


def test_an_edit_while_the_run_loads_is_refused():
    class EditedMeanwhile(BallSimulator):
        def load(self):
            append("steps/kick_laws.py")

    with pytest.raises(InputError, match=r"other inputs.*kick_laws"):
        run(10, EditedMeanwhile)


def test_a_second_run_in_one_session_uses_the_edited_code():
    run(10)
    Path("own_limits.py").write_text("A = 'edited'")
    run(10, overwrite=True)
    assert sys.modules["own_limits"].A == "edited"


@pytest.mark.parametrize(
    ("edited", "without_tracks", "with_tracks"),
    [
        ("posydon_tracks/interpolation/methods/blend.py", False, True),
        ("posydon_sampling/targets/kinds.py", True, True),
        ("posydon_sampling/plots.py", False, False),
    ],
)
def test_our_own_code_counts_where_it_decides_results(
    tmp_path, monkeypatch, edited, without_tracks, with_tracks
):
    def codes():
        inputs._own_code.cache_clear()
        tracks = {"step_HMS_HMS": {"import": [TRACK_MODULE, "HMS_HMS_TrackStep"]}}
        return [inputs.code_of(sections) for sections in ({}, tracks)]

    for package in (posydon_tracks, posydon_sampling):
        skip = shutil.ignore_patterns("__pycache__", "data")
        copy = shutil.copytree(
            Path(package.__file__).parent, tmp_path / package.__name__, ignore=skip
        )
        monkeypatch.setattr(package, "__file__", str(copy / "__init__.py"))
    before = codes()
    append(edited)
    after = codes()
    inputs._own_code.cache_clear()
    assert [one != other for one, other in zip(before, after, strict=True)] == [
        without_tracks,
        with_tracks,
    ]


def test_another_release_leaves_a_finished_run_alone_and_does_not_extend_it(monkeypatch):
    run(10)
    monkeypatch.setattr(inputs, "_own_code", lambda has_tracks: "other")
    assert run(10) == 10
    with pytest.raises(InputError, match="that code has changed since"):
        run(20)
