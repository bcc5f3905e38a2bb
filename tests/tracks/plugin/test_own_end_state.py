"""The default end state, which comes from the grid and not from POSYDON's interpolator."""

import h5py
import numpy as np
import pytest

from benchmarks.standin_steps import make_binary, simulation, take_step
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.accretion import roche_lobe_fraction
from tests.environment import default_ini, needs_grids
from tests.small_grids import AXES, part_of
from tests.tracks.plugin.test_steps import (
    NEAREST,
    PINNED,
    START,
    assert_physical,
    each_end,
    each_grid,
    each_order,
    evolve,
    examples,
    first,
    history_lengths,
    table,
)

pytestmark = [needs_grids, pytest.mark.filterwarnings("ignore")]


def step_on(folder, grid, **options):
    """`SimulationProperties` whose step for `grid` reads the file in `folder`."""
    properties = simulation(
        default_ini(), grid, True, paths={f"{grid}_path": str(folder)}, **options
    )
    properties.max_simulation_time = 1e15
    return properties


@each_grid
@each_order
def test_the_last_row_is_the_tracks_own_and_all_fits_inside_its_star(simulate, grid, flipped):
    from posydon.grids.SN_MODELS import SN_MODELS

    model, n_remnants = getattr(simulate(grid), f"step_{grid}").model, 0
    for initial in examples(simulate, grid, 8):
        binary, _ = evolve(simulate(grid), grid, initial, flipped)
        (end,) = model.end_states(*initial).itertuples()
        assert getattr(binary, f"interp_class_{grid}") == end.interpolation_class
        assert getattr(binary, f"mt_history_{grid}") == end.mt_history
        assert len(history_lengths(binary)) == 1
        if binary.state == "initial_RLOF":
            continue
        star = binary.star_2 if flipped else binary.star_1
        assert (star.mass, binary.time) == pytest.approx((end.S1_mass, START + end.time))
        assert_physical(table(binary)[1:])
        assert star.lambda_CE_30cent == end.S1_lambda_CE_30cent
        assert star.m_core_CE_30cent <= star.mass and star.r_core_CE_30cent <= 10**star.log_R
        remnants = [remnant for name in SN_MODELS if (remnant := getattr(star, name))]
        assert len(remnants) == (len(SN_MODELS) if binary.event == f"CC{1 + flipped}" else 0)
        for remnant in (x for x in remnants if x["state"] in ("WD", "NS", "BH")):
            n_remnants += 1
            assert 0 < remnant["mass"] <= star.mass and 0 <= remnant["spin"] <= 1
            assert (remnant["mass"] >= 2.5) == (remnant["state"] == "BH")
    assert n_remnants


@pytest.mark.parametrize("grid", ["HMS_HMS", "CO_HMS_RLO"])
def test_a_grid_run_ends_as_posydons_nearest_neighbour_step_has_it(simulate, grid):
    from posydon.grids.SN_MODELS import SN_MODELS

    nodes = getattr(simulate(grid), f"step_{grid}").model.grid
    inner = nodes.has_track & (np.abs(np.log(nodes.initial[:, 1] / nodes.initial[:, 0])) < 2)
    for initial in nodes.initial[inner][5 :: inner.sum() // 8]:
        ours, stock = (evolve(simulate(grid, on, **NEAREST), grid, initial)[0] for on in (1, 0))
        assert ours.get_total_state() == stock.get_total_state()
        for name in ("mass", "m_core_CE_30cent", "r_core_CE_1cent"):
            assert getattr(ours.star_1, name) == pytest.approx(
                getattr(stock.star_1, name), 1e-4, nan_ok=True
            )
        for name in SN_MODELS:
            own, theirs = (getattr(binary.star_1, name) for binary in (ours, stock))
            # Remnants come from a smooth fit, which passes near the runs and not through them.
            assert own == (theirs and pytest.approx(theirs, rel=0.03, abs=0.01, nan_ok=True))


@each_grid
def test_the_bounds_are_the_stock_steps(simulate, grid):
    ours, stock = (getattr(simulate(grid, on, **NEAREST), f"step_{grid}") for on in (1, 0))
    for name in ("m1_min", "m1_max", "m2_min", "m2_max", "p_min", "p_max"):
        assert getattr(ours, name) == getattr(stock, name)


@each_end
@pytest.mark.parametrize("grid", ["HMS_HMS", "CO_HMS_RLO"])
def test_rate_radius_lobe_and_state_tell_one_story(simulate, grid, options):
    reported = {"HMS_HMS": (45.451, 44.596, 4197.92), "CO_HMS_RLO": (1.6117, 43.9066, 104.9633)}
    for initial in [reported[grid], *examples(simulate, grid, 40)]:
        rows = table(evolve(simulate(grid, **options), grid, initial)[0])[
            1 : -1 if options else None
        ]
        masses = rows[["S1_mass", "S2_mass"]].to_numpy(float)
        lobes = roche_lobe_fraction(masses, masses[:, ::-1]) * rows[["separation"]].to_numpy(float)
        filling = (10 ** rows[["S1_log_R", "S2_log_R"]].to_numpy(float) / lobes).max(axis=1)
        transfers, detached = rows["lg_mtransfer_rate"] > -10, rows["state"] == "detached"
        # A giant's atmosphere overflows before its photosphere does, but not from this far.
        assert (filling[transfers] > 0.5).all() and (filling[detached] < 1.01).all()
        assert not (transfers & detached).any()


def test_a_binary_whose_neighbours_ran_out_of_time_does_so_too(simulate):
    grid, nodes = "CO_HMS_RLO", simulate("CO_HMS_RLO").step_CO_HMS_RLO.model.grid
    timed_out = nodes.final.mt_history == b"Last stable RLOF during MS"
    ends = ((x, evolve(simulate(grid), grid, x)[0]) for x in nodes.initial[timed_out])
    in_overflow = (pair for pair in ends if (pair[1].state, pair[1].event) == ("RLO1", None))
    initial, whole = first(in_overflow, "run that ends in overflow")
    binary, _ = evolve(simulate(grid, limit=1.1 * whole.time), grid, initial)
    assert (binary.time, binary.event) == (1.1 * whole.time, "maxtime")
    assert binary.star_1.mass == pytest.approx(whole.star_1.mass)


def test_a_common_envelope_without_data_is_refused(tmp_path):
    with h5py.File(part_of("CO-HeMS", tmp_path, 250), "r+") as file:
        final = file["grid/final_values"][()]
        del file["grid/final_values"], file["grid/SN_MODELS"]
        file["grid/final_values"] = final[[x for x in final.dtype.names if "_CE_" not in x]]
    properties = step_on(tmp_path, "CO_HeMS")
    nodes = properties.step_CO_HeMS.model.grid
    stable, unstable = (
        first(nodes.initial[nodes.classes == x][::-1], x) for x in ("no_MT", "unstable_MT")
    )
    assert evolve(properties, "CO_HeMS", stable)[0].star_1.SN_MODEL_v2_01 is None
    properties.load_a_step("step_CE", properties.kwargs["step_CE"], metallicity=1.0)
    with pytest.raises(InputError, match="no common-envelope data"):
        evolve(properties, "CO_HeMS", unstable)


@each_end
def test_a_step_looks_at_no_other_so_that_variants_can_share_it(simulate, monkeypatch, options):
    properties, names = simulate("HMS_HMS", **options), set()
    nodes = properties.step_HMS_HMS.model.grid
    unstable = nodes.initial[nodes.classes == "unstable_MT"]
    initial = unstable[len(unstable) // 2]
    evolve(properties, "HMS_HMS", initial)

    def read(self, name):
        names.add(name)
        return object.__getattribute__(self, name)

    monkeypatch.setattr(type(properties), "__getattribute__", read)
    assert evolve(properties, "HMS_HMS", initial)[0].event == "oCE1"
    assert "step_HMS_HMS" in names
    assert not names & {"kwargs", "step_CE", "step_SN"}


def test_a_nearest_run_of_unknown_class_still_gives_the_stock_end_state(tmp_path):
    with h5py.File(part_of("CO-HeMS", tmp_path, 250), "r+") as file:
        final = file["grid/final_values"][()]
        runs = np.flatnonzero(final["interpolation_class"] == b"no_MT")
        run = runs[len(runs) // 2]
        final["interpolation_class"][run] = b"unknown"
        file["grid/final_values"][:] = final
        initial = file["grid/initial_values"][run][AXES]
    binary, _ = evolve(step_on(tmp_path, "CO_HeMS", **PINNED, **NEAREST), "CO_HeMS", initial.item())
    assert binary.interp_class_CO_HeMS == "unknown"
    assert binary.star_1.mass == final["star_1_mass"][run]
    assert len(binary.time_history) > 4


def test_the_grid_of_two_stars_at_overflow_has_a_step(simulate, tmp_path):
    from posydon.grids.scrubbing import keep_after_RLO

    from posydon_tracks.plugin.steps import HMS_HMS_RLO_TrackStep

    nodes = simulate("HMS_HMS").step_HMS_HMS.model.grid
    stable = nodes.initial[nodes.classes == "stable_MT"]
    chosen = stable[np.abs(np.log(stable / (22.0, 15.0, 60.0))).sum(axis=1).argmin()]
    tables = "binary_history", "history1", "history2"
    with h5py.File(part_of("HMS-HMS", tmp_path, 200, around=chosen), "r+") as file:
        initial, final = file["grid/initial_values"][()], file["grid/final_values"][()]
        for run in np.flatnonzero(final["interpolation_class"] != b"initial_MT"):
            group = file[f"grid/run{run}"]
            rows = [group.pop(name)[()] for name in tables if name in group]
            overflows = b"stable" in final["interpolation_class"][run]
            if not (cut := overflows and keep_after_RLO(*rows)):
                final["interpolation_class"][run] = b"ignored_no_RLO"
                continue
            group.update(zip(tables, cut, strict=True))
            for name in AXES:
                initial[name][run] = cut[0][name][0]
        file["grid/initial_values"][:], file["grid/final_values"][:] = initial, final

    whole, _ = evolve(simulate("HMS_HMS"), "HMS_HMS", chosen)
    rows = table(whole)
    onset = rows[rows["state"] == "RLO1"].iloc[0]
    properties = simulation(default_ini(), "HMS_HMS", True)
    options = {"grid_path": str(tmp_path), "interpolation_method": "linear3c_kNN"}
    properties.load_a_step("step_HMS_HMS_RLO", (HMS_HMS_RLO_TrackStep, options), metallicity=1.0)
    binary = make_binary(properties, "HMS_HMS", onset[["S1_mass", "S2_mass", "orbital_period"]])
    binary.state, binary.event = "RLO1", "oRLO1"
    take_step(binary, "HMS_HMS_RLO")
    assert (binary.interp_class_HMS_HMS_RLO, binary.event) == ("stable_MT", whole.event)
    assert binary.state_history[1] == "RLO1" and len(binary.time_history) > 4
    assert binary.time == pytest.approx(whole.time - onset["time"], rel=0.1)
    assert binary.star_1.mass == pytest.approx(whole.star_1.mass, rel=0.05)
