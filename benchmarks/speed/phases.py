"""The steps that give detached, disrupted and merged phases rows, beside their stock twins."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import cpu_seconds, empty_folder, use_standin
from benchmarks.driver import new_ini, time_driver
from benchmarks.speed.clock import report
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.phases import DETACHED_SECTIONS, GRID_SECTIONS


def with_and_without_rows(ini: IniFile) -> tuple[IniFile, IniFile]:
    """Return `ini` with all track steps, and with those of the grids alone."""
    whole, grids_only = IniFile(ini.text), IniFile(ini.text)
    enable_tracks(whole)
    for section in GRID_SECTIONS:
        grids_only.set(section, "import", whole.get(section, "import"))
    return whole, grids_only


def step_seconds(ini: IniFile) -> dict[str, list[float]]:
    """Return the CPU time of each call of each detached step in a job."""
    from posydon.popsyn.binarypopulation import BinaryPopulation

    def clocked(name: str, step: Callable, binary: Any) -> None:
        times[name].append(cpu_seconds(partial(step, binary))[0])

    ini.write("params.ini")
    population, times = BinaryPopulation.from_ini("params.ini"), defaultdict(list)
    properties = population.population_properties
    properties.load_steps(RNG=population.RNG)
    for name in DETACHED_SECTIONS:
        setattr(properties, name, partial(clocked, name, getattr(properties, name)))
    population.evolve(optimize_ram=False, breakdown_to_df=False)
    return times


def time_pruned_run(default: Path, n: int) -> None:
    """Time the same prior draws with the target DCO, loading aside."""
    times = []
    for ini in with_and_without_rows(new_ini(default, n, "DCO", method="prior")):
        with empty_folder():
            times.append(time_driver(ini)[0] / n)
    case = f"`run`, each of {n:,}, pruned for `DCO`, rows in all phases"
    report(case, times[0], "With rows in the grids alone", times[1])


def measure(args: Namespace) -> None:
    default = use_standin(args.data)
    inis = with_and_without_rows(new_ini(default, 5 if args.quick else 60))
    ours, stock = map(step_seconds, inis)
    for name, times in ours.items():
        case = f"`{name}` with rows, each of {len(times)}"
        report(case, float(np.mean(times)), "The stock step", float(np.mean(stock[name])))
    time_pruned_run(default, 10 if args.quick else 400)
