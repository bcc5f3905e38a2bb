"""States and compact objects on arrays, beside POSYDON's functions of one row."""

import numpy as np
import pytest

from posydon_tracks.common.physics import accretion
from tests.environment import needs_grids, needs_posydon
from tests.tracks.plugin.test_steps import evolve, table

pytestmark = [needs_posydon, pytest.mark.filterwarnings("ignore")]


def wandering(choices, n=4000):
    """Columns of which one changes from each row to the next."""
    rng = np.random.default_rng(0)
    changed = rng.integers(len(choices), size=n)
    return {
        name: rng.choice(values, n)[np.maximum.accumulate(np.arange(n) * (changed == k))]
        for k, (name, values) in enumerate(choices.items())
    }


def test_a_stars_states_are_posydons_on_every_row():
    from posydon.utils.common_functions import infer_star_state

    from posydon_tracks.plugin.states import _IN_FLOW_CHART, STATE_INPUTS, star_states

    abundances, logs = [0, 1e-12, 0.005, 0.01, 0.011, 0.7], [-99, -10, -9.9, 1, 2.4, 2.6, 4]
    choices = [[5.0], *[abundances] * 4, *[logs] * 3]
    rows = wandering({f"S1_{name}": x for name, x in zip(STATE_INPUTS, choices, strict=True)})
    expected = [infer_star_state(*row) for row in np.transpose(list(rows.values())).tolist()]
    found = star_states(rows, 1, "H-rich_Core_H_burning")
    assert found.tolist() == [_IN_FLOW_CHART.get(state, state) for state in expected]


def test_each_of_several_tracks_starts_from_its_own_state():
    from posydon_tracks.plugin.states import star_states

    rows, offsets = {"S1_mass": np.array([1.2, 1.3, 1.3, 2.6])}, np.array([0, 2, 4])
    assert star_states(rows, 1, ["WD", "NS"], offsets).tolist() == ["WD", "WD", "NS", "BH"]
    entries = ["H-rich_Core_H_burning", "H-rich_Shell_H_burning"]
    assert star_states(rows, 1, entries, offsets).tolist() == np.repeat(entries, 2).tolist()


def test_a_binarys_states_are_posydons_on_every_row():
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.utils.common_functions import get_binary_state_and_event_and_mt_case

    from posydon_tracks.plugin.states import binary_states

    stars = ["H-rich_Core_H_burning", "H-rich_Shell_H_burning", "stripped_He_Core_He_burning"]
    rows = wandering(
        {"lg_mtransfer_rate": [-99, -10, -9.9], "S1_state": stars, "S2_state": stars}
        | {f"rl_relative_overflow_{star}": [-0.5, -0.1, 0, 0.1, 0.2] for star in (1, 2)},
        n=1500,
    )
    binary = BinaryStar()
    for k, found in enumerate(zip(*binary_states(rows), strict=True)):
        vars(binary).update({name: column[k] for name, column in rows.items()})
        binary.star_1.state, binary.star_2.state = binary.S1_state, binary.S2_state
        assert list(found) == get_binary_state_and_event_and_mt_case(binary)[::2]


def test_spins_and_radii_are_posydons():
    from posydon.utils.common_functions import CO_radius, spin_stable_mass_transfer

    for spin in (0.0, 0.3, 0.99, 1.0, -0.1):
        expected = [spin_stable_mass_transfer(spin, 1.0, mass) for mass in (1.0, 1.01, 2.0, 3.0)]
        found = accretion.spin_after_accretion(spin, [1.0, 1.01, 2.0, 3.0])
        np.testing.assert_allclose(found, np.array(expected, dtype=float), atol=1e-12)
    for state, mass in (("WD", 0.9), ("NS", 1.4), ("BH", 11.0)):
        assert accretion.compact_radius(state, mass) == pytest.approx(CO_radius(mass, state), 1e-12)


@needs_grids
def test_after_a_merger_swaps_the_stars_the_rows_still_name_the_donor(simulate, xrb):
    from posydon_tracks.plugin.history import follow_swapped_stars

    grid = "CO_HMS_RLO"
    binary, mirrored = (evolve(simulate(grid), grid, xrb, flip)[0] for flip in (False, True))
    binary.star_1, binary.star_2 = binary.star_2, binary.star_1
    follow_swapped_stars(binary)
    assert table(binary)[1:-1].equals(table(mirrored)[1:-1])
    np.testing.assert_equal(binary.unthinned_rows, mirrored.unthinned_rows)
