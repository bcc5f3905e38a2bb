"""Tables as users have them: from read_csv, a spreadsheet, or a binary made by hand."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from posydon_sampling import Target
from posydon_tracks import InputError, TimeSeries, xray_luminosity
from posydon_tracks.interpolation.model.binaries import read_binaries
from posydon_tracks.plots.life import life_axes, plot_hr_diagram, plot_life, plot_time_series
from tests.environment import needs_posydon
from tests.tracks.analysis.test_xrays import WINDY
from tests.tracks.histories import history, overflow, until_black_hole

ROWS = "15.5,10.25,50\n12,20,700\n"
LIFE = history(*until_black_hole(), *overflow([1e6, 2e6], [-8.0, -8.0]))


@pytest.mark.parametrize(
    "relabel",
    [
        lambda rows: rows.reset_index(),
        lambda rows: rows.reset_index().set_axis([7, 3, 5]),
        lambda rows: rows.set_axis(["Cyg X-1", "LMC X-1", "M33 X-7"]),
        lambda rows: rows.set_index("time", append=True),
    ],
)
def test_luminosities_can_be_assigned_to_the_table_that_they_came_from(relabel):
    rows = [history(**WINDY, index=k, orbital_period=p) for k, p in [(2, 3), (0, 30), (70, 300)]]
    table = relabel(pd.concat(rows))
    table["L"] = xray_luminosity(table)["luminosity"]
    assert table["L"].tolist() == [xray_luminosity(row)["luminosity"].item() for row in rows]


@needs_posydon
@pytest.mark.filterwarnings("ignore")
def test_a_binary_made_by_hand_is_read_everywhere():
    from posydon.binary_evol.binarystar import BinaryStar, SingleStar

    donor = SingleStar(mass=1.0, state="H-rich_Core_H_burning", log_R=0.1, log_L=0.0)
    donor.lg_wind_mdot = donor.lg_wind_mdot_history[0] = -9.0
    orbit = {"state": "detached", "orbital_period": 2.0, "separation": 9.0, "eccentricity": 0.0}
    binary = BinaryStar(SingleStar(mass=1.4, state="NS"), donor, time=0.0, **orbit)
    binary.time, binary.step_names = 1e6, ["initial_cond", "step_detached"]
    binary.append_state()
    rows = binary.to_df(extra_columns={"step_names": "string"})
    assert TimeSeries(rows).time_spent("state == 'detached'")["duration"].item() == 1e6
    assert (xray_luminosity(rows)["luminosity"] > 1e30).all()
    assert Target("LMXB")(rows)
    masses = plot_life(rows, life_axes(Figure()))[0]
    assert np.nanmax(masses.lines[0].get_ydata()) == 1.4
    with pytest.raises(InputError, match="step_names"):
        TimeSeries(binary.to_df()).episodes()


@pytest.mark.parametrize("label", [np.nan, None, 4.0])
def test_an_index_that_is_missing_or_a_float_still_names_one_binary(label):
    rows = LIFE.set_axis(pd.Index([label] * len(LIFE), dtype=object, name="binary_index"))
    assert TimeSeries(rows).episodes()["duration"].tolist() == [1e6]
    assert Target("XRB")(rows)


def test_a_target_does_not_take_several_binaries_for_one():
    with pytest.raises(InputError, match="several binaries"):
        Target("XRB")(pd.concat([LIFE, history(index=1)]).reset_index())


@pytest.mark.parametrize(
    "plot",
    [
        lambda life: plot_life(life, life_axes(Figure())),
        lambda life: plot_hr_diagram(life, Figure().subplots()),
        lambda life: plot_time_series(life, "log_Teff", Figure().subplots()),
    ],
)
def test_a_picture_names_the_column_that_the_ini_file_lacks(plot):
    life = TimeSeries(LIFE.drop(columns=["S1_log_L", "S2_log_L"])).life(0)
    with pytest.raises(InputError, match=r"Add 'log_L' to only_select_columns in \[SingleStar_1"):
        plot(life)


@pytest.mark.parametrize(
    "text",
    [
        "S1_mass_i,S2_mass_i,orbital_period_i\n" + ROWS,
        "binary_index,S1_mass_f,S1_mass_i,S2_mass_i,orbital_period_i,eccentricity_i\n"
        "0,1.4,15.5,10.25,50,0.0\n1,1.3,12,20,700,0.0\n",
        "sep=;\r\n" + ("m1,m2,period\n" + ROWS).replace(",", ";"),
        '"sep=,"\nm1,m2,period\n' + ROWS,
    ],
)
def test_predict_reads_oneline_and_what_excel_saves(tmp_path, text):
    (tmp_path / "b.csv").write_text(text)
    assert read_binaries(tmp_path / "b.csv").tolist() == [[15.5, 10.25, 50], [12, 20, 700]]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("Total,27.5,30.25,750", "labelled 'Total'"),
        ("mean:,13.75,15.125,375", "labelled 'mean:'"),
        (",27.5,30.25,750", "sum of the others"),
    ],
)
def test_a_spreadsheets_summary_row_is_no_binary(tmp_path, last, message):
    (tmp_path / "b.csv").write_text(f"name,m1,m2,period\na,15.5,10.25,50\nb,12,20,700\n{last}\n")
    with pytest.raises(InputError, match=message):
        read_binaries(tmp_path / "b.csv")
