"""Memory that does not grow with the pairs of draws and components, or with the batches."""

import dataclasses
import tracemalloc

import numpy as np

from benchmarks.cheap_run import BallSimulator, cheap_ini
from posydon_sampling.core.proposals.stroopwafel import Gaussians
from posydon_sampling.run import checkpoint, generations
from posydon_sampling.run.run import run_metallicities

ROW_BYTES = 4000


class Bulky(BallSimulator):
    def simulate(self, draws):
        outcomes = super().simulate(draws)
        wide = outcomes.history[["state", "S1_mass"]].astype(
            [("state", f"S{ROW_BYTES}"), ("S1_mass", float)]
        )
        return dataclasses.replace(outcomes, history=wide)


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_mixture_of_many_components_is_evaluated_in_chunks():
    rng = np.random.default_rng(0)
    mixture, points = Gaussians(rng.random((10_000, 3)), 0.1), rng.random((2000, 3))
    assert peak_bytes(lambda: mixture.density(points)) < 8 * 10_000 * 2000 / 10


def test_a_run_does_not_hold_the_tables_of_earlier_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(generations, "LARGEST_BATCH", 100)
    monkeypatch.setattr(checkpoint, "BLOCK_BYTES", 1_000_000)
    monkeypatch.chdir(tmp_path)

    def run(n):
        run_metallicities(cheap_ini(n, method="prior"), Bulky, overwrite=True)

    run(10)  # Imports take memory too.
    small, large = peak_bytes(lambda: run(400)), peak_bytes(lambda: run(1600))
    assert large - small < 1200 * ROW_BYTES / 2
