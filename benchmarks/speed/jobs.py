"""Whole POSYDON jobs: with tracks, under the hook, through ``run`` and through ``replay``."""

import gc
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.common import cpu_seconds, empty_folder, use_standin
from benchmarks.driver import FILE, new_ini, time_driver, time_stock
from benchmarks.speed.clock import note, python_seconds, report
from posydon_sampling.run.enable import enable_sampling
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks

_STOCK_JOB = """
from posydon.popsyn.synthetic_population import PopulationRunner
PopulationRunner("stock.ini").evolve(overwrite=True)
"""


def stock_job_seconds(ini: IniFile) -> float:
    """Return the CPU time of a fresh process that runs `ini` with ``PopulationRunner``."""
    ini.write("stock.ini")
    return python_seconds("-c", _STOCK_JOB)


def time_small_and_large_jobs(default: Path, sizes: tuple[int, ...]) -> None:
    """Time whole processes, with imports, loading and files; the track models are cached."""
    for n in sizes:
        plain, tracked = new_ini(default, n), new_ini(default, n)
        enable_tracks(tracked)
        if n == sizes[0]:
            stock_job_seconds(tracked)
        stock = stock_job_seconds(plain)
        report(f"A job of {n:,} with tracks", stock_job_seconds(tracked), "The stock job", stock)
        enable_sampling(tracked, "XRB")
        tracked.write("sampled.ini")
        ours = python_seconds("-m", "posydon_sampling", "run", "sampled.ini", "--overwrite")
        report(f"`posydon-sampling run` of {n:,}, tracks and `XRB`", ours, "The stock job", stock)
        if n == sizes[0]:
            one = stock
    hits = pd.read_hdf(FILE, "oneline").query("sampling_hit").index
    for chosen in ([0], [0, *hits.difference([0])]):
        ours = python_seconds("-m", "posydon_sampling", "replay", FILE, *chosen, "--overwrite")
        theirs = one + (stock - one) * (len(chosen) - sizes[0]) / (sizes[-1] - sizes[0])
        report(
            f"`posydon-sampling replay` of {len(chosen)}", ours, "A stock job of as many", theirs
        )


def time_hook(default: Path, n: int) -> None:
    """Time all that the hook does for a binary, beside the binary's own time."""
    from posydon.binary_evol.binarystar import BinaryStar
    from posydon.popsyn.binarypopulation import BinaryPopulation

    new_ini(default, n).write("stock.ini")
    new_ini(default, n, "XRB").write("hook.ini")
    stock, population = map(BinaryPopulation.from_ini, ("stock.ini", "hook.ini"))
    population.population_properties.load_steps(RNG=population.RNG)
    own = []

    def clocked(call: Callable) -> Callable:
        def timed(*args: Any, **kwargs: Any) -> Any:
            start = time.process_time()
            value = call(*args, **kwargs)
            own.append(time.process_time() - start)
            return value

        return timed

    hook = population.population_properties.all_hooks_classes[-1]
    hook.post_evolve = clocked(hook.post_evolve)
    population.manager.generate = clocked(population.manager.generate)
    total, _ = cpu_seconds(lambda: population.evolve(optimize_ram=False, breakdown_to_df=False))
    gc.disable()  # Its pauses would swamp the small difference between two conversions.
    for binary in population.manager.binaries:
        with_columns, _ = cpu_seconds(lambda b=binary: b.to_oneline_df(**population.kwargs))
        without, _ = cpu_seconds(lambda b=binary: BinaryStar.to_oneline_df(b, **stock.kwargs))
        total += with_columns + cpu_seconds(lambda b=binary: b.to_df(**stock.kwargs))[0]
        own.append(with_columns - without)
    gc.enable()
    draw, _ = cpu_seconds(lambda: [stock.manager.generate(**stock.kwargs) for _ in range(n)])
    case = "The hook per binary: drawing, judging and its columns"
    report(case, sum(own) / n, "POSYDON's draw, which it replaces", draw / n)
    note("The hook's share of a binary's time", f"{sum(own) / total:.1%}")


def time_pruning_and_workers(default: Path, n: int) -> None:
    """Time prior draws with the target DCO and stock steps, loading aside."""
    times = {}
    for keep, workers in [("all", 1), ("hits", 1), ("hits", 2)]:
        with empty_folder():
            ini = new_ini(default, n, "DCO", method="prior", keep_histories=keep)
            times[keep, workers] = time_driver(ini, workers)
    stock = time_stock(new_ini(default, n)) / n
    for keep, case in [("all", "all histories"), ("hits", "pruned for `DCO`")]:
        report(f"`run`, each of {n:,}, {case}", times[keep, 1][0] / n, "The stock job", stock)
    report("That run on two workers, wall time", times["hits", 2][1], "On one", times["hits", 1][1])


def measure(args: Namespace) -> None:
    default = use_standin(args.data)
    time_small_and_large_jobs(default, (2, 10) if args.quick else (2, 500))
    time_hook(default, 5 if args.quick else 200)
    time_pruning_and_workers(default, 10 if args.quick else 1000)
