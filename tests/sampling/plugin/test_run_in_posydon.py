"""`run` and `replay` in POSYDON, beside a stock job under the ini hook."""

import contextlib
import functools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.environment import HAS_POSYDON, default_ini, needs_grids, needs_interpolators, require
from tests.small_grids import linked

if not HAS_POSYDON:
    pytest.skip("needs POSYDON", allow_module_level=True)

from posydon.binary_evol import binarystar, flow_chart, simulationproperties, singlestar
from posydon.popsyn.synthetic_population import Population, PopulationRunner
from posydon.popsyn.transient_select_funcs import GRB_selection

from benchmarks.toy_posydon import toy_ini
from posydon_sampling.commands import main
from posydon_sampling.plugin.conversion import Converter
from posydon_sampling.plugin.replay import replay
from posydon_sampling.plugin.rows import binary_rows
from posydon_sampling.plugin.run import run_population
from posydon_sampling.plugin.simulator import PosydonSimulator
from posydon_sampling.population import read_population
from posydon_sampling.replays.inis import loads_only_own_code
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.pruning import prunes
from posydon_sampling.targets import Target
from posydon_tracks.analysis.columns import BINARY_COLUMNS, STAR_COLUMNS
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import BINARY_STATES, STAR_STATES
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import GRID_SECTIONS, enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

N = 24
NAME = "1e+00_Zsun_population.h5"
KICKS = [f"S{star}_natal_kick_{part}" for star in (1, 2) for part in ("velocity", "polar_angle")]
END_STATE = ["state_f", "S1_state_f", "S2_state_f", "time_f", "S1_mass_f", "S2_mass_f", *KICKS]
TARGET = {"kind": "XRB", "limits": "CO_state == 'BH'"}


def new_ini(target=TARGET, n=N, **settings):
    ini = IniFile.read(default_ini())
    options = {"number_of_binaries": n, "entropy": 3, "primary_mass_min": 20.0}
    for key, value in (options | {"binary_fraction_const": 0.85}).items():
        ini.set(OPTIONS_SECTION, key, value)
    enable_sampling(ini, target, **{"steer_kicks": False} | settings)
    return ini


def in_folder(folder, ini, evolve):
    with contextlib.chdir(folder):
        ini.write("params.ini")
        evolve("params.ini")
    return folder / NAME


def read(path, table="oneline"):
    frame = pd.read_hdf(path, table)
    return frame.drop(columns=frame.filter(regex="step_times|^sampling_tally_").columns)


@pytest.fixture(scope="module", autouse=True)
def single_star_grids_read_once():
    with pytest.MonkeyPatch.context() as patch:
        cached = functools.cache(simulationproperties.GRIDInterpolator)
        patch.setattr(simulationproperties, "GRIDInterpolator", cached)
        yield


@pytest.fixture(scope="module")
def hooked(tmp_path_factory):
    require(needs_interpolators)
    folder = tmp_path_factory.mktemp("hooked")
    return in_folder(folder, new_ini(), lambda path: PopulationRunner(path).evolve())


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    require(needs_interpolators)
    folder = tmp_path_factory.mktemp("pruned")
    return in_folder(folder, new_ini(), functools.partial(run_population, workers=2))


@pytest.fixture(scope="module")
def hits(hooked):
    found = [int(index) for index in read(hooked).query("sampling_hit").index]
    if len(found) < 2:
        pytest.skip(f"on these grids {N} binaries hold fewer than two hits; raise N")
    return found


@pytest.fixture(scope="module")
def tracked():
    require(needs_grids)
    ini = new_ini(keep_histories="all")
    enable_tracks(ini)
    for section in GRID_SECTIONS:
        ini.set(section, "track_tolerance", 0.5)
    simulator = PosydonSimulator(ini, RunConfig.from_ini(ini)[0])
    simulator.load()
    return simulator


def test_with_all_histories_the_file_is_that_of_a_stock_job(hooked, tmp_path):
    path = in_folder(tmp_path, new_ini(keep_histories="all"), run_population)
    pd.testing.assert_frame_equal(read(path, "history"), read(hooked, "history"), check_exact=True)
    ours = read(path).drop(columns="sampling_xrb_dropped")
    pd.testing.assert_frame_equal(ours, read(hooked), check_like=True, check_exact=True)
    for table in ("mass_per_metallicity", "ini_parameters"):
        pd.testing.assert_frame_equal(read(path, table), read(hooked, table))


def test_pruning_keeps_the_hits_and_their_histories(hooked, pruned, hits):
    assert list(read(pruned).query("sampling_hit").index) == hits
    expected = read(hooked, "history").loc[hits]
    pd.testing.assert_frame_equal(read(pruned, "history").loc[hits], expected, check_exact=True)
    ours, theirs = (read_population(path)[0] for path in (pruned, hooked))
    assert ours.weights_per_solar_mass.equals(theirs.weights_per_solar_mass)


def test_no_miss_passes_for_a_whole_history(hooked, pruned):
    oneline, history = read(pruned), read(pruned, "history")
    misses = oneline.query("not sampling_complete")
    assert oneline["sampling_complete"].equals(oneline["sampling_hit"] | (oneline["FAILED"] == 1))
    assert set(history.loc[misses.index].groupby(level=0).size()) == {2}
    assert "END" not in set(history.loc[misses.index, "event"])
    stopped = oneline.query("event_f == 'CUT_SHORT'")
    assert {"cut_initially_single_star"} < set(stopped["state_f"])
    assert not set(stopped["state_f"]) & set(BINARY_STATES)
    was_xrb = read(hooked, "history").groupby(level=0).apply(Target("XRB"))
    expected = was_xrb & ~oneline["sampling_hit"] & (oneline["FAILED"] == 0)
    assert list(oneline["sampling_xrb_dropped"]) == list(expected)


def test_posydon_finds_every_hit_with_a_small_chunksize(pruned, hits, tmp_path):
    population = Population(str(shutil.copy(pruned, tmp_path)), chunksize=5)
    population.calculate_formation_channels()

    def select(history, oneline, channels):
        found = history.groupby(level=0)["time"].max().to_frame().join(channels["channel"])
        return found.join(oneline[["metallicity", "sampling_hit"]]).query("sampling_hit")

    transients = population.create_transient_population(select, "hits")
    assert list(transients.population.index) == hits
    with pytest.raises(ValueError, match="orbital"):
        transients.calculate_model_weights("stock")


def test_replay_of_a_run_gives_dense_histories_with_the_same_kicks_and_end(
    hooked, pruned, hits, tmp_path
):
    oneline = read(pruned)
    chosen = sorted([*hits, *oneline.query("event_f == 'CUT_SHORT'").index[:4]])
    path = replay(pruned, chosen[::-1], tmp_path / "again.h5", workers=2)
    pd.testing.assert_frame_equal(read(path)[END_STATE], read(hooked).loc[chosen, END_STATE])
    lengths = Population(str(path)).history.lengths["length"]
    assert (lengths[hits] > read(hooked, "history").groupby(level=0).size()[hits]).all()
    assert not read(path)["sampling_replay_differs"].any()
    assert read(path, "history")["step_names"].notna().all()
    expected = read_population(pruned)[0].weights_per_solar_mass[chosen]
    assert read_population(path)[0].weights_per_solar_mass.equals(expected)


def test_replay_of_a_selection_from_the_hook_checks_the_ini(hooked, hits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Population(str(shutil.copy(hooked, tmp_path))).export_selection(hits, "hits.h5")
    with pytest.raises(InputError, match="Name it with --ini"):
        replay("hits.h5", [1])
    other = new_ini()
    other.set(OPTIONS_SECTION, "max_simulation_time", 1e6)
    other.write("params.ini")
    with pytest.raises(InputError, match="does not evolve as it did"):
        replay("hits.h5", [0, 1])
    assert main(["replay", "hits.h5", "1", "--ini", str(hooked.with_name("params.ini"))]) == 0
    assert read("hits_replay.h5").loc[1, END_STATE].equals(read(hooked).loc[hits[1], END_STATE])


def test_a_replay_flags_the_binaries_that_go_another_way_and_delivers_the_rest(
    pruned, hits, tmp_path, caplog
):
    source = shutil.copy(pruned, tmp_path)
    oneline = pd.read_hdf(source, "oneline")
    other_digits, other_state = hits[:2]
    same = oneline.query("event_f == 'CUT_SHORT'").index[0]
    chosen = [same, other_digits, other_state]
    oneline.loc[other_digits, "time_f"] *= 1.01
    oneline.loc[other_state, "S2_state_f"] = "no_such_state"
    oneline.to_hdf(source, key="oneline", format="table")
    again = replay(source, chosen, tmp_path / "again.h5", detached_rows=20)
    assert list(read(again).loc[chosen, "sampling_replay_differs"]) == [False, True, True]
    assert list(read(again).loc[chosen, "sampling_replay_dense"]) == [True, True, False]
    assert f"2 of 3 binaries ({other_digits}, {other_state}) went another way" in caplog.text
    before, after = read(source, "history"), read(again, "history")
    assert len(after.loc[same]) > len(before.loc[same])
    pd.testing.assert_frame_equal(after.loc[other_state, before.columns], before.loc[other_state])
    assert read(again).loc[other_state, END_STATE].equals(read(source).loc[other_state, END_STATE])
    expected = read_population(source)[0].weights_per_solar_mass[sorted(chosen)]
    assert read_population(again)[0].weights_per_solar_mass.equals(expected)

    changed = new_ini()
    changed.set("step_SN", "max_NS_mass", 2.4)
    changed.write(tmp_path / "changed.ini")
    with pytest.raises(InputError, match=r"max_NS_mass was 2\.5 and is now 2\.4"):
        replay(source, [other_digits], tmp_path / "never.h5", tmp_path / "changed.ini", 20)


def test_a_replaced_interpolator_is_refused_and_a_staged_copy_is_not(pruned, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(pruned.parent, tmp_path / "run"))
    staged = linked("CO-HeMS_RLO", tmp_path / "staged")
    ini = new_ini()
    ini.set("grid_paths", "CO_HeMS_RLO_path", str(staged))
    ini.write("params.ini")
    assert run_population("params.ini") == [Path(NAME)]
    [pickled] = staged.rglob("*.pkl")
    pickled.unlink()  # the link, which must not be written through
    pickled.write_bytes(b"another interpolator")
    with pytest.raises(InputError, match=r"the interpolator of \[step_CO_HeMS_RLO\] was"):
        run_population("params.ini")


def test_a_task_is_not_rescued_with_an_edited_step(tmp_path, monkeypatch):
    def task(number, survival):
        source = f"from benchmarks.toy_posydon import Step\nclass Mine(Step):\n    x = {survival}\n"
        Path("mine.py").write_text(source)
        for key, value in {"JOB_ID": 7, "TASK_ID": number, "TASK_MIN": 0, "TASK_COUNT": 2}.items():
            monkeypatch.setenv(f"SLURM_ARRAY_{key}", str(value))
        PopulationRunner("params.ini").binary_populations[0].evolve(optimize_ram=True)

    monkeypatch.chdir(tmp_path)
    ini = toy_ini(number_of_binaries=4)
    ini.set("step_HMS_HMS", "absolute_import", ["mine.py", "Mine"])
    enable_sampling(ini, "DCO")
    ini.write("params.ini")
    task(0, 0.8)
    with pytest.raises(InputError, match=r"the source of .*mine\.py was"):
        task(1, 0.25)
    ini.set("step_SN", "failing", 0.5)
    ini.write("params.ini")
    with pytest.raises(InputError, match=r"\[step_SN\] failing was 0\.0 and is now 0\.5"):
        task(1, 0.8)


@needs_interpolators
def test_replay_keeps_the_rows_of_a_binary_that_a_stock_step_stopped(tmp_path):
    ini = new_ini(n=2, keep_histories="all")
    ini.set(OPTIONS_SECTION, "max_simulation_time", 2e6)
    ini.set(OPTIONS_SECTION, "binary_fraction_const", 1.0)
    path = in_folder(tmp_path, ini, run_population)
    again = replay(path, [0, 1], tmp_path / "again.h5")
    assert (read(path)["time_f"] == 2e6).all()
    assert read(again, "history").index.equals(read(path, "history").index)
    pd.testing.assert_frame_equal(read(again)[END_STATE], read(path)[END_STATE])


def test_replay_of_a_merged_job_array_with_steps_of_ones_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ini = toy_ini(number_of_binaries=12, entropy=None)
    enable_sampling(ini, "DCO")
    ini.write("params.ini")
    for task in (1, 0):
        for key, value in {"JOB_ID": 7, "TASK_ID": task, "TASK_MIN": 0, "TASK_COUNT": 2}.items():
            monkeypatch.setenv(f"SLURM_ARRAY_{key}", str(value))
        runner = PopulationRunner("params.ini")
        runner.binary_populations[0].evolve(optimize_ram=True)
    runner.merge_parallel_runs(runner.binary_populations[0])
    merged = read(NAME).sort_index()
    assert list(merged["sampling_index"]) != list(merged.index)
    again = read(replay(NAME, merged.index))
    pd.testing.assert_frame_equal(again[merged.columns], merged)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.ini"], "There is no file"),
        (["run", "params.ini", "-j", "0"], "at least 1"),
        (["run", "misspelt.ini"], "Did you mean 'chirp_mass'"),
        (["run", "metal_poor.ini"], "1e-04_Zsun.h5"),
        (["run", "bad_step.ini"], "stop_metod"),
        (["run", "no_interpolator.ini"], "is missing"),
        (["replay", "params.ini", "1"], "no HDF5 file, or not a whole one"),
        (["replay", NAME, "99"], "no binary with index 99"),
        (["replay", NAME, "1", "-o", NAME, "--overwrite"], "also an input"),
        (["replay", NAME, "1", "-o", "out.csv"], "end in .h5"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(
    pruned, tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    solar_only = linked("HMS-HMS", tmp_path / "solar")
    for name, edit in {
        "params": (OPTIONS_SECTION, "entropy", 3),
        "misspelt": ("importance_sampling", "target", {"limits": "chrip_mass > 1"}),
        "metal_poor": (OPTIONS_SECTION, "metallicities", [1.0, 1e-4]),
        "bad_step": ("step_HMS_HMS", "stop_metod", "stop_at_end"),
        "no_interpolator": ("step_HMS_HMS", "interpolation_filename", "none.pkl"),
    }.items():
        ini = new_ini()
        ini.set("grid_paths", "HMS_HMS_path", str(solar_only))
        ini.set(*edit)
        ini.write(f"{name}.ini")
    if arguments[0] == "replay":
        shutil.copy(pruned, tmp_path)
    before = set(Path().iterdir())
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    "evolve",
    [
        pytest.param(run_population, marks=needs_interpolators),
        lambda path: PopulationRunner(path).evolve(),
    ],
)
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("max_ns_mass", 2.0, "Did you mean 'max_NS_mass'"), ("kick", "False", "without quotes")],
)
def test_a_mistake_in_a_stock_step_is_named_before_any_step_loads(
    tmp_path, monkeypatch, evolve, key, value, message
):
    monkeypatch.setattr(simulationproperties.SimulationProperties, "load_a_step", pytest.fail)
    ini = new_ini()
    ini.set("step_SN", key, value)
    with pytest.raises(InputError, match=message):
        in_folder(tmp_path, ini, evolve)


def test_a_users_step_turns_pruning_off_and_keeps_a_saved_ini_from_running():
    ini = new_ini()
    enable_tracks(ini)
    settings = RunConfig.from_ini(ini)[0].settings
    assert prunes(ini, settings)
    assert loads_only_own_code(ini)
    ini.set("step_SN", "absolute_import", ["my_steps.py", "CollapsingDwarfs"])
    assert not prunes(ini, settings)
    assert not loads_only_own_code(ini)
    ini.set("importance_sampling", "prune", True)
    assert prunes(ini, settings)


def test_a_step_that_hangs_fails_its_binary_alone(tracked, monkeypatch):
    properties = tracked.population.population_properties
    stock = properties.step_HMS_HMS

    def hang_once(binary):
        while binary.index == 1:
            pass
        stock(binary)

    monkeypatch.setattr(binarystar, "MAXIMUM_STEP_TIME", 1)
    monkeypatch.setattr(properties, "step_HMS_HMS", hang_once)
    monkeypatch.setattr(properties, "end_events", ["CC1", "oCE1"])
    outcomes = tracked.outcomes(tracked.evolve(np.full(4, 0.5), index) for index in range(3))
    assert list(outcomes.oneline["FAILED"]) == [0, 1, 0]
    assert b"Exceeded Allotted Time" in outcomes.errors[0]


def test_targets_see_the_rows_that_thinning_dropped(tracked):
    binary = tracked.evolve(np.full(4, 0.5), 0)
    rows = binary_rows(binary)
    phase = binary.unthinned_rows[0]
    assert len(rows["time"]) > len(binary.time_history)
    assert {len(rows[name]) for name in rows} == {len(rows["time"])}
    assert (np.diff(rows["time"]) >= 0).all()
    assert set(phase["time"][:-1]) | set(binary.time_history) == set(rows["time"])
    assert [e for e in rows["event"] if e] == [e for e in binary.event_history if e]
    dropped = min(set(phase["orbital_period"]) - set(binary.orbital_period_history))
    assert Target(limits=f"orbital_period == {dropped}")(rows)
    assert not (rows["S1_log_R"] == 0).any()


@pytest.mark.parametrize("radiated", [0.0, 0.05])
def test_a_burst_is_what_posydon_selects(tracked, radiated):
    binary = tracked.evolve(np.array([0.9, 0.1, 0.99, 0.5]), 0)
    assert binary.star_1.state == "BH"
    binary.star_1.m_disk_radiated = radiated
    history = binary.to_df(extra_columns={"step_names": "string"}).fillna({"step_names": ""})
    oneline = pd.DataFrame({"S1_m_disk_radiated": [radiated], "S2_m_disk_radiated": [0.0]})
    bursts = GRB_selection(history, oneline)
    assert Target("GRB")(binary_rows(binary)) == (len(bursts) == 1) == (radiated > 0)


def test_conversion_of_every_column_matches_posydons(tracked):
    binary = tracked.evolve(np.full(4, 0.5), 0)
    star = {"ignore_columns": ["spin"], "scalar_names": ["f_fb", "SN_type"]}
    options = {"extra_columns": {"step_names": "string"}, "S1_kwargs": star, "S2_kwargs": star}
    converter = Converter(options)
    rows = converter.rows(binary, ends_only=False)
    ours = converter.tables([converter.oneline(binary, rows)], [rows])
    for table, frame in zip(
        ours, (binary.to_oneline_df(**options), binary.to_df(**options)), strict=True
    ):
        assert list(table.dtype.names) == list(frame)
        for name, column in frame.items():
            if table[name].dtype.kind == "S":
                assert list(table[name].astype(str)) == list(column.fillna("nan"))
            else:
                np.testing.assert_array_equal(table[name], column.astype(float))


def test_targets_know_posydons_columns_and_states():
    vectors = {"V_sys", "nearest_neighbour_distance"}
    assert set(binarystar.BINARYPROPERTIES) - vectors <= set(BINARY_COLUMNS)
    assert set(singlestar.STARPROPERTIES) ^ set(STAR_COLUMNS) == {"profile"}
    assert set(flow_chart.STAR_STATES_ALL) <= set(STAR_STATES)
    assert set(flow_chart.BINARY_STATES_ALL) == set(BINARY_STATES)
