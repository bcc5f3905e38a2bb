"""Whole `PopulationRunner` jobs with tracks off and on."""

import pytest

from benchmarks.common import run_stock_job
from benchmarks.downsample import downsample_grid
from benchmarks.standin_steps import FOLDERS
from benchmarks.tracks_on_off import differing, fates, stopped_in_grid
from posydon_tracks.analysis.chunks import read_chunks
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.commands import main
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import GRID_SECTIONS, enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from tests.environment import default_ini, needs_grids, needs_interpolators
from tests.small_grids import part_of

pytestmark = [needs_grids, pytest.mark.filterwarnings("ignore")]


@needs_interpolators
def test_with_posydons_end_states_tracks_change_no_fate_channel_or_failure(tmp_path):
    ini = IniFile.read(default_ini())
    for key, value in {"entropy": 1, "number_of_binaries": 20, "dump_rate": 4}.items():
        ini.set(OPTIONS_SECTION, key, value)
    off, stock_history = fates(run_stock_job(ini, tmp_path / "off"))
    enable_tracks(ini, end_state="posydon")
    ini.add_to_list("SingleStar_1_output", "only_select_columns", ["log_Teff"])
    ini.add_to_list("BinaryStar_output", "only_select_columns", ["mass_transfer_case"])
    ini.add_to_list("BinaryStar_output", "scalar_names", ["track_quality", "track_outside_grid"])
    on, history = fates(run_stock_job(ini, tmp_path / "on"))

    assert len(on) == 20
    assert differing(off, on).difference(stopped_in_grid(history)).empty
    assert history["event"].dropna().equals(stock_history["event"].dropna())
    in_grid = history[history["step_names"] == "step_HMS_HMS"]
    assert in_grid.groupby("binary_index").size().median() > 5
    assert in_grid["S1_log_Teff"].between(3.3, 5.7).mean() > 0.95
    assert on["track_quality"].notna().sum() > 10
    assert all(Intervals(chunk).resolved.all() for chunk in read_chunks(history))


def test_a_job_finishes_on_downsampled_grids_without_interpolators(tmp_path):
    ini = IniFile.read(default_ini())
    for key, value in {"entropy": 3, "number_of_binaries": 12}.items():
        ini.set(OPTIONS_SECTION, key, value)
    for section in GRID_SECTIONS:
        grid = section.removeprefix("step_")
        part = part_of(FOLDERS[grid], tmp_path / "parts" / grid, 500)
        released = downsample_grid(part, tmp_path / grid / part.name)
        ini.set("grid_paths", f"{grid}_path", str(released.parent))
    ini.write(tmp_path / "params.ini")
    main(["enable", str(tmp_path / "params.ini")])
    oneline, history = fates(run_stock_job(IniFile.read(tmp_path / "params.ini"), tmp_path))

    assert len(oneline) == 12 and oneline["FAILED"].mean() < 0.5
    assert not oneline["track_unphysical_end"].any()
    assert {"stable_MT", "unstable_MT"} & set(oneline["interp_class_HMS_HMS"])
    assert history["S1_state"].isin(["NS", "BH"]).any()
    in_grid = history[history["step_names"].isin(GRID_SECTIONS)]
    total = (in_grid["S1_mass"] + in_grid["S2_mass"]).groupby("binary_index")
    assert total.size().median() > 5 and total.diff().max() <= 1e-12
