"""Variants in POSYDON: each file is that of the variant's own ini, and shared steps run once."""

import contextlib
import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pytest

from tests.environment import HAS_POSYDON, default_ini, needs_interpolators

if not HAS_POSYDON:
    pytest.skip("needs POSYDON", allow_module_level=True)

from posydon.binary_evol import simulationproperties
from posydon.popsyn.synthetic_population import Population, PopulationRunner
from posydon.utils.posydonwarning import Pwarn

from benchmarks.toy_posydon import toy_ini
from posydon_sampling import replay, run_population
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.population_file import FAILURES
from posydon_sampling.run.variants import variant_inis
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

NAME = "1e+00_Zsun_population.h5"
ORDER = ["step_HMS_HMS", "step_CE", "step_SN", "step_end"]


class Flow:
    def get(self, state):
        return ORDER[["ZAMS", "oCE1", "CC1", "maxtime"].index(state[-1])]


class Step:
    """Moves on to the next step, by an amount that depends on every source of random numbers."""

    DEFAULT_KWARGS: ClassVar[dict[str, Any]] = {"RNG": None}

    def __init__(self, RNG, factor=1.0, peeks=False, failing=0.0, **ignored):
        self.stream, self.factor, self.peeks, self.failing = RNG, factor, peeks, failing
        note("loaded")

    def __call__(self, binary):
        note(name := binary.get_next_step_name())
        if self.stream.random() < self.failing:
            raise ArithmeticError("made to fail")
        if self.stream.random() < 0.2:
            Pwarn("made to warn", "ApproximationWarning")
        factor = binary.properties.step_SN.factor if self.peeks else self.factor
        binary.time += 1e6 * factor * (self.stream.random() + np.random.random())  # noqa: NPY002
        is_over = name == "step_end" or (name == "step_HMS_HMS" and binary.separation < 100)
        binary.event = "END" if is_over else ["oCE1", "CC1", "maxtime"][ORDER.index(name)]


class CountingHook(simulationproperties.EvolveHooks):
    def pre_evolve(self, binary):
        self.n_steps = 0

    def pre_step(self, binary, step_name):
        self.n_steps += 1
        binary.eccentricity = self.n_steps / 10


def note(word):
    with Path("calls.log").open("a") as file:
        print(word, file=file)


def n_calls(word):
    return Path("calls.log").read_text().split().count(word)


def toy(variants, n=30, **first_step):
    ini = toy_ini(number_of_binaries=n)
    ini.set("flow", "import", [__name__, "Flow"])
    for section in ORDER:
        ini.set(section, "import", [__name__, "Step"])
        ini.set(section, "factor", 1.0)
    for key, value in first_step.items():
        ini.set(ORDER[0], key, value)
    enable_sampling(ini, {"limits": "time > 4e6"}, method="prior", variants=variants)
    return ini


def run(ini, folder=".", **options):
    Path(folder).mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        ini.write("params.ini")
        return run_population("params.ini", **options)


def assert_each_is_its_own_run(ini, but_for=()):
    for name, own in variant_inis(ini).items():
        run(own, f"{name}_alone")
        with pd.HDFStore(f"{name}/{NAME}", "r") as ours:
            for table in ours:
                theirs = pd.read_hdf(f"{name}_alone/{NAME}", table)
                pair = (
                    one.drop(columns=[*but_for], errors="ignore") for one in (ours[table], theirs)
                )
                pd.testing.assert_frame_equal(*pair, check_exact=True)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_common_steps_are_loaded_and_taken_once_and_change_nothing():
    variants = {
        "default": {},
        "kick": {"step_SN.factor": 3.0},
        "both": {"step_SN.factor": 3.0, "step_CE.factor": 0.5},
        "envelope": {"step_CE.factor": 0.5},
        "failing": {"step_SN.failing": 0.5},
    }
    run(ini := toy(variants, failing=0.1), workers=2)
    assert n_calls("loaded") == len(ORDER) + 3
    assert n_calls("step_HMS_HMS") == 30
    assert 10 < n_calls("step_CE") < 2 * 30
    assert n_calls("step_SN") == 5 * n_calls("step_CE") / 2
    assert_each_is_its_own_run(ini)
    assert len(pd.read_hdf(f"failing/{NAME}", FAILURES)) > len(
        pd.read_hdf(f"kick/{NAME}", FAILURES)
    )
    assert set(pd.read_hdf(f"kick/{NAME}", "oneline")["WARNING"]) == {0, 1}


def test_a_binary_that_a_changed_step_leaves_the_same_goes_on_as_one():
    variants = {"one": {}, "two": {"step_CE.failing": 1e-9}, "three": {"step_HMS_HMS.factor": 3.0}}
    run(ini := toy(variants, n=8))
    assert n_calls("step_HMS_HMS") == 2 * 8
    assert n_calls("step_CE") / 3 == n_calls("step_SN") / 2 > 0
    assert_each_is_its_own_run(ini)


def test_a_step_that_reads_a_changed_step_is_taken_by_each_variant():
    run(ini := toy({"one": {}, "three": {"step_SN.factor": 3.0}}, n=8, peeks=True))
    assert n_calls("step_HMS_HMS") == 2 * 8
    assert_each_is_its_own_run(ini)


def test_a_hook_that_remembers_sees_each_binary_from_birth():
    ini = toy({"one": {}, "three": {"step_SN.factor": 3.0}}, n=8)
    ini.add_hook(__name__, "CountingHook", {})
    run(ini)
    assert_each_is_its_own_run(ini)


def test_a_variant_is_replayed_with_its_own_steps():
    [_, path] = run(toy({"one": {}, "three": {"step_SN.factor": 3.0}}, n=8))
    again = pd.read_hdf(replay(path, ini="params.ini"), "oneline")
    assert not again["sampling_replay_differs"].any()
    assert again["time_f"].equals(pd.read_hdf(path, "oneline").query("sampling_hit")["time_f"])


def test_the_hook_refuses_variants():
    toy({"one": {}}).write("params.ini")
    with pytest.raises(InputError, match="variants work only with `posydon-sampling run`"):
        PopulationRunner("params.ini").evolve()


@needs_interpolators
def test_stock_steps_give_each_variant_the_binaries_of_its_own_run(monkeypatch):
    read_once = functools.cache(simulationproperties.GRIDInterpolator)
    monkeypatch.setattr(simulationproperties, "GRIDInterpolator", read_once)
    ini = IniFile.read(default_ini())
    for key, value in {"number_of_binaries": 16, "entropy": 3, "primary_mass_min": 15.0}.items():
        ini.set(OPTIONS_SECTION, key, value)
    other = {
        "step_SN.mechanism": "Fryer+12-rapid",
        "step_SN.sigma_kick_CCSN_BH": 40.0,
        "step_CE.common_envelope_efficiency": 5.0,
    }
    variants = {"default": {}, "other": other}
    enable_sampling(ini, "DCO", method="prior", steer_kicks=True, variants=variants)
    default, other = run(ini)
    kicks = [pd.read_hdf(path, "oneline")["S1_natal_kick_velocity"] for path in (default, other)]
    assert (kicks[1] < kicks[0]).any()
    del variants["default"]
    ini.set("importance_sampling", "variants", variants)
    # A shared grid step interpolates both mechanisms' remnants, and may warn of either.
    assert_each_is_its_own_run(ini, but_for=["WARNING"])
    assert Population(str(other)).number_of_systems == 16
