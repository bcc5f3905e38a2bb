"""The steps that give rows to detached, disrupted, merged and single phases, beside POSYDON's."""

import numpy as np
import pandas as pd
import pytest

from posydon_tracks import TimeSeries
from posydon_tracks.analysis.chunks import read_chunks
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.common.physics.constants import separation_from_period
from posydon_tracks.ini.phases import DETACHED_TRACK_STEPS
from tests.environment import default_ini, needs_grids

pytestmark = [needs_grids, pytest.mark.filterwarnings("ignore")]

HOLE = {"state": "BH", "mass": 10.0, "spin": 0.0}
STAR = {
    "state": "H-rich_Core_H_burning", "mass": 20.0, "log_R": 0.85, "center_h1": 0.6,
    "center_he4": 0.38, "center_c12": 0.0, "surface_h1": 0.7, "surface_he4": 0.28,
    "he_core_mass": 0.0, "co_core_mass": 0.0, "log_LH": 4.7, "log_LHe": -99.0, "log_Lnuc": 4.7,
    "surf_avg_omega": 0.0, "surf_avg_omega_div_omega_crit": 0.0,
}  # fmt: skip
LIGHTER = STAR | {"mass": 9.0, "log_R": 0.62}
# The section, the stars, and the binary's state and event.
PHASES = {
    "wind-fed": ("step_detached", HOLE, STAR, "detached", None),
    "two stars": ("step_detached", STAR, LIGHTER, "detached", None),
    "disrupted": ("step_disrupted", STAR, HOLE, "disrupted", None),
    "merged": ("step_merged", LIGHTER, STAR, "merged", "oMerging2"),
    "single": ("step_initially_single", STAR, None, "initially_single_star", "ZAMS"),
}


@pytest.fixture(scope="module")
def evolve():
    """Gives the history of one phase, and the random number that would come next."""
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.binary_evol.simulationproperties import SimulationProperties
    from posydon.binary_evol.singlestar import SingleStar, properties_massless_remnant
    from posydon.utils.common_functions import set_binary_to_failed
    from posydon.utils.posydonerror import ClassificationError

    from posydon_tracks.plugin import steps

    properties = SimulationProperties.from_ini(str(default_ini()))
    properties.max_simulation_time = 1e10
    properties.load_a_step("flow", properties.kwargs["flow"])

    def history(phase, ours, prepare=lambda binary: None, **options):
        section, first, second, state, event = PHASES[phase]
        step, defaults = properties.kwargs[section]
        if ours:
            step = getattr(steps, DETACHED_TRACK_STEPS[step.__module__, step.__name__])
        rng = np.random.default_rng(0)
        properties.load_a_step(section, (step, defaults | options), metallicity=1.0, RNG=rng)
        stars = [SingleStar(**(one or properties_massless_remnant())) for one in (first, second)]
        orbit = {"orbital_period": 300.0, "eccentricity": 0.5}
        orbit["separation"] = float(separation_from_period(30.0, 300.0))
        binary = BinaryStar(*stars, 0, properties, time=1e6, state=state, event=event, **orbit)
        properties.pre_evolve(binary)
        prepare(binary)
        try:
            binary.run_step()
        except ClassificationError:  # POSYDON has no step for overflow between two such stars.
            set_binary_to_failed(binary)
        ignored = ["mass_transfer_case"]
        table = binary.to_df(extra_columns={"step_names": "string"}, ignore_columns=ignored)
        return table, rng.random()

    return history


@pytest.mark.parametrize("phase", PHASES)
def test_rows_leave_the_end_and_the_random_numbers_as_they_were(evolve, phase):
    stock, next_stock = evolve(phase, ours=False)
    table, next_ours = evolve(phase, ours=True)
    pd.testing.assert_frame_equal(table.tail(1), stock.tail(1), check_exact=True)
    assert next_ours == next_stock
    assert table["event"].dropna().equals(stock["event"].dropna())

    added = table.iloc[1 : len(table) - len(stock) + 1]
    assert 10 < len(added) < 100
    assert (added["step_names"] == PHASES[phase][0]).all()
    assert (np.diff(table["time"].iloc[: len(added) + 2]) > 0).all()
    assert added["orbital_period"].notna().all() == (PHASES[phase][3] == "detached")
    assert added["orbital_period"].isna().all() != (PHASES[phase][3] == "detached")
    assert Intervals(next(read_chunks(table))).resolved.all()


@pytest.mark.parametrize(
    ("phase", "star", "more"),
    [("wind-fed", "S2", ["orbital_period", "eccentricity"]), ("disrupted", "S1", [])],
)
def test_rows_follow_those_of_posydons_dense_history(evolve, phase, star, more):
    dense = evolve(phase, ours=False, n_o_steps_history=1000)[0].iloc[2:-2]
    table = evolve(phase, ours=True)[0]
    for name in [f"{star}_mass", f"{star}_log_R", f"{star}_log_L", *more]:
        found = np.interp(dense["time"], table["time"], table[name])
        assert found == pytest.approx(dense[name].to_numpy(), rel=0.05, abs=0.02)
    row = np.searchsorted(table["time"], dense["time"]) - 1
    assert (table[f"{star}_state"].iloc[row] == dense[f"{star}_state"]).all()


def test_the_tolerance_and_posydons_keys_add_rows_but_change_no_result(evolve):
    usual, next_number = evolve("wind-fed", ours=True)
    giant = TimeSeries(usual).time_spent("S2_log_R > 1.5")["duration"].item()
    assert giant > 0
    for options in ({"track_tolerance": 0}, {"n_o_steps_history": 150}, {"dt": 4e4}):
        table, number = evolve("wind-fed", ours=True, **options)
        assert len(table) > max(150, len(usual)) and number == next_number
        pd.testing.assert_frame_equal(table.tail(1), usual.tail(1), check_exact=True)
        found = TimeSeries(table).time_spent("S2_log_R > 1.5")["duration"].item()
        assert found == pytest.approx(giant, rel=0.02)


def test_earlier_rows_still_name_the_donor_after_a_merger_swaps_the_stars(evolve):
    def overflow_of_star_2(binary):
        binary.state_history[0], binary.event_history[0] = "RLO2", None
        binary.unthinned_rows = [{"time": np.array([1e6]), "state": np.array(["RLO2"], object)}]
        giant = {"state": "H-rich_Shell_H_burning", "center_h1": 0.0, "center_he4": 0.98}
        vars(binary.star_1).update(giant, he_core_mass=2.0, c_core_mass=0.0, o_core_mass=0.0)

    first = evolve("merged", ours=True, prepare=overflow_of_star_2)[0].iloc[0]
    assert (first["state"], first["S1_mass"]) == ("RLO1", STAR["mass"])


def test_the_orbit_is_eccentric_until_overflow_and_the_wind_feeds_the_hole(evolve):
    before, last = (evolve("wind-fed", ours=True)[0].iloc[row] for row in (-2, -1))
    assert (before["state"], last["state"]) == ("detached", "RLO2")
    assert before["eccentricity"] > last["eccentricity"] == 0
    assert -15 < before["S1_lg_mdot"] < before["S2_lg_wind_mdot"]
