"""Counts of events, and of what comes before them; the command and the pictures."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from benchmarks.population_file import write_population
from posydon_tracks import InputError, census
from posydon_tracks.commands import main
from posydon_tracks.plots import plot_census
from tests.tracks.analysis.test_census import brightening, count, numbers
from tests.tracks.histories import END, history, overflow, until_black_hole


def two_collapses():
    """Star 2 overflows from 1 Myr on, ever faster, and is a neutron star at 2 Myr."""
    rows = overflow([1e6, 2e6 - 2000, 2e6], [-8, -6, -4], event=[np.nan, "CC2", "CC2"])
    neutron_star = {"step_names": "step_SN", "S2_state": "NS", "S2_mass": 1.4, "state": "disrupted"}
    return history(*until_black_hole(), *rows, neutron_star, END)


def merger():
    """As in POSYDON, the merger's event stands again at the end of the next step."""
    envelope = {"step_names": "step_HMS_HMS", "time": 3e6, "event": "oCE1", "state": "RLO1"}
    merged = {"step_names": "step_CE", "state": "merged", "event": "oMerging1"}
    later = {"step_names": "step_merged", "time": 9e6, "S2_state": "massless_remnant"}
    white_dwarf = {"step_names": "step_SN", "S1_state": "WD"}
    rows = [later | {"time": 4e6}, later | {"event": "oMerging1"}, later | {"event": "CC1"}]
    return history(envelope, merged, *rows, white_dwarf, END, index=1)


@pytest.fixture
def population(tmp_path):
    types = {"S1_SN_type": ["CCSN", "WD"], "S2_SN_type": ["ECSN", "nan"]}
    return write_population(tmp_path / "p.h5", [pd.concat([two_collapses(), merger()])], types)


def test_each_event_counts_once_and_a_white_dwarf_is_no_supernova(population):
    table = census(population, of="events", per="simulated")
    assert dict(zip(table["event_type"], 80 * table["number"], strict=True)) == pytest.approx(
        {"common_envelope": 1, "stellar_merger": 1, "supernova": 2, "white_dwarf": 1}
    )
    by = ["SN_type", "remnant_state"]
    table = census(population, "event_type == 'supernova'", of="events", by=by, per="simulated")
    assert table[by].to_numpy().tolist() == [["CCSN", "BH"], ["ECSN", "NS"]]
    by_type = census(population, of="events", by="SN_type", per="simulated")
    assert by_type["number"].tolist() == pytest.approx([1 / 80] * 3)
    assert table.attrs["unit"] == "per Msun simulated"


def test_delay_times_and_rates():
    life, supernova = two_collapses(), "event_type == 'supernova'"
    per_bin = numbers(life, supernova, of="events", bins={"delay_time": [0, 1.5e6, 3e6, 4e6]})
    assert per_bin.tolist() == [1, 1, 0]
    per_year = numbers(life, supernova, of="events", age=[(0, 1e6), (1e6, 5e6)])
    assert per_year == pytest.approx([1e-6, 2.5e-7])
    formed = pd.DataFrame({"age": [0, 4e6], "rate": [0.0, 4.0]})
    assert numbers(life, supernova, of="events", star_formation=formed) == pytest.approx(3)


def test_the_last_thousand_years_before_core_collapse():
    options = {"of": "events", "by": "remnant_state", "bins": {"lg_mtransfer_rate": [-5, -4.25, 0]}}
    last = numbers(two_collapses(), "event == 'CC2'", before=[(0, 1000), (0, 2000)], **options)
    assert last == pytest.approx([0.75, 0.25, 0.375, 0.125])
    fast = "event_type == 'supernova' and lg_mtransfer_rate > -5 and star_state != 'NS'"
    then = numbers(two_collapses(), fast, of="events", before=[0, 900, 1100, 5e6])
    assert then.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("condition", "options", "message"),
    [
        ("event_type == 'supernovae'", {}, "Did you mean 'supernova'"),
        ("event == 'oRLO1'", {}, "among the events that are counted"),
        ("event == 'CC1'", {"age": 1e6}, "takes no time"),
        ("event == 'CC1' or star_mass > 3", {"before": 10}, "star_mass is read before"),
    ],
)
def test_bad_questions_about_events_are_named(condition, options, message):
    with pytest.raises(InputError, match=message):
        count(two_collapses(), condition, of="events", **options)


def test_the_command_writes_what_the_call_returns(tmp_path, capsys):
    path = write_population(tmp_path / "p.h5", [brightening()])
    output, picture = tmp_path / "table.csv", tmp_path / "table.png"
    arguments = ["census", str(path), "S2_mass > 1", "--of", "stars", "--per", "simulated"]
    arguments += ["--age-bins", "log:1e6:1e7:3", "--ratio-to", "group=any", "--totals", "age"]
    arguments += ["--group", "bright=star_log_L >= 5", "any=star_mass > 0"]
    assert main([*arguments, "-o", str(output), "--plot", str(picture)]) == 0
    edges = np.geomspace(1e6, 1e7, 4)
    options = {"age": np.c_[edges[:-1], edges[1:]], "ratio_to": {"group": "any"}, "totals": "age"}
    groups = {"bright": "star_log_L >= 5", "any": "star_mass > 0"}
    expected = census(path, of="stars", per="simulated", groups=groups, **options)
    pd.testing.assert_frame_equal(pd.read_csv(output), expected)
    assert "per Msun" in capsys.readouterr().out
    assert picture.stat().st_size > 1000
    for bad in (["--bins", "S1_mass"], ["--bins", "S1_mass=log:0:1:3"], ["--group", "S1_mass>=1"]):
        assert main(["census", str(path), *bad, "-o", str(tmp_path / "bad.csv")]) == 1
    assert not (tmp_path / "bad.csv").exists()


def test_pictures_show_bands_maps_and_intervals():
    life = brightening()
    table = count(life, bins={"S1_log_L": [4, 5, 6]}, by="S2_state", totals="S1_log_L")
    ax = plot_census(table, Figure().subplots())
    assert ax.lines[0].get_xydata().ravel() == pytest.approx([4, 5e6, 5, 5e6, 5, 5e6, 6, 5e6])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((table["low"][0], table["high"][0]))
    above = {"bins": {"S1_log_L": [4, 5, 6]}, "cumulative": "S1_log_L", "by": "S2_state"}
    table = count(life, totals=["S2_state", "S1_log_L"], **above)
    curves = [line.get_ydata() for line in plot_census(table, Figure().subplots()).lines]
    assert [list(one) for one in curves if len(one)] == [pytest.approx([1e7, 5e6])] * 2
    bins = {"S1_log_R": [1, 1.5, 2], "S1_log_L": [4, 4.5, 6]}
    mesh = plot_census(count(life, bins=bins), Figure().subplots()).collections[0]
    assert mesh.get_array().filled(0).ravel() == pytest.approx([2.5e6, 0, 2.5e6, 5e6])
    ax = plot_census(count(life, by="S1_state"), Figure().subplots())
    assert ax.lines[0].get_xdata().tolist() == pytest.approx([2e6, 8e6])
    with pytest.raises(InputError, match="one row per cell"):
        plot_census(count(life, bins=bins, age=[1e6, 2e6]), Figure().subplots())
