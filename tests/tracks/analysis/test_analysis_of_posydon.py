"""Time series and X-rays from the rows that POSYDON itself writes."""

import numpy as np
import pytest

from posydon_tracks import InputError, TimeSeries, xray_luminosity
from tests.environment import default_ini, needs_grids

pytestmark = [needs_grids, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def evolve():
    """Gives the history of a black hole with a main-sequence star, over its first 2 Myr."""
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.binary_evol.simulationproperties import SimulationProperties
    from posydon.binary_evol.singlestar import SingleStar
    from posydon.utils.common_functions import orbital_separation_from_period

    properties = SimulationProperties.from_ini(str(default_ini()))
    properties.max_simulation_time = 2e6
    for name in ("flow", "step_detached", "step_end"):
        properties.load_a_step(name, properties.kwargs[name], metallicity=1.0)

    def history(seed, rows):
        properties.step_detached.RNG = np.random.default_rng(seed)
        properties.step_detached.n_o_steps_history = rows
        hole = SingleStar(state="BH", mass=10.0, spin=0.0, metallicity=1.0)
        star = SingleStar(state="H-rich_Core_H_burning", mass=30.0, metallicity=1.0)
        star.center_h1, star.log_R, star.he_core_mass = 0.6, 0.9, 0.0
        star.surf_avg_omega, star.surf_avg_omega_div_omega_crit = 0.0, 0.0
        orbit = {"orbital_period": 20.0, "eccentricity": 0.5}
        orbit["separation"] = orbital_separation_from_period(20.0, 10.0, 30.0)
        binary = BinaryStar(hole, star, 0, properties, time=0.0, state="detached", **orbit)
        binary.evolve()
        return binary.to_df(extra_columns={"step_names": "string"})

    return history


def test_eccentric_wind_luminosity_is_the_same_for_two_seeds_and_two_row_spacings(evolve):
    found = [
        xray_luminosity(TimeSeries(evolve(seed, rows)).at_age(1.03e6))["luminosity"].iloc[0]
        for seed, rows in [(1, 20), (2, 20), (2, 70)]
    ]
    assert found[0] > 1e33
    assert found[1] == found[0]
    assert found[2] == pytest.approx(found[0], rel=0.01)


def test_detached_rows_are_told_from_a_single_end_row(evolve):
    condition = "donor_log_R > 0"
    assert TimeSeries(evolve(1, 2)).time_spent(condition)["duration"][0] == pytest.approx(2e6)
    with pytest.raises(InputError, match="posydon-tracks enable"):
        TimeSeries(evolve(1, None)).time_spent(condition)
