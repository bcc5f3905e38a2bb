"""Each track step beside its stock twin, to the end of the grid and stopped inside it."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import cpu_seconds, use_standin
from benchmarks.speed.clock import in_new_process, note, report
from benchmarks.speed.real_size import REAL_RUNS, enlarged, start_step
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

    source = args.data / "standin" / "POSYDON_data" / "HMS-HMS"
    folder = enlarged(source, Path("HMS-HMS").resolve(), 2000 if args.quick else REAL_RUNS)
    first = in_new_process(start_step, ini, folder, True)
    ours, theirs = (in_new_process(start_step, ini, folder, tracks) for tracks in (True, False))
    case = "`step_HMS_HMS` on a grid of real size"
    report(f"{case}: start and a first binary", ours[0], "The stock step", theirs[0])
    report(f"{case}: the same, fitting the model", first[0], "The stock step", theirs[0])
    note(f"{case}: private memory", f"{ours[1]:.0f} MB; stock {theirs[1]:.0f} MB")
