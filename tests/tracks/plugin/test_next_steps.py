"""What POSYDON's flow chart and supernova step make of a track step's end state."""

import numpy as np
import pytest

from benchmarks.standin_steps import make_binary, take_step
from tests.environment import needs_grids
from tests.tracks.plugin.test_steps import (
    each_end,
    each_grid,
    each_order,
    evolve,
    examples,
    first,
    table,
)

pytestmark = [needs_grids, pytest.mark.filterwarnings("ignore")]
AGE_OF_UNIVERSE = 1.38e10


@each_grid
@each_order
def test_every_end_state_has_a_next_step(simulate, grid, flipped):
    for initial in examples(simulate, grid, 25):
        binary, _ = evolve(simulate(grid, limit=AGE_OF_UNIVERSE), grid, initial, flipped)
        assert binary.get_next_step_name(), initial


@each_end
@each_order
def test_the_supernova_step_takes_either_star_first(simulate, options, flipped):
    properties = simulate("HMS_HMS", **options)
    properties.load_a_step("step_SN", properties.kwargs["step_SN"], RNG=np.random.default_rng(0))
    heavy = (x for x in examples(simulate, "HMS_HMS", 60) if x[0] > 40)
    ends = (evolve(properties, "HMS_HMS", initial, flipped)[0] for initial in heavy)
    binary = first((end for end in ends if end.event == f"CC{1 + flipped}"), "heavy core collapse")
    properties.step_SN(binary)
    star = binary.star_2 if flipped else binary.star_1
    assert star.state in ("NS", "BH")
    assert np.isfinite([star.mass, star.spin, star.f_fb]).all()


def test_a_fast_black_hole_spins_up_and_stays_below_one(simulate, xrb):
    binary = make_binary(simulate("CO_HMS_RLO"), "CO_HMS_RLO", xrb)
    binary.star_2.spin = 0.99
    spins = table(take_step(binary, "CO_HMS_RLO"))["S2_spin"][1:]
    assert spins.is_monotonic_increasing
    assert 0.99 < spins.iloc[-1] <= 1
