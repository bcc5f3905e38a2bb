"""What the driver costs by itself: checkpoints, resume, the merge, memory and scheduling."""

import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cheap_run import BallSimulator, WideBallSimulator, cheap_ini
from benchmarks.common import cpu_seconds, empty_folder, use_standin
from benchmarks.driver import FILE, clocks
from benchmarks.speed.clock import in_new_process, megabytes, note, report
from posydon_sampling.core.record import Draws
from posydon_sampling.run.run import run_metallicities
from posydon_sampling.run.simulator import Outcomes

DUMP_RATE = 2000  # binaries in one of POSYDON's batch files
MOST_MERGED = 100_000


class SleepingSimulator(BallSimulator):
    """Takes 20 ms a binary on average, and no processor, so that workers can outnumber cores."""

    def simulate(self, draws: Draws) -> Outcomes:
        time.sleep(-0.02 * np.log(draws.points[:, 0] * 1000 % 1).sum())
        return super().simulate(draws)


def cheap_run(n: int) -> tuple[float, float]:
    """Run or resume in the current folder; return the CPU time and this process's peak MB."""
    start = clocks()
    run_metallicities(cheap_ini(n), WideBallSimulator)
    return (clocks() - start)[0], megabytes()


def stock_merge_seconds(ini: Path, n: int) -> float:
    """Return the time per binary in which POSYDON merges the run's first `n`, cut into batches."""
    from posydon.popsyn.binarypopulation import BinaryPopulation

    names = [f"batch_{start}.h5" for start in range(0, n, DUMP_RATE)]
    for number, name in enumerate(names):
        chosen = f"index >= {number * DUMP_RATE} & index < {(number + 1) * DUMP_RATE}"
        for key in ("history", "oneline"):
            pd.read_hdf(FILE, key, where=chosen).to_hdf(name, key=key, format="table")
    population = BinaryPopulation.from_ini(str(ini))
    time, _ = cpu_seconds(lambda: population.combine_saved_files("merged.h5", names))
    assert pd.read_hdf("merged.h5", "mass_per_metallicity")["number_of_systems"].item() == n
    return time / n


def time_scheduling(workers: int, n: int) -> float:
    with empty_folder():
        start = clocks()
        run_metallicities(cheap_ini(n), SleepingSimulator, workers)
        return (clocks() - start)[1] / n


def measure(args: Namespace) -> None:
    ini, peer = use_standin(args.data), "POSYDON's merge"
    for n in (500,) if args.quick else (1000, 100_000, 1_000_000):
        with empty_folder():
            whole, memory = in_new_process(cheap_run, n)
            Path(FILE).unlink()
            resumed, _ = in_new_process(cheap_run, n)
            if n <= MOST_MERGED:
                theirs = stock_merge_seconds(ini, n)
        report(f"Each of {n:,}: resume and merge", resumed / n, peer, theirs)
        report(f"Each of {n:,}: the whole run", whole / n, peer, theirs)
        note("Peak memory of that run", f"{memory:.0f} MB")
    each = 10 if args.quick else 1000
    ours, alone = time_scheduling(16, 16 * each), time_scheduling(1, each)
    report("Wall time per binary on 16 workers that sleep", ours, "On one", alone)
