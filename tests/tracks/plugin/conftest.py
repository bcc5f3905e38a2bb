import functools

import pytest

from benchmarks.standin_steps import random_binaries, simulation
from tests.environment import default_ini, needs_interpolators, require


@pytest.fixture(scope="session")
def _simulations():
    return functools.cache(lambda *args, **options: simulation(default_ini(), *args, **options))


@pytest.fixture
def simulate(_simulations):
    """Gives `SimulationProperties` with one grid's step loaded, shared between the tests."""

    def get(grid, tracks=True, limit=1e15, **options):
        has_posydons_end = not tracks or options.get("end_state") == "posydon"
        if has_posydons_end and options.get("interpolation_method") != "nearest_neighbour":
            require(needs_interpolators)
        properties = _simulations(grid, tracks, **options)
        properties.max_simulation_time = limit
        return properties

    return get


@pytest.fixture(scope="session")
def xrb(_simulations):
    """(M1, M2, P) of a black hole in stable transfer that grows much, as its orbit widens."""
    model = _simulations("CO_HMS_RLO", True).step_CO_HMS_RLO.model
    initial = random_binaries(model.grid, 300, seed=1)
    _, hole, period = initial.T
    ends = model.end_states(*initial.T)
    suits = (ends["interpolation_class"] == "stable_MT") & (ends["orbital_period"] > 2 * period)
    suits &= (hole > 3) & (ends["time"] < 1e9)
    return tuple(initial[(ends["S2_mass"] / hole)[suits].idxmax()].tolist())
