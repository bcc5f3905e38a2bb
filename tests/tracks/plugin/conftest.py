import functools

import pytest

from benchmarks.downsample import downsample_data
from benchmarks.standin_steps import simulation
from tests.environment import STANDIN, default_ini


@pytest.fixture(scope="session")
def _simulations():
    return functools.cache(lambda *args, **options: simulation(default_ini(), *args, **options))


@pytest.fixture
def simulate(_simulations):
    """Gives `SimulationProperties` with one grid's step loaded, shared between the tests."""

    def get(grid, tracks=True, limit=1e15, **options):
        properties = _simulations(grid, tracks, **options)
        properties.max_simulation_time = limit
        return properties

    return get


@pytest.fixture(scope="session")
def released_data(tmp_path_factory):
    """The stand-in as POSYDON would release it, but without interpolators."""
    return downsample_data(STANDIN / "POSYDON_data", tmp_path_factory.mktemp("released"))
