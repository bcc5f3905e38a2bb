"""Between its ends an inspiral follows Peters (1964), here integrated anew in time."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

from posydon_tracks import InputError, TimeSeries
from posydon_tracks.analysis.chunks import read_chunks
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import Histories
from posydon_tracks.common.physics import constants as const
from posydon_tracks.common.physics.inspiral import merger_time
from posydon_tracks.plots import plot_time_series
from tests.tracks.histories import END, history

M1, M2, FORMED = 1.44, 1.39, 2e7
CONTACT = 1e-8  # days
ORBITS = [(0.3, 0.0), (0.323, 0.617), (5.0, 0.95), (300.0, 0.998)]


def peters(period, eccentricity):
    """Return the years and eccentricity at each period, from equations 5.6 and 5.7."""
    beta = 64 / 5 * (const.G * const.MSUN) ** 3 * M1 * M2 * (M1 + M2) / const.C**5

    def change(ln_period, values):
        a = const.separation_from_period(M1 + M2, np.exp(ln_period)) * const.RSUN
        e = values[1]
        da = -beta / a**3 / (1 - e**2) ** 3.5 * (1 + 73 / 24 * e**2 + 37 / 96 * e**4)
        de = -19 / 12 * beta * e / a**4 / (1 - e**2) ** 2.5 * (1 + 121 / 304 * e**2)
        return np.array([1 / const.YEAR, de]) / da * a * 2 / 3

    span = np.log([period, CONTACT])
    options = {"rtol": 1e-13, "atol": 1e-20, "dense_output": True, "method": "DOP853"}
    solution = solve_ivp(change, span, [0.0, eccentricity], first_step=1e-4, **options).sol
    return lambda periods: solution(np.log(periods))


def inspiral(period, eccentricity, through=(), last=CONTACT):
    exact = peters(period, eccentricity)
    pair = {"S1_state": "NS", "S2_state": "NS", "S1_mass": M1, "S2_mass": M2, "time": FORMED}
    rows = [{"orbital_period": P, "time": FORMED + exact(P)[0]} for P in (*through, last)]
    for row in rows:
        row |= {"eccentricity": exact(row["orbital_period"])[1], "step_names": np.nan}
    rows[0]["step_names"] = "step_dco"
    merger = {"state": "contact", "event": "CO_contact", "eccentricity": 0.0}
    rows[-1] |= merger if last == CONTACT else {"event": "maxtime"}
    born = {"step_names": "step_SN", "orbital_period": period, "eccentricity": eccentricity}
    return history(pair | born, *rows, END, time=FORMED), exact


@pytest.mark.parametrize("with_rows", [False, True])
@pytest.mark.parametrize(("period", "eccentricity"), ORBITS)
def test_time_below_a_period(period, eccentricity, with_rows):
    through = period * np.array([0.9, 0.7, 0.5]) if with_rows else ()
    table, exact = inspiral(period, eccentricity, through)
    for limit in (0.2, 0.0231, 1e-4):
        found = TimeSeries(table).time_spent(f"orbital_period < {limit}")["duration"].item()
        assert found == pytest.approx(exact(CONTACT)[0] - exact(limit)[0], rel=1e-3)


def test_time_above_a_gravitational_wave_frequency():
    table, exact = inspiral(5.0, 0.95)
    period = 2 / 1e-3 / const.DAY
    found = TimeSeries(table).time_spent("gw_frequency > 1e-3")["duration"].item()
    assert found == pytest.approx(exact(CONTACT)[0] - exact(period)[0], rel=1e-3)


def test_narrow_window_and_function_near_the_merger():
    table, exact = inspiral(0.323, 0.617)
    truth = exact(0.9e-4)[0] - exact(1.1e-4)[0]
    for condition in (
        "abs(orbital_period - 1e-4) < 1e-5",
        lambda rows: np.abs(rows["orbital_period"] - 1e-4) < 1e-5,
    ):
        found = TimeSeries(table).time_spent(condition)["duration"].item()
        assert found == pytest.approx(truth, rel=1e-3)


@pytest.mark.parametrize("last", [CONTACT, 0.09])
def test_snapshot_and_episode(last):
    table, exact = inspiral(0.323, 0.617, last=last)
    years, eccentricity = exact(0.1023)
    columns = ["state", "orbital_period", "eccentricity", "separation"]
    row = TimeSeries(table).at_age(years, columns).iloc[0]
    assert (row["status"], row["state"]) == ("evolving", "detached")
    separation = const.separation_from_period(M1 + M2, 0.1023)
    assert list(row[columns[1:]]) == pytest.approx([0.1023, eccentricity, separation], rel=1e-4)
    episode = TimeSeries(table).episodes(f"eccentricity < {eccentricity}").iloc[0]
    assert episode["orbital_period_start"] == pytest.approx(0.1023, rel=1e-4)
    assert episode["orbital_period_end"] == last


def test_the_picture_of_a_life_follows_the_curve():
    table, exact = inspiral(0.323, 0.617)
    ax = plot_time_series(TimeSeries(table).life(0), "gw_frequency", Figure().subplots(), False)
    megayears, frequency = ax.lines[0].get_data()
    found = np.interp(exact(0.1023)[0] / 1e6, megayears, frequency)
    assert found == pytest.approx(2 / (0.1023 * const.DAY), rel=1e-3)


def test_hulse_taylor_pulsar_merges_in_301_myr():
    assert merger_time(1.438, 1.390, 0.322997, 0.617134) == pytest.approx(3.01e8, rel=3e-3)


@pytest.mark.parametrize(
    ("period", "eccentricity", "status"),
    [(1e4, 0.3, "evolving"), (1.00015e4, 0.3, "evolving"), (1e4, 0.0, "unresolved")],
)
def test_wide_pair_keeps_its_orbit(period, eccentricity, status):
    table, _ = inspiral(1e4, 0.3, last=5e3)
    table.iloc[2:, table.columns.get_indexer(["time", "orbital_period", "eccentricity"])] = (
        1e10, period, eccentricity,
    )  # fmt: skip
    row = TimeSeries(table).at_age(5e9).iloc[0]
    assert row["status"] == status
    if status == "evolving":
        assert (row["orbital_period"], row["eccentricity"]) == pytest.approx((1e4, 0.3), rel=1e-4)


def test_other_physics_is_not_taken_for_an_inspiral():
    table, exact = inspiral(0.3, 0.0)
    table["time"] = FORMED + (table["time"] - FORMED) / 2
    assert TimeSeries(table).at_age(exact(0.2)[0] / 2)["status"].item() == "unresolved"


def test_rows_without_eccentricity_are_not_joined_by_lines():
    table, _ = inspiral(0.3, 0.5, through=(0.25, 0.2, 0.1))
    with pytest.raises(InputError, match="once the history has eccentricity"):
        TimeSeries(table.drop(columns="eccentricity")).time_spent("orbital_period < 0.01")


@pytest.mark.parametrize("named", [True, False])
def test_straight_pieces_follow_the_curve(named):
    table, _ = inspiral(5.0, 0.95)
    plain = Histories(lambda name: table[name].to_numpy(), table, np.zeros(len(table), int))
    intervals = Intervals(next(read_chunks(table)) if named else plain)
    pieces = intervals.straight_pieces()
    assert np.sum(pieces.end - pieces.start) == pytest.approx(1)
    pieces = pieces[pieces.end < 1 - 1e-12]
    for name in ("orbital_period", "eccentricity"):
        start, middle, end = (
            intervals.at(pieces.which, at)[name]
            for at in (pieces.start, (pieces.start + pieces.end) / 2, pieces.end)
        )
        assert (start + end) / 2 == pytest.approx(middle, rel=3e-4)
