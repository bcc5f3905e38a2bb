"""`add` on the rows of POSYDON's own steps, beside the rows that the track steps write."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.standin_steps import GRIDS
from posydon_tracks import InputError, TimeSeries, add_tracks
from posydon_tracks.commands import main
from posydon_tracks.filling import fill
from posydon_tracks.ini import IniFile
from tests.environment import default_ini, grid_file, needs_grids
from tests.full_disk import file_size_limit
from tests.tracks.histories import END, history
from tests.tracks.plugin.test_steps import NEAREST, PINNED, START, evolve, examples, table

pytestmark = [needs_grids, pytest.mark.filterwarnings("ignore")]
LIFE = [
    {"step_names": "step_HMS_HMS", "time": 1e7, "event": "CC1", "lg_mtransfer_rate": -99.0}
    | {"S1_mass": 8.0, "S2_mass": 16.0, "orbital_period": 50.0}
    | {"S1_state": "stripped_He_Core_C_depleted"},
    {"step_names": "step_SN", "S1_state": "BH", "S1_mass": 7.0, "lg_mtransfer_rate": np.nan},
    {"step_names": "step_detached", "time": 1.3e7, "state": "RLO2", "event": "oRLO2"},
    {"step_names": "step_CO_HMS_RLO", "time": 1.4e7, "event": "maxtime", "S2_mass": 6.0}
    | {"lg_mtransfer_rate": -6.0},
    END,
]


def life(index=0):
    return history(*LIFE, index=index, S2_mass=14.0, orbital_period=20.0)


def save(path, rows, **oneline):
    binaries = rows.index.unique()
    with pd.HDFStore(path, "w") as store:
        store.append("history", rows, index=False)
        store.append("oneline", pd.DataFrame({"metallicity": 1.0} | oneline, binaries), index=False)
    return path


def added(folder, rows, **oneline):
    output = folder / "out.h5"
    counts = add_tracks(save(folder / "in.h5", rows, **oneline), output, overwrite=True)
    return pd.read_hdf(output, "history"), counts


def saved(binaries):
    """The binaries' rows as they come back from a population file."""
    tables = [table(binary).assign(binary_index=k) for k, binary in enumerate(binaries)]
    rows = pd.concat(tables).set_index("binary_index")
    return rows.mask(rows.isna(), np.nan).astype({"event": object})


@pytest.mark.parametrize(
    ("grid", "options"), [*((grid, {}) for grid in GRIDS), ("CO_HeMS", NEAREST)]
)
def test_the_new_rows_are_those_of_the_track_step(simulate, tmp_path, monkeypatch, grid, options):
    monkeypatch.setattr(fill, "BATCH_PHASES", 2)
    cases = [(initial, flip) for initial in examples(simulate, grid, 3) for flip in (False, True)]
    stock, tracked = (
        [evolve(properties, grid, *case)[0] for case in cases]
        for properties in (
            simulate(grid, tracks=False, **options),
            simulate(grid, **options, **PINNED),
        )
    )
    name, old, expected = f"interp_class_{grid}", saved(stock), saved(tracked)
    rows, _ = added(tmp_path, old, **{name: [getattr(binary, name, "") for binary in stock]})

    is_new = (rows["step_times"] == 0) & (rows["time"] > START)
    pd.testing.assert_frame_equal(rows[~is_new], pd.read_hdf(tmp_path / "in.h5", "history"))
    expected = expected[(expected["step_times"] == 0) & (expected["time"] > START)]
    assert len(expected) >= 8
    pd.testing.assert_frame_equal(rows[is_new], expected, rtol=1e-6)


def test_a_binary_at_the_time_limit_is_on_its_own_track(simulate, xrb, tmp_path):
    grid = "CO_HMS_RLO"
    limit = (START + evolve(simulate(grid, tracks=False), grid, xrb)[0].time) / 2
    stock, own = (
        evolve(simulate(grid, tracks, limit), grid, xrb, True)[0] for tracks in (False, True)
    )
    rows, counts = added(tmp_path, saved([stock]), interp_class_CO_HMS_RLO="stable_MT")
    assert counts["outcome"].tolist() == ["filled up to the time limit"]
    assert rows["time"].is_monotonic_increasing
    columns = ["time", "S1_mass", "S2_mass", "orbital_period", "S1_spin"]
    np.testing.assert_allclose(rows[columns].iloc[-2], table(own)[columns].iloc[-1], rtol=1e-6)
    assert rows["S2_mass"].iloc[-1] == stock.star_2.mass


def test_the_command_fills_a_life_and_says_what_it_left(tmp_path, caplog, capsys):
    old = life().drop(columns=["S1_lg_wind_mdot", "S2_lg_wind_mdot"])
    path, output = save(tmp_path / "in.h5", old), tmp_path / "out.h5"
    content = path.read_bytes()
    assert main(["add", str(path), "-o", str(output)]) == 0
    assert path.read_bytes() == content
    assert "1/1" in capsys.readouterr().err
    assert "only their last row: 1 of step_detached" in caplog.text
    series = TimeSeries(output)
    assert series.episodes()["donor"].iloc[[0, -1]].tolist() == [1, 2]
    young = series.at_age(1e6).iloc[0]
    assert 19.5 < young["S1_mass"] < 20 and -10 < young["S1_lg_wind_mdot"] < -6

    counts = add_tracks(output, tmp_path / "again.h5")
    assert not counts["outcome"].str.startswith("filled").any()
    assert pd.read_hdf(tmp_path / "again.h5", "history").equals(pd.read_hdf(output, "history"))


def test_no_column_is_added_that_a_phase_with_rows_would_lack(tmp_path, caplog):
    between = [
        {"step_names": "step_detached", "time": 1.1e7},
        {"step_names": np.nan, "time": 1.2e7},
    ]
    changes = [*LIFE[:2], *between, LIFE[2] | {"step_names": np.nan}]
    old = history(*changes, S2_mass=14.0).drop(columns="S2_lg_wind_mdot")
    rows, _ = added(tmp_path, old)
    assert len(rows) > len(old) and "S2_lg_wind_mdot" not in rows
    assert "cannot be added" in caplog.text


def test_an_old_file_without_step_names_gets_the_same_rows(tmp_path):
    wide = history(
        {"step_names": "step_detached", "time": 1e7, "event": "maxtime"}, END, index=1
    ).assign(orbital_period=9e3)
    named = pd.concat([life(), wide])
    expected, _ = added(tmp_path, named)
    old = named.replace("Core_C_depleted", "Central_C_depletion", regex=True)
    rows, _ = added(tmp_path, old.drop(columns="step_names"))
    rows = rows.replace("Central_C_depletion", "Core_C_depleted", regex=True)
    pd.testing.assert_frame_equal(rows, expected, check_like=True)


def test_a_phase_far_outside_the_grid_is_left_and_named(tmp_path):
    far = life(1).assign(orbital_period=1e9)
    rows, counts = added(tmp_path, pd.concat([life(), far]))
    assert len(rows.loc[1]) == len(far) < len(rows.loc[0])
    assert counts[counts["outcome"].str.contains("too far")]["first_binary"].tolist() == [1, 1]
    assert len(added(tmp_path, far)[0]) == len(far)


def test_a_history_that_the_sampler_dropped_stays_as_it_is(tmp_path):
    old = history(LIFE[0] | {"event": "ROWS_DROPPED_END"})
    rows, counts = added(tmp_path, old)
    assert rows.equals(old) and counts.empty


def test_each_binary_takes_the_grids_of_its_metallicity_and_ini(tmp_path):
    path = save(tmp_path / "in.h5", pd.concat([life()[:2], life(1)[:2]]), metallicity=[1.0, 0.45])
    with pytest.raises(InputError, match=r"not here: \S+HMS-HMS/4.5e-01_Zsun.h5\."):
        add_tracks(path, tmp_path / "out.h5")
    for stem, grid in (("1e+00", "HMS-HMS"), ("4.5e-01", "CO-HeMS")):
        (tmp_path / f"{stem}_Zsun.h5").symlink_to(grid_file(grid))
    ini = IniFile.read(default_ini())
    ini.set("grid_paths", "HMS_HMS_path", str(tmp_path))
    ini.write(tmp_path / "params.ini")
    add_tracks(path, tmp_path / "out.h5", ini=tmp_path / "params.ini")
    hydrogen = pd.read_hdf(tmp_path / "out.h5", "history")["S1_surface_h1"].groupby(level=0).nth(1)
    assert hydrogen[0] > 0.6 and hydrogen[1] < 0.1


def test_no_file_is_harmed(tmp_path):
    path, output = save(tmp_path / "in.h5", life()), tmp_path / "out.h5"
    output.write_text("precious")
    with pytest.raises(InputError, match="also an input"):
        add_tracks(path, path, overwrite=True)
    with pytest.raises(InputError, match="exists"):
        add_tracks(path, output)
    add_tracks(path, tmp_path / "fits.h5")
    with file_size_limit(20_000), pytest.raises(OSError, match="full"):
        add_tracks(path, output, overwrite=True, progress=False)
    assert output.read_text() == "precious"
    assert {file.name for file in tmp_path.iterdir()} == {"in.h5", "out.h5", "fits.h5"}
