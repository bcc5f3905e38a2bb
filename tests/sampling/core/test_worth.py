"""A run that is aimed at a quantity knows its rare bins well, and stays unbiased."""

import numpy as np
import pytest

from posydon_sampling import sample
from posydon_sampling.core.proposals.stretch import Stretch
from posydon_tracks import InputError

EDGES = np.array([0, 0.9, 0.99, 0.998, 1])
SIDE = 0.3
TRUTH = np.diff(EDGES) * SIDE**2


def in_bar(points):
    return (abs(points[:, 1:] - 0.4) < SIDE / 2).all(axis=1)


def binned(points):
    """A bar along the first dimension, whose far end holds ever rarer bins."""
    place = np.searchsorted(EDGES[1:-1], points[:, 0])
    return {"hits": in_bar(points), "worth": np.eye(len(TRUTH))[place]}


@pytest.fixture(scope="module")
def runs():
    return [sample(binned, 3, 3000, seed) for seed in range(8)]


def test_a_rare_bin_is_known_far_better_than_from_a_run_for_the_total(runs):
    aimed = np.median([run.worth_table()["effective_binaries"].iloc[-1] for run in runs])
    total = sample(in_bar, 3, 3000, 0)
    assert aimed > 5 * np.count_nonzero(total.hits & (total.points[:, 0] > EDGES[-2]))
    assert aimed > 20 * 3000 * TRUTH[-1]


def test_every_bin_is_unbiased_and_its_interval_covers(runs):
    tables = [run.worth_table() for run in runs]
    values = np.array([table["worth"] for table in tables])
    assert (abs(values.mean(axis=0) - TRUTH) < 4 * values.std(axis=0) / len(runs) ** 0.5).all()
    assert np.mean([(table["low"] <= TRUTH) & (table["high"] >= TRUTH) for table in tables]) > 0.9


def test_the_end_of_the_axis_that_leads_to_the_rarest_bin_is_searched_evenly():
    def rising(points):
        place = np.searchsorted([0.3, 0.6, 0.9, 0.999], points[:, 0])
        return {"hits": in_bar(points), "worth": np.eye(5)[place]}

    run = sample(rising, 3, 3000, 0)
    far = (run.points[:, 0] > 0.97) & (run.points[:, 1] > 0.7)
    assert far.sum() > 2 * 3000 * 0.009
    assert run.weights[far].sum() / 3000 == pytest.approx(0.009, rel=0.35)


def test_stop_error_waits_for_the_worst_bin():
    run = sample(binned, 3, 50_000, 1, stop_error=0.1)
    assert sample(in_bar, 3, 50_000, 1, stop_error=0.1).n < run.n < 50_000
    assert 0 < run.worst_bin_error <= 0.1
    assert "worst bin" in run.summary()


def test_a_stretch_keeps_the_cubes_volume_even_if_hits_coincide():
    rng = np.random.default_rng(0)
    hits = np.column_stack([rng.random(200) ** 4, np.full(200, 0.3)])
    stretch, images = Stretch.towards(hits, rng.random(200)), rng.random((100_000, 2))
    points = stretch.undo(images)
    assert stretch(points) == pytest.approx(images)
    assert np.mean((points[:, 0] < 0.1) / stretch.jacobian(points)) == pytest.approx(0.1, rel=0.03)


def test_a_run_without_a_worth_has_no_table():
    with pytest.raises(InputError, match="no worth"):
        sample(in_bar, 3, 200, 0).worth_table()
