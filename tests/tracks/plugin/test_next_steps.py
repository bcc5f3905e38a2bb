"""What POSYDON's flow chart and supernova step make of a track step's end state."""

import numpy as np
import pytest

from benchmarks.standin_steps import make_binary, take_step
from tests.environment import needs_posydon
from tests.tracks.plugin.test_steps import evolve, examples, table

pytestmark = [needs_posydon, pytest.mark.filterwarnings("ignore")]
each_end = pytest.mark.parametrize("options", [{}, {"end_state": "posydon"}], ids=str)


@each_end
@pytest.mark.parametrize("grid", ["HMS_HMS", "CO_HMS_RLO"])
def test_every_end_state_has_a_next_step(simulate, grid, options):
    for initial in examples(simulate, grid, 25):
        binary, _ = evolve(simulate(grid, **options), grid, initial)
        assert binary.get_total_state() in binary.properties.flow, initial


@each_end
@pytest.mark.parametrize("flipped", [False, True])
def test_the_supernova_step_takes_either_star_first(simulate, options, flipped):
    properties = simulate("HMS_HMS", **options)
    properties.load_a_step("step_SN", properties.kwargs["step_SN"], RNG=np.random.default_rng(0))
    binary, _ = evolve(properties, "HMS_HMS", (106.65, 100.12, 300.0), flipped)
    assert binary.event == f"CC{1 + flipped}"
    properties.step_SN(binary)
    star = binary.star_2 if flipped else binary.star_1
    assert star.state == "BH"
    assert np.isfinite([star.mass, star.spin, star.f_fb]).all()


def test_a_fast_black_hole_spins_up_and_stays_below_one(simulate):
    binary = make_binary(simulate("CO_HMS_RLO"), "CO_HMS_RLO", (2.96, 5.6, 49.0))
    binary.star_2.spin = 0.99
    spins = table(take_step(binary, "CO_HMS_RLO"))["S2_spin"][1:]
    assert spins.is_monotonic_increasing
    assert 0.99 < spins.iloc[-1] <= 1
