"""COSMIC as a simulator, and the demo that uses it."""

import sys

import numpy as np
import pytest

from posydon_sampling.commands import main
from posydon_sampling.cosmic_simulator import COLUMNS, STAR_STATES, CosmicSimulator, evolve_publicly
from posydon_tracks.common.physics import states


def test_the_fast_route_gives_what_cosmics_public_interface_gives():
    pytest.importorskip("cosmic")
    cosmic = CosmicSimulator("DCO")
    points, seeds = np.random.default_rng(1).random((60, 3)), 7919 * np.arange(1, 61)
    table, binary = cosmic.evolve(points, seeds)
    public = evolve_publicly(cosmic.prior.transform(points), seeds)
    np.testing.assert_array_equal(binary, public["bin_num"])
    np.testing.assert_allclose(np.column_stack(list(table.values())), public[COLUMNS])


def test_mergers_are_found_where_cosmic_makes_them():
    pytest.importorskip("cosmic")
    cosmic = CosmicSimulator(["DCO", "BBH", "XRB"], seed=1)
    heavy, light = np.tile([0.95, 0.55, 0.57], (40, 1)), np.tile([0.05, 0.05, 0.05], (5, 1))
    merger, black_holes, x_rays = cosmic(heavy)["hits"].T
    assert merger.any()
    assert (merger == black_holes).all()
    assert x_rays[merger].all()
    assert not cosmic(light)["hits"].any()


def test_the_demo_prints_a_rate(capsys):
    pytest.importorskip("cosmic")
    assert main(["demo", "--target", "XRB", "-n", "400"]) == 0
    assert "gain over plain sampling" in capsys.readouterr().out


def test_the_demo_says_how_to_get_cosmic(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "cosmic", None)
    assert main(["demo"]) == 1
    assert ".[cosmic]" in capsys.readouterr().err


def test_every_star_state_is_one_that_a_target_can_name():
    assert set(STAR_STATES) <= set(states.STAR_STATES)
