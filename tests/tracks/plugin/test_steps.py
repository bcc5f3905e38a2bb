"""The track steps beside their stock twins, in the real POSYDON."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.standin_steps import GRIDS, make_binary, random_binaries, take_step
from tests.environment import needs_grids

pytestmark = [needs_grids, pytest.mark.filterwarnings("ignore")]
each_grid = pytest.mark.parametrize("grid", GRIDS)
each_order = pytest.mark.parametrize("flipped", [False, True])
START = 1e7
PINNED = {"end_state": "posydon"}
NEAREST = {"interpolation_method": "nearest_neighbour"}
each_end = pytest.mark.parametrize("options", [{}, PINNED], ids=["track", "posydon"])


def evolve(properties, grid, initial, flipped=False, seed=0):
    """Return the binary after one step, and the next number of the step's generator."""
    step = getattr(properties, f"step_{grid}")
    step.RNG = np.random.default_rng(seed)
    binary = take_step(make_binary(properties, grid, initial, flipped, START), grid)
    return binary, step.RNG.random()


def examples(simulate, grid, n):
    initial = random_binaries(getattr(simulate(grid), f"step_{grid}").model.grid, 4 * n, seed=2)
    # In the other order, stock POSYDON wants a mass ratio above 0.5 Msun over the lighter mass.
    m1, m2, _ = initial.T
    return initial[m2 / m1 > np.fmax(0.15, 0.5 / m2)][:n] if grid == "HMS_HMS" else initial[:n]


def first(candidates, what):
    """Return the first of the `candidates` that the grid at hand offers."""
    for candidate in candidates:
        return candidate
    return pytest.skip(f"the grid has no {what}")


def table(binary):
    extra = {"step_names": "string", "step_times": "float64"}
    ignored = ["V_sys", "nearest_neighbour_distance"]
    return binary.to_df(extra_columns=extra, ignore_columns=ignored).reset_index(drop=True)


def history_lengths(binary):
    owners = (binary, binary.star_1, binary.star_2)
    lists = [value for owner in owners for key, value in vars(owner).items() if "_history" in key]
    lengths = {len(value) for value in lists if isinstance(value, list)}
    return lengths | {len(binary.step_names), len(binary.step_times)}


def end_state(binary):
    """Every present value, but for the supernova models that the default ini never reads."""
    skipped = ("SN_MODEL", "track_", "unthinned", "star_", "step_", "properties")
    owners = {"": binary, "S1_": binary.star_1, "S2_": binary.star_2}
    return {
        prefix + key: value
        for prefix, owner in owners.items()
        for key, value in vars(owner).items()
        if key == "SN_MODEL_v2_01" or not (key.endswith("_history") or key.startswith(skipped))
    }


def assert_physical(rows):
    from posydon.utils.common_functions import orbital_separation_from_period

    assert np.all(np.diff(rows["time"]) > 0)
    assert np.all(np.diff(rows["S1_mass"] + rows["S2_mass"]) <= 1e-12)
    kepler = orbital_separation_from_period(
        *rows[["orbital_period", "S1_mass", "S2_mass"]].T.values
    )
    np.testing.assert_allclose(rows["separation"], kepler, rtol=1e-9)
    assert not rows["lg_mtransfer_rate"].between(-98, -30).any()
    for star in ("S1", "S2"):
        assert not (rows[f"{star}_he_core_mass"] > rows[f"{star}_mass"]).any()
        assert not (rows[f"{star}_he_core_radius"] > 10 ** rows[f"{star}_log_R"]).any()
    abundances = rows.filter(regex="_(center|surface)_(h1|he4|c12|n14|o16)$")
    assert not ((abundances < 0) | (abundances > 1)).any(axis=None)


@each_grid
@each_order
def test_the_end_state_and_the_random_numbers_are_the_stock_steps(simulate, grid, flipped):
    from posydon.binary_evol.flow_chart import BINARY_STATES_ALL, STAR_STATES_ALL

    n_tracks = 0
    for initial in examples(simulate, grid, 6):
        ours, our_number = evolve(simulate(grid, **PINNED), grid, initial, flipped)
        stock, stock_number = evolve(simulate(grid, tracks=False), grid, initial, flipped)
        np.testing.assert_equal(end_state(ours), end_state(stock))
        assert our_number == stock_number
        assert len(history_lengths(ours)) == 1

        rows = table(ours)
        inner = rows[1:-1]
        assert (rows["step_names"][1:] == f"step_{grid}").all()
        assert inner["event"].isna().all()
        assert inner["state"].isin(BINARY_STATES_ALL).all()
        assert inner[["S1_state", "S2_state"]].isin(STAR_STATES_ALL).all(axis=None)
        if len(inner):
            n_tracks += 1
            orbit = rows[["S1_mass", "S2_mass", "orbital_period"]].to_numpy()
            np.testing.assert_array_equal(orbit[1], orbit[0])
            assert_physical(rows[:-1])
            assert rows["time"].iloc[-1] > inner["time"].iloc[-1]
            assert ours.track_unphysical_end or np.allclose(orbit[-2], orbit[-1])
    assert n_tracks >= 3


@each_grid
@pytest.mark.parametrize("share", [None, 0.6])
def test_swapping_the_stars_swaps_the_rows(simulate, grid, share):
    for initial in examples(simulate, grid, 3):
        duration = evolve(simulate(grid), grid, initial)[0].time - START
        properties = simulate(grid, limit=START + share * duration if share else 1e15)
        own, swapped = (table(evolve(properties, grid, initial, flip)[0]) for flip in (False, True))
        for name in ("mass", "log_R", "lg_mdot", "spin", "state"):
            assert own[f"S1_{name}"].equals(swapped[f"S2_{name}"])
            assert own[f"S2_{name}"].equals(swapped[f"S1_{name}"])
        ours = slice(None, None if share else -1)
        for name in ("state", "mass_transfer_case"):
            mirrored = own[name].str.translate(str.maketrans("12", "21"))
            assert mirrored[ours].equals(swapped[name][ours])


@each_grid
@each_order
@each_end
@pytest.mark.parametrize("share", [0.0, 0.37, 1.0])
def test_a_time_limit_stops_the_binary_on_its_own_track(simulate, grid, flipped, share, options):
    chosen = examples(simulate, grid, 3)
    whole, initial = max(
        ((evolve(simulate(grid, **options), grid, x, flipped)[0], x) for x in chosen),
        key=lambda pair: pair[0].time,
    )
    limit = START + share * (whole.time - START)
    binary, number = evolve(simulate(grid, limit=limit, **options), grid, initial, flipped)
    assert (binary.time, binary.event) == (limit, "maxtime")
    assert binary.get_next_step_name() == "step_end"
    assert len(history_lengths(binary)) == 1
    assert binary.star_1.SN_MODEL_v2_01 is binary.star_2.SN_MODEL_v2_01 is None
    assert_physical(table(binary)[1:])
    (rows,) = whole.unthinned_rows
    for name, value in (("S1_mass", binary.star_1.mass), ("orbital_period", binary.orbital_period)):
        assert value == pytest.approx(np.interp(limit, rows["time"], rows[name]), rel=1e-4)
    if share < 1 and options == PINNED:
        assert number == evolve(simulate(grid, False, limit), grid, initial, flipped)[1]


def test_a_stop_has_the_states_of_that_moment(simulate, xrb):
    grid = "CO_HMS_RLO"
    (rows,) = evolve(simulate(grid), grid, xrb)[0].unthinned_rows
    peak = np.argmax(rows["lg_mtransfer_rate"][:-2])
    binary, _ = evolve(simulate(grid, limit=rows["time"][peak]), grid, xrb, flipped=True)
    assert (binary.state, binary.mass_transfer_case[-1]) == ("RLO2", "2")
    assert binary.lg_mtransfer_rate == pytest.approx(rows["lg_mtransfer_rate"][peak])

    young, _ = evolve(simulate("HMS_HMS", limit=START + 3e6), "HMS_HMS", (20.0, 14.0, 20.0))
    assert (young.star_1.state, young.state) == ("H-rich_Core_H_burning", "detached")
    assert 18 < young.star_1.mass < 20


def test_spin_and_accretion_follow_posydons_laws_on_every_row(simulate, xrb):
    from posydon.utils.common_functions import eddington_limit, spin_stable_mass_transfer

    binary, _ = evolve(simulate("CO_HMS_RLO"), "CO_HMS_RLO", xrb)
    rows = table(binary)[1:-1]
    spins = [spin_stable_mass_transfer(0.1, xrb[1], mass) for mass in rows["S2_mass"]]
    np.testing.assert_allclose(rows["S2_spin"], spins)
    assert rows["S2_spin"].iloc[-1] > 0.1
    limits = np.log10([eddington_limit(binary, idx=row)[0] for row in rows.index])
    assert np.all(rows["S2_lg_mdot"] <= limits + 1e-9)
    assert np.all(rows["S2_lg_mdot"] >= np.minimum(rows["lg_mtransfer_rate"], limits) - 1e-9)
    other_seed = table(evolve(simulate("CO_HMS_RLO"), "CO_HMS_RLO", xrb, seed=5)[0])
    assert other_seed["S2_lg_mdot"][1:-1].equals(rows["S2_lg_mdot"])


@pytest.mark.parametrize("column", ["S1_mass", "orbital_period", "time"])
def test_a_condition_ends_the_binary_where_it_is_met(simulate, xrb, column):
    whole = table(evolve(simulate("CO_HMS_RLO"), "CO_HMS_RLO", xrb)[0])
    name, value = column.removeprefix("S1_"), whole[column].iloc[[0, -1]].mean()
    options = {"stop_method": "stop_at_condition", "stop_var_name": name, "stop_value": value}
    binary, _ = evolve(simulate("CO_HMS_RLO", **options), "CO_HMS_RLO", xrb)
    assert table(binary)[column].iloc[-1] == pytest.approx(value)
    assert binary.event == "END"
    assert len(history_lengths(binary)) == 1


def test_stop_at_end_runs_past_the_time_limit(simulate, xrb):
    grid = "CO_HMS_RLO"
    binary, _ = evolve(simulate(grid, limit=START + 1, stop_method="stop_at_end"), grid, xrb)
    assert binary.event == "MaxTime_exceeded"
    assert binary.time == evolve(simulate(grid), grid, xrb)[0].time


@pytest.mark.parametrize("grid", ["HMS_HMS", "CO_HeMS"])
def test_the_nearest_neighbour_end_state_is_kept_too(simulate, grid):
    for initial in examples(simulate, grid, 3):
        (ours, our_number), (stock, stock_number) = (
            evolve(simulate(grid, tracks, **NEAREST, **options), grid, initial)
            for tracks, options in [(True, PINNED), (False, {})]
        )
        pd.testing.assert_series_equal(
            *(
                table(binary).drop(columns=["step_times", "step_names"]).iloc[-1]
                for binary in (ours, stock)
            ),
            check_names=False,
        )
        assert our_number == stock_number
        assert_physical(table(ours)[:-1])


@pytest.mark.parametrize(
    "initial", [(30.1075, 25.6414, 501.99), (106.65, 100.12, 1.7394), (7.2636, 4.0423, 2.3131)]
)
def test_reported_binaries_get_the_stock_end_state(simulate, initial):
    ours = evolve(simulate("HMS_HMS", **PINNED), "HMS_HMS", initial)[0]
    stock = evolve(simulate("HMS_HMS", False), "HMS_HMS", initial)[0]
    np.testing.assert_equal(end_state(ours), end_state(stock))
    assert ours.get_next_step_name() is not None


@each_order
def test_overflow_at_birth_leaves_a_history_that_can_be_saved(simulate, tmp_path, flipped):
    step = simulate("CO_HeMS_RLO").step_CO_HeMS_RLO
    nodes = step.model.grid.initial[step.model.grid.classes == "initial_MT"]
    low, high = (step.m1_min, step.m2_min, step.p_min), (step.m1_max, step.m2_max, step.p_max)
    initial = first(nodes[((low <= nodes) & (nodes <= high)).all(axis=1)], "overflow at birth")
    binary, _ = evolve(simulate("CO_HeMS_RLO"), "CO_HeMS_RLO", initial, flipped)
    assert binary.state == "initial_RLOF"
    assert (binary.star_2 if flipped else binary.star_1).mass == initial[0]
    assert history_lengths(binary) == {2}
    rows = table(binary).fillna(np.nan)
    rows.to_hdf(tmp_path / "history.h5", key="history", format="table")
    assert pd.read_hdf(tmp_path / "history.h5")["state"].equals(rows["state"])


def test_a_finer_tolerance_keeps_more_rows_of_the_same_track(simulate, xrb):
    grid = "CO_HMS_RLO"
    coarse, _ = evolve(simulate(grid), grid, xrb)
    fine, _ = evolve(simulate(grid, track_tolerance=0), grid, xrb)
    assert set(coarse.time_history) < set(fine.time_history)
    assert fine.time_history[1:] == coarse.unthinned_rows[0]["time"].tolist()


def test_temperature_and_quality_can_be_selected(simulate, xrb):
    from posydon.utils.common_functions import stefan_boltzmann_law

    binary, _ = evolve(simulate("CO_HMS_RLO"), "CO_HMS_RLO", xrb)
    stars = {"only_select_columns": ["log_L", "log_R", "log_Teff"]}
    rows = binary.to_df(only_select_columns=["time"], S1_kwargs=stars, S2_kwargs=stars)[1:]
    expected = stefan_boltzmann_law(10 ** rows["S1_log_L"], 10 ** rows["S1_log_R"])
    np.testing.assert_allclose(10 ** rows["S1_log_Teff"], expected)
    assert rows["S2_log_Teff"].isna().all()
    restored = type(binary).from_df(rows)
    restored.restore(2)
    assert restored.star_1.log_Teff_history == rows["S1_log_Teff"][:3].tolist()

    names = ["track_quality", "track_single_neighbour", "track_outside_grid"]
    untouched = make_binary(binary.properties, "CO_HMS_RLO", xrb)
    evolved, unevolved = (
        each.to_oneline_df(scalar_names=names)[names] for each in (binary, untouched)
    )
    assert evolved["track_quality"].item() >= 0
    assert evolved.dtypes.equals(unevolved.dtypes)
