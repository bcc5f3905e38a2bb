"""Variants with a cheap simulator: their files, resume, extension, collection and refusals."""

import contextlib
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.cheap_run import BallSimulator, cheap_ini
from posydon_sampling.population import read_population
from posydon_sampling.run import checkpoint
from posydon_sampling.run.joint_sampler import pooled_outcomes
from posydon_sampling.run.population_file import read_description
from posydon_sampling.run.run import run_metallicities
from posydon_sampling.run.simulator import summary_type_of
from posydon_sampling.run.variants import ini_of_file, same_steps, variant_inis
from posydon_sampling.targets import Targets
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

N = 300
NAME = "1e+00_Zsun_population.h5"
FOLDER = Path("1e+00_Zsun_checkpoint")
ALPHA = "step_CE.common_envelope_efficiency"
VARIANTS = {"small": {ALPHA: 0.25}, "large": {ALPHA: 0.4}}
PATHS = [Path(name, NAME) for name in VARIANTS]


class Ball(BallSimulator):
    """The radius is the envelope's efficiency; in the large ball, one draw may go wrong."""

    crashes_at = stops_at = None

    def __init__(self, ini, config):
        super().__init__(ini, config)
        self.radius = ini.get(*ALPHA.split("."))

    def simulate(self, draws):
        if self.radius == 0.4 and self.crashes_at in draws.index:
            os._exit(1)
        if self.radius == 0.4 and self.stops_at in draws.index:
            raise OSError("The node is going down.")
        if self.radius == 2:
            return self.abandon(draws, "too efficient")
        hits = np.linalg.norm(draws.points[:, :3] - 0.5, axis=1) < self.radius
        return self.outcomes(draws, hits, [])


def ini_for(n=N, variants=VARIANTS, **settings):
    ini = cheap_ini(n, **{"method": "stroopwafel", "variants": variants} | settings)
    ini.set("step_CE", "import", ["posydon.binary_evol.CE.step_CEE", "StepCEE"])
    ini.set(*ALPHA.split("."), 0.3)
    return ini


def run(ini=None, simulator=Ball, **options):
    return tables(run_metallicities(ini or ini_for(), simulator, **options))


def tables(paths):
    return [pd.read_hdf(path, name) for path in paths for name in ("oneline", "history")]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("variants")):
        return folder, run()


@pytest.fixture
def finished(first_run):
    shutil.copytree(first_run[0], ".", dirs_exist_ok=True)
    return first_run[1]


def test_variants_have_the_same_draws_and_their_own_hits_and_ini(finished):
    small, large = (read_population(path)[0].result for path in PATHS)
    assert np.array_equal(small.points, large.points)
    assert np.array_equal(small.weights, large.weights)
    for result, path, radius in zip((small, large), PATHS, (0.25, 0.4), strict=True):
        assert result.rate == pytest.approx(4.19 * radius**3, abs=4 * result.rate_error)
        own = IniFile(read_description(path)["ini"])
        assert own.get(*ALPHA.split(".")) == radius
        assert list(variant_inis(own)) == [""]
    assert not Path(NAME).exists()


def test_with_prior_draws_each_file_is_that_of_its_own_ini():
    ini = ini_for(50, method="prior")
    together = run(ini)
    Path("alone").mkdir()
    with contextlib.chdir("alone"):
        assert_same(run(variant_inis(ini)["large"]), together[2:])


def test_an_executor_changes_nothing(first_run):
    with ProcessPoolExecutor(2) as executor:
        assert_same(run(executor=executor, workers=2), first_run[1])


def test_a_stopped_run_is_collected_and_resumed(first_run, monkeypatch):
    monkeypatch.setattr(checkpoint, "BLOCK_BYTES", 6000)
    with pytest.raises(OSError, match="going down"):
        run(simulator=type("Stopping", (Ball,), {"stops_at": 150}))
    small, _, large, _ = run(collect=True)
    assert 100 <= len(small) == len(large) <= 150
    assert_same(run(workers=2), first_run[1])


def test_a_crash_fails_the_binary_in_that_variant_alone():
    small, _, large, _ = run(ini_for(10), type("Crashing", (Ball,), {"crashes_at": 5}))
    assert not small["FAILED"].any()
    assert list(large.query("FAILED == 1").index) == [5]


def test_one_variant_that_always_fails_stops_the_run():
    with pytest.raises(InputError, match=r"variant 'bad'.*max_failed_share.*too efficient"):
        run(ini_for(variants={**VARIANTS, "bad": {ALPHA: 2}}))


def test_extension_keeps_the_first_draws_of_every_variant(finished):
    for longer, shorter in zip(run(ini_for(N + 100))[::2], finished[::2], strict=True):
        assert len(longer) == N + 100
        assert longer["S1_mass_i"][:N].equals(shorter["S1_mass_i"])


def test_a_lost_file_is_written_again_and_the_others_stay(finished):
    written = PATHS[0].stat().st_mtime_ns
    shutil.rmtree("large")
    assert_same(run(), finished)
    assert PATHS[0].stat().st_mtime_ns == written
    PATHS[1].unlink()
    shutil.rmtree(FOLDER)
    with pytest.raises(InputError, match=r"large.* is missing"):
        run()


def test_other_changes_or_swapped_files_do_not_go_on(finished):
    with pytest.raises(InputError, match="variants was"):
        run(ini_for(N + 100, VARIANTS | {"large": {ALPHA: 0.45}}))
    shutil.copy(*PATHS)
    with pytest.raises(InputError, match=r"large.* comes from another run"):
        run(ini_for(N + 100))


def test_a_stop_rule_waits_for_the_rarest_variant():
    small, _, large, _ = run(ini_for(5000, method="prior", stop_at_hits=30))
    assert 30 <= small["sampling_hit"].sum() < large["sampling_hit"].sum()
    assert len(small) < 1000


def test_a_later_metallicity_learns_from_the_one_before(caplog):
    ini = ini_for(100, warm_start="previous")
    ini.set("BinaryPopulation_options", "metallicities", [1.0, 0.1])
    with caplog.at_level("INFO"):
        assert len(run_metallicities(ini, Ball)) == 4
    assert "Learning from 100 binaries" in caplog.text


def test_the_sampler_learns_each_draws_best_outcome_and_every_variants_hits():
    summaries = np.zeros((3, 2), summary_type_of(targets := Targets("DCO")))
    summaries["hits"][..., 0] = summaries["likelihood"][..., 0] = [[0, 1], [0, 0], [0, 0]]
    summaries["closeness"][..., 0] = [[-1, 0], [-2, -3], [-np.inf, -np.inf]]
    summaries["failed"] = [[0, 0], [0, 0], [1, 0]]
    pooled = pooled_outcomes(summaries, targets)
    assert list(pooled["hits"][:, 0]) == [True, False, False]
    assert list(pooled["closeness"][:, 0]) == [0, -2, -np.inf]
    assert pooled["worth"][:, 0].tolist() == [[0, 1], [0, 0], [0, 0]]
    assert not pooled["failed"].any()


@pytest.mark.parametrize(
    ("variants", "message"),
    [
        ({}, "None or a dict"),
        (["weak"], "None or a dict"),
        ({"a": 3}, "dict of changes"),
        ({"a": {"step_CEE.prescription": 1}}, "variant 'a'.*Did you mean 'step_CE'"),
        ({"a": {"step_CE.common_envelope_eficiency": 1}}, "Did you mean 'common_envelope_eff"),
        ({"a": {"common_envelope_efficiency": 1}}, f"such as '{ALPHA}'"),
        ({"a": {"step_CE": {"prescription": 1}}}, "section.key"),
        ({"a": {ALPHA: "2"}}, "common_envelope_efficiency"),
        ({"a": {"step_CE.metallicity": 0.1}}, "List the metallicities"),
        ({"a": {"grid_paths.HMS_HMS": "grids"}}, "HMS_HMS_path"),
        ({"a": {"BinaryPopulation_options.primary_mass_min": 9}}, "one prior"),
        ({"a": {"importance_sampling.target": "BBH"}}, "one sampler"),
        ({"weak": {}, "Weak": {}}, "only in case"),
        *(({name: {}}, "becomes a folder") for name in ("", "..", "a/b", "/a", "-a", "a b", 0.5)),
        ({FOLDER.name: {}}, "becomes a folder"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(variants, message):
    with pytest.raises(InputError, match=message):
        run(ini_for(variants=variants))
    assert not list(Path().iterdir())


def test_a_repeated_name_an_unknown_key_of_a_users_step_and_a_taken_folder_are_refused():
    with pytest.raises(InputError, match="'small' twice"):
        variant_inis(IniFile(ini_for().text.replace("'large'", "'small'")))
    ini = ini_for(variants={"a": {"step_CE.strenght": 2}})
    ini.set("step_CE", "import", ["my_steps", "Envelope"])
    ini.set("step_CE", "strength", 1)
    with pytest.raises(InputError, match="Did you mean 'strength'"):
        variant_inis(ini)
    Path("large").touch()
    with pytest.raises(InputError, match="needs a folder"):
        run()
    assert not FOLDER.exists()


def test_a_step_differs_with_its_grid_and_all_with_the_single_stars_or_hooks():
    step = {"import": ["module", "Step"]}
    base = {"step_HMS_HMS": step, "step_SN": step, "grid_paths": {"HMS_HMS_path": None}}
    assert same_steps(base, base | {"grid_paths": {}}) == {"step_HMS_HMS", "step_SN"}
    assert same_steps(base, base | {"grid_paths": {"HMS_HMS_path": "a"}}) == {"step_SN"}
    assert not same_steps(base, base | {"grid_paths": {"single_HMS_path": "a"}})
    assert not same_steps(base, base | {"extra_hooks": {"kwargs_1": {}}})


def test_a_selection_belongs_to_the_variant_of_its_folder():
    assert ini_of_file(ini_for(), Path("large/chosen.h5"), None).get(*ALPHA.split(".")) == 0.4
    with pytest.raises(InputError, match="folder of its variant"):
        ini_of_file(ini_for(), Path("chosen.h5"), None)
