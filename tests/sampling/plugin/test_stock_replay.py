"""A stock POSYDON job, replayed for whole lives and learnt from."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.common import run_stock_job
from posydon_sampling import replay
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.enable import enable_sampling
from posydon_tracks import InputError, TimeSeries
from posydon_tracks.common.populations.contents import read_contents
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION
from tests.environment import default_ini, needs_interpolators, require

N = 10


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    require(needs_interpolators)
    ini = IniFile.read(default_ini())
    options = {"number_of_binaries": N, "entropy": 5, "primary_mass_min": 15.0}
    for key, value in (options | {"binary_fraction_const": 0.8}).items():
        ini.set(OPTIONS_SECTION, key, value)
    return run_stock_job(ini, tmp_path_factory.mktemp("stock"))


def test_binaries_repeat_with_whole_lives_even_if_tracks_were_enabled_since(stock, tmp_path):
    ini = IniFile.read(stock.with_name("params.ini"))
    enable_tracks(ini)
    ini.write(tmp_path / "params.ini")
    again = replay(stock, output=tmp_path / "again.h5", ini=tmp_path / "params.ini")
    before, after = (pd.read_hdf(path, "oneline") for path in (stock, again))
    assert before["S2_mass_i"].eq(0).any()
    assert before["S2_natal_kick_velocity"].notna().any()
    same = list(before.filter(regex="natal_kick|(state|mass|time|period)_[if]$"))
    pd.testing.assert_frame_equal(after[same], before[same], rtol=1e-6)
    assert not after["sampling_replay_differs"].any()
    for age in (1e6, 8e6, 2e7):
        assert not TimeSeries(again).at_age(age)["status"].eq("unresolved").any()
    weights = (read_contents(path)[0].per_simulated_mass() for path in (stock, again))
    pd.testing.assert_series_equal(*weights)


def test_a_target_that_could_hide_between_the_saved_rows_chooses_nothing(stock, tmp_path):
    with pytest.raises(InputError, match="wrote only the end"):
        replay(stock, output=tmp_path / "some.h5", target={"limits": "S1_log_R > 1"})


def test_a_warm_start_finds_the_kicks_that_posydon_drew(stock):
    ini = IniFile.read(stock.with_name("params.ini"))
    enable_sampling(ini, "XRB", warm_start=str(stock))
    [config] = RunConfig.from_ini(ini)
    oneline, events = pd.read_hdf(stock, "oneline"), pd.read_hdf(stock, "history")["event"]
    first = events[events.isin(["CC1", "CC2"])].groupby(level=0).first()
    angles = [oneline.loc[i, f"S{event[-1]}_natal_kick_polar_angle"] for i, event in first.items()]
    found = config.warm_start.points[first.index, config.prior.dimensions.index("first_kick_polar")]
    np.testing.assert_allclose(np.arccos(2 * found - 1), angles)
