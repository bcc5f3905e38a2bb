"""Stock POSYDON jobs under the ini hook, with toy physics unless a test says otherwise."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

from benchmarks import toy_posydon
from benchmarks.common import run_stock_job
from benchmarks.toy_posydon import RATE, mean_mass, select_mergers
from posydon_sampling.population import read_population
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.settings import SECTION
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.populations.contents import read_contents
from posydon_tracks.common.populations.weights import weights_per_solar_mass
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from tests.environment import default_ini, needs_grids, needs_posydon
from tests.full_disk import file_size_limit
from tests.sampling.populations import sampled_ini

pytestmark = needs_posydon
N, FAILING = 300, 0.05
ANYTHING = {"limits": "time >= 0"}


def oneline(path):
    return pd.read_hdf(path, "oneline")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    ini = sampled_ini(failing=FAILING, number_of_binaries=N, dump_rate=120)
    return run_stock_job(ini, tmp_path_factory.mktemp("finished"))


@pytest.fixture
def mergers(finished, tmp_path):
    from posydon.popsyn.synthetic_population import Population

    population = Population(str(shutil.copy(finished, tmp_path / "copy.h5")))
    return population.create_transient_population(select_mergers, "mergers")


def test_hits_are_the_mergers_and_each_failure_counts_once(finished, mergers):
    (population,) = read_population(finished)
    result, rows = population.result, population.oneline
    assert list(rows.index[rows["sampling_hit"]]) == list(mergers.population.index)
    assert rows["sampling_weight"].std() > 0
    assert abs(result.rate - RATE * (1 - FAILING)) < 3.5 * result.rate_error
    assert result.failed_weight == pytest.approx(FAILING, abs=0.045)
    assert result.failed.any()
    assert population.simulated_mass == pytest.approx(N * mean_mass())


def test_weights_reach_efficiency_and_rates(finished, mergers):
    from posydon_sampling.plugin.weights import calculate_model_weights

    result = read_population(finished)[0].result
    calculate_model_weights(mergers, "own", "simulated")
    assert mergers.efficiency("own")["total"].item() == pytest.approx(result.rate / mean_mass())
    assert mergers.model_weight_parameters("own")["orbital_scheme"] == "separation"

    model = {"SFR": "Madau+Dickinson14", "sigma": 0.5, "delta_t": 2000, "dlogZ": 0.5}
    rates = mergers.calculate_cosmic_weights("history", "own", MODEL_in=model)
    factors = np.nansum(rates.weights, axis=1) / result.weights[result.hits]
    np.testing.assert_allclose(factors, factors[0])
    assert rates.calculate_intrinsic_rate_density()["total"].max() > 0


def test_reweighting_gives_the_exact_factor(mergers):
    from posydon_sampling.plugin.weights import calculate_model_weights

    own = calculate_model_weights(mergers, "own", "simulated").to_numpy()
    changes = {"binary_fraction_const": 0.7, "orbital_separation_max": 1e7}
    wider = calculate_model_weights(mergers, "wider", mergers.ini_params | changes).to_numpy()
    np.testing.assert_allclose(wider, own * 0.7 / 2 * mean_mass() / mean_mass(0.7), rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"primary_mass_scheme": "Kroupa01"}, "Did you mean 'Kroupa2001'"),
        ({"secondary_mass_scheme": "flat"}, "Unknown secondary_mass_scheme"),
        ({"binary_fraction": 0.3}, "Did you mean 'binary_fraction_const'"),
        ({"binary_fraction_const": 70}, "at most 1"),
        ({"orbital_period_scheme": "Sana"}, "Unknown orbital_period_scheme"),
    ],
)
def test_a_mistake_in_the_wanted_population_gives_no_flat_distribution(mergers, change, message):
    from posydon_sampling.plugin.weights import calculate_model_weights
    from posydon_tracks.common.physics.birth import ALL_STARS

    with pytest.raises(InputError, match=message):
        calculate_model_weights(mergers, "all", ALL_STARS | change)


def test_weights_that_do_not_fit_on_the_disk_leave_the_population_as_it_was(mergers):
    from posydon_sampling.plugin.weights import calculate_model_weights

    before = Path(mergers.filename).read_bytes()
    with file_size_limit(len(before) + 3000), pytest.raises(OSError, match=r"copy\.h5"):
        calculate_model_weights(mergers, "all")
    assert Path(mergers.filename).read_bytes() == before


def test_default_weights_are_posydons_density_ratio_over_the_exact_mean_mass(tmp_path):
    from posydon.popsyn.IMFs import Kroupa2001
    from posydon.popsyn.norm_pop import get_pdf
    from posydon.popsyn.synthetic_population import Population

    from posydon_sampling.plugin.weights import calculate_model_weights
    from posydon_tracks.common.physics.birth import ALL_STARS

    options = {"orbital_scheme": "period", "binary_fraction_const": 0.6, "primary_mass_min": 10}
    ini = sampled_ini(settings={"method": "prior"}, number_of_binaries=12, **options)
    population = Population(str(run_stock_job(ini, tmp_path)))
    everything = population.create_transient_population(
        lambda history, rows, channels: rows.assign(time=1.0), "all"
    )
    rows = everything.population.fillna({"orbital_period_i": 1})
    m1, m2, period = rows[["S1_mass_i", "S2_mass_i", "orbital_period_i"]].to_numpy().T
    wanted, simulated = (
        get_pdf(parameters)(m1, m2 / m1, period, m2 > 0)
        for parameters in (ALL_STARS, everything.ini_params | options)
    )
    imf = Kroupa2001()
    primary, _ = quad(lambda mass: mass * imf.pdf(mass), 0.01, 200, points=[0.08, 0.5])
    expected = wanted / simulated / (12 * (primary + 0.7 * (primary + 0.0005) / 2))
    weights = calculate_model_weights(everything, "all")["all"]
    np.testing.assert_allclose(weights, expected, rtol=1e-3)


def test_exported_selections_keep_their_rate(finished, mergers, tmp_path):
    from posydon.popsyn.synthetic_population import Population

    from posydon_sampling.plugin.weights import calculate_model_weights

    hits, path = mergers.population.index.tolist(), str(tmp_path / "hits.h5")
    for half in (hits[::2], hits[1::2]):
        mergers.export_selection(half, path, append=True)
    exported = Population(path).create_transient_population(select_mergers, "mergers")
    expected = calculate_model_weights(mergers, "all").sum().item()
    assert calculate_model_weights(exported, "all").sum().item() == pytest.approx(expected)
    with pytest.raises(ValueError, match="not recognized"):
        exported.calculate_model_weights("stock")

    Population(path, metallicity=1.0, ini_file=str(finished.with_name("params.ini")))
    with pytest.raises(InputError, match="Export the selection again"):
        weights_per_solar_mass(path)


def test_fresh_process_refuses_stock_weights(mergers, tmp_path):
    script = f"""
import sys
from posydon.popsyn.synthetic_population import TransientPopulation
try:
    TransientPopulation({mergers.filename!r}, "mergers").calculate_model_weights("stock")
except ValueError:
    print("refused", "posydon_sampling" in sys.modules)
"""
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout.strip() == "refused False"


def test_same_seed_gives_the_same_tables_and_each_metallicity_its_own(tmp_path):
    ini = sampled_ini(star_formation="constant", max_simulation_time=1e12, number_of_binaries=99)
    ini.set(OPTIONS_SECTION, "number_of_binaries", 4.0)  # after enable, and as in 1e6
    alone = run_stock_job(ini, tmp_path / "alone")
    ini.set(OPTIONS_SECTION, "metallicities", [0.1, 1.0])
    solar = run_stock_job(ini, tmp_path / "both")
    for table in ("history", "oneline"):
        pd.testing.assert_frame_equal(pd.read_hdf(alone, table), pd.read_hdf(solar, table))
    poor = oneline(solar.with_name("1e-01_Zsun_population.h5"))
    for column in ("S1_mass_i", "time_i", "eccentricity_f"):
        assert not set(poor[column]) & set(oneline(solar)[column])
    assert set(poor["sampling_draws"]) == {4}


@pytest.mark.parametrize("fraction", [1.0, 0.7])
def test_accepting_all_yields_one_system_per_mean_mass(fraction, tmp_path):
    path = run_stock_job(sampled_ini(ANYTHING, binary_fraction_const=fraction), tmp_path)
    assert oneline(path)["sampling_hit"].all()
    assert ("initially_single_star" in set(oneline(path)["state_i"])) == (fraction < 1)
    assert weights_per_solar_mass(path).sum() == pytest.approx(1 / mean_mass(fraction))


def test_no_hits_gives_a_valid_file_and_an_upper_limit(tmp_path, caplog):
    caplog.set_level("INFO", "posydon_sampling")
    result = read_population(run_stock_job(sampled_ini("BNS"), tmp_path))[0].result
    assert (result.rate, result.upper_limit) == pytest.approx((0, 0.3), abs=0.05)
    assert "No hit in 10 draws" in caplog.text


def test_targets_need_no_saved_column_and_batches_without_hits_fit_the_table(tmp_path):
    observed = {"observed": {"eccentricity": (0.3, 0.1)}, "kind": "BBH", "name": "a" * 40}
    ini = sampled_ini(["DCO", observed], number_of_binaries=40, dump_rate=2, primary_mass_min=15)
    ini.set("BinaryStar_output", "only_select_columns", ["state"])
    (population,) = read_population(run_stock_job(ini, tmp_path))
    assert population.targets == ["DCO", "a" * 40]
    assert len(population.oneline) == 40
    assert (population.oneline.filter(like="sampling_hit").dtypes == "bool").all()
    near = population.result.target("a" * 40)
    assert 0 < near.n_hits < population.result.n_hits
    assert 0 < near.posterior_weights.sum() < near.weights[near.hits].sum()


def broken(rows):
    raise ZeroDivisionError("in the user's function")


def test_error_in_a_users_target_stops_the_run(tmp_path):
    with pytest.raises(Exception, match="in the user's function"):
        run_stock_job(sampled_ini({"function": f"{__name__}:broken"}), tmp_path)


def test_a_binary_whose_time_runs_backwards_fails_alone(tmp_path, monkeypatch):
    step = toy_posydon.Step.__call__

    def backwards_once(self, binary):
        step(self, binary)
        binary.time = -1e8 if binary.index == 2 else binary.time

    monkeypatch.setattr(toy_posydon.Step, "__call__", backwards_once)
    path = run_stock_job(sampled_ini(ANYTHING, number_of_binaries=4), tmp_path)
    assert list(oneline(path)["FAILED"]) == [0, 0, 1, 0]


def test_run_in_which_most_binaries_fail_stops_early(tmp_path):
    with pytest.raises(InputError, match=r"of \d\d binaries failed.*made to fail"):
        run_stock_job(sampled_ini(failing=0.95, number_of_binaries=1000), tmp_path)


@pytest.mark.parametrize(
    ("section", "key", "value", "message"),
    [
        (SECTION, "metod", "prior", "Did you mean 'method'"),
        (SECTION, "target", "DC0", "Did you mean 'DCO'"),
        (SECTION, "stop_at_hits", 5, "only with `posydon-sampling run`"),
        (SECTION, "warm_start", "missing.h5", "warm_start"),
        (OPTIONS_SECTION, "primary_mass_mx", 30, "Did you mean 'primary_mass_max'"),
        (OPTIONS_SECTION, "eccentricity_scheme", "Moe+17-PsandQs", "needs orbital_scheme"),
        (OPTIONS_SECTION, "warnings_verbose", "False", "without quotes"),
        ("grid_paths", "HMS_HMS_pth", ".", "Did you mean 'HMS_HMS_path'"),
        ("step_CO_HeMS", "grid_path", ".", "POSYDON ignores grid_path"),
        ("SingleStar_2_output", "scalar_name", [], "Did you mean 'scalar_names'"),
        ("BinaryStar_output", "only_select_columns", ["stateevent"], "A comma is missing"),
    ],
)
def test_edit_after_enable_is_refused_before_any_step_loads(
    tmp_path, monkeypatch, section, key, value, message
):
    monkeypatch.setattr(toy_posydon.Step, "__init__", lambda *_, **__: pytest.fail("loaded"))
    ini = sampled_ini()
    ini.set(section, key, value)
    with pytest.raises(InputError, match=message):
        run_stock_job(ini, tmp_path)


def test_mark_is_restored_in_the_file_and_plain_jobs_stay_plain(tmp_path):
    ini = sampled_ini(number_of_binaries=2)
    ini.set(OPTIONS_SECTION, "orbital_scheme", "period")
    saved = pd.read_hdf(run_stock_job(ini, tmp_path), "ini_parameters")
    assert saved["orbital_scheme"].item() == "importance_sampled_period"

    plain = run_stock_job(toy_posydon.toy_ini(number_of_binaries=2), tmp_path)
    assert "sampling_weight" not in oneline(plain)
    mass = oneline(plain)[["S1_mass_i", "S2_mass_i"]].to_numpy().sum()
    assert read_contents(plain)[0].per_simulated_mass().tolist() == pytest.approx([1 / mass] * 2)


@pytest.mark.parametrize("fraction", [1, 0])
def test_binary_is_the_one_posydon_makes_of_the_same_values(fraction, tmp_path):
    from posydon.popsyn.binarypopulation import BinaryGenerator, BinaryPopulation

    from posydon_sampling.plugin.binaries import BinarySource

    ini = sampled_ini(binary_fraction_const=fraction, eccentricity_scheme="thermal")
    ini.write(tmp_path / "params.ini")
    (config,) = RunConfig.from_ini(ini)
    point = np.full(config.prior.n_dim, 0.3)
    population = BinaryPopulation.from_ini(str(tmp_path / "params.ini"))
    population.population_properties.load_steps()
    ours = BinarySource(population, config).draw(point, 7)

    values = config.prior.transform(point[None])
    drawn = [values[name] for name in ("separation", "eccentricity", "S1_mass", "S2_mass")]
    generator = BinaryGenerator(sampler=lambda *_, **__: drawn)
    theirs = generator.draw_initial_binary(index=7, star_formation="burst")
    pd.testing.assert_frame_equal(ours.to_df(), theirs.to_df())
    assert vars(ours).keys() == vars(theirs).keys()


def test_job_array_with_a_rescued_task_merges_into_one_weighted_run(tmp_path, monkeypatch):
    from posydon.CLI.io import create_python_scripts
    from posydon.popsyn.synthetic_population import Population

    def run_script(name, **slurm):
        with monkeypatch.context() as patch:
            for key, value in slurm.items():
                patch.setenv(f"SLURM_ARRAY_{key}", str(value))
            patch.setattr(sys, "argv", [name, "1.0"])
            runpy.run_path(name, run_name="__main__")

    def run_task(task, job):
        run_script("run_metallicity.py", JOB_ID=job, TASK_ID=task, TASK_MIN=0, TASK_COUNT=3)

    monkeypatch.chdir(tmp_path)
    ini = sampled_ini(number_of_binaries=31, entropy=None, primary_mass_min=20)
    ini.write("params.ini")
    create_python_scripts("params.ini")
    for task in (2, 1, 0):
        run_task(task, job=7)
    lost = tmp_path / "1e+00_Zsun_batches" / "evolution.combined.1.h5"
    before = oneline(lost)
    lost.rename(lost.with_name("5_evolution.batch.1"))
    run_task(1, job=8)
    pd.testing.assert_frame_equal(oneline(lost), before)
    run_script("merge_metallicity.py")

    (population,) = read_population("1e+00_Zsun_population.h5")
    assert sorted(population.oneline["sampling_index"]) == list(range(31))
    assert population.simulated_mass == pytest.approx(31 * population.mean_mass)
    merged = Population("1e+00_Zsun_population.h5")
    with pytest.raises(ValueError, match="not recognized"):
        merged.create_transient_population(select_mergers, "all").calculate_model_weights("stock")

    ini.set(OPTIONS_SECTION, "orbital_scheme", "separation")
    ini.write("params.ini")
    with pytest.raises(InputError, match="Set orbital_scheme"):
        run_task(0, job=9)


@needs_grids
def test_both_plugins_on_the_grids(tmp_path):
    from posydon.popsyn.synthetic_population import Population

    from posydon_tracks.ini.enable import enable_tracks

    ini = IniFile.read(default_ini())
    for key, value in {"entropy": 3, "number_of_binaries": 8, "primary_mass_min": 25}.items():
        ini.set(OPTIONS_SECTION, key, value)
    enable_tracks(ini)
    enable_sampling(ini, ["XRB", {"limits": "S1_state == 'BH'", "name": "hole"}])
    population = Population(str(run_stock_job(ini, tmp_path)))
    rows = population.oneline.select()
    assert len(population.history) > 15 * len(rows)
    holes = (population.history["S1_state"] == "BH").groupby(level=0).any()["S1_state"]
    assert holes.any()
    assert rows["sampling_hit_hole"].equals(holes & (rows["FAILED"] == 0))
    kicked = rows.dropna(subset="S1_natal_kick_azimuthal_angle")
    quantiles = kicked[["sampling_u_first_kick_azimuth", "sampling_u_second_kick_azimuth"]]
    angles = kicked[["S1_natal_kick_azimuthal_angle"]].to_numpy()
    assert len(kicked)
    assert np.isclose(angles, 2 * np.pi * quantiles).any(axis=1).all()
