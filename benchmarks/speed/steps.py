"""Each track step beside its stock twin, to the end of the grid and stopped inside it."""

from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import cpu_seconds, use_standin
from benchmarks.speed.clock import report
from benchmarks.standin_steps import GRIDS, make_binary, random_binaries, simulation
from benchmarks.step_accuracy import NO_LIMIT, evolve


def mean_seconds(properties: Any, grid: str, initial: np.ndarray, limits: np.ndarray) -> float:
    """Return the mean time of the step alone."""
    step, total = getattr(properties, f"step_{grid}"), 0.0
    for values, limit in zip(initial, limits, strict=True):
        properties.max_simulation_time = limit
        total += cpu_seconds(partial(step, make_binary(properties, grid, values)))[0]
    return total / len(initial)


def measure(args: Namespace) -> None:
    ini = use_standin(args.data)
    for grid in GRIDS:
        ours, stock = simulation(ini, grid, True), simulation(ini, grid, False)
        nodes = getattr(ours, f"step_{grid}").model.grid
        initial = random_binaries(nodes, 5 if args.quick else 100, seed=2027)
        ended = evolve(ours, grid, initial, NO_LIMIT)
        durations = np.array([binary.time if binary.event != "FAILED" else 0 for binary in ended])
        initial, durations = initial[durations > 0], durations[durations > 0]
        for case, limits in (("to the end", durations + NO_LIMIT), ("stopped", durations / 2)):
            own, theirs = (mean_seconds(step, grid, initial, limits) for step in (ours, stock))
            report(f"`step_{grid}`, {case}", own, "The stock step", theirs)
