"""`posydon-sampling run` in POSYDON: the hits that pruning keeps, and hits per CPU hour."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, empty_folder, use_standin
from posydon_sampling.population import read_population
from posydon_sampling.run.config import OPTIONS_SECTION
from posydon_sampling.run.enable import enable_sampling
from posydon_sampling.run.run import run_metallicities
from posydon_sampling.targets import Targets
from posydon_tracks.ini import IniFile

FILE = "1e+00_Zsun_population.h5"


def clocks() -> np.ndarray:
    """Return the CPU time of this process and its ended children, and the wall time."""
    return np.array([sum(os.times()[:4]), time.perf_counter()])


def new_ini(default: Path, n: int, target: str | None = None, **settings: Any) -> IniFile:
    ini = IniFile.read(default)
    ini.set(OPTIONS_SECTION, "number_of_binaries", n)
    ini.set(OPTIONS_SECTION, "entropy", 2024)
    if target:
        enable_sampling(ini, target, **settings)
    return ini


def time_stock(ini: IniFile) -> float:
    """Return the CPU time of a stock job, loading aside."""
    from posydon.popsyn.synthetic_population import PopulationRunner

    with empty_folder():
        ini.write("params.ini")
        runner = PopulationRunner("params.ini")
        [population] = runner.binary_populations
        population.population_properties.load_steps(RNG=population.RNG)
        start = clocks()
        runner.evolve()
        return float((clocks() - start)[0])


def time_driver(ini: IniFile, workers: int = 1) -> np.ndarray:
    """Run in the current folder; return the CPU and wall time, loading aside."""
    from posydon_sampling.plugin.simulator import PosydonSimulator

    loading = np.zeros(2)

    class TimedSimulator(PosydonSimulator):
        def load(self, beside: Any = None) -> None:
            start = clocks()
            super().load()
            loading[:] = clocks() - start

    start = clocks()
    run_metallicities(ini, TimedSimulator, workers)
    return clocks() - start - loading


def check_other_targets(history: pd.DataFrame) -> None:
    """Count the hits that pruning would have lost, had it looked after every row."""
    binaries = [
        {name: column.to_numpy() for name, column in rows.items()}
        for _, rows in history.groupby(level=0)
    ]
    for kind in ("XRB", "LMXB", "HMXB", "BeXRB", "DCO"):
        targets = Targets(kind)
        hits = [rows for rows in binaries if targets.judge(rows).hits[0]]
        lost = sum(
            any(
                targets.is_lost({name: column[:stop] for name, column in rows.items()})
                for stop in range(1, len(rows["state"]))
            )
            for rows in hits
        )
        print(f"{kind}: pruning loses {lost} of {len(hits)} hits")


def efficiency(default: Path, quick: bool) -> None:
    """Compare effective samples per CPU hour; a subset of draws prices the stock pipeline."""
    n, n_priced = (20, 5) if quick else (5000, 200)
    per_hour = {}
    for method in ("stroopwafel", "adaptive"):
        with empty_folder():
            cpu = time_driver(new_ini(default, n, "DCO", method=method))[0]
            [population] = read_population(FILE)
            result = population.result
            print(f"run, {method}: {1e3 * cpu / n:.1f} ms per binary, {result}", flush=True)
            per_hour[f"run, {method}"] = 3600 * result.ess / cpu
            if method == "stroopwafel":
                subset = population.oneline.sample(n_priced, random_state=0)
                seconds = time_stock(_reading(default, subset)) / n_priced
                print(f"stock pipeline on those draws: {1e3 * seconds:.0f} ms per binary")
                per_hour["stock, stroopwafel"] = 3600 * result.ess / (n * seconds)
    for label, value in per_hour.items():
        print(f"{label:20}{value:8.1f} effective samples per CPU hour")


def _reading(default: Path, oneline: pd.DataFrame) -> IniFile:
    """Return a stock ini that evolves these initial conditions."""
    names = {"S1_mass_i": "m1", "S2_mass_i": "m2", "orbital_period_i": "orbital_period"}
    table = oneline[list(names)].rename(columns=names).assign(eccentricity=0.0)
    table.to_csv("draws.csv", index=False)
    ini = new_ini(default, len(table))
    ini.set(OPTIONS_SECTION, "read_samples_from_file", str(Path("draws.csv").resolve()))
    return ini


def pruning(default: Path, quick: bool) -> None:
    for keep in ("all", "hits"):
        with empty_folder():
            time_driver(
                new_ini(default, 10 if quick else 1000, "DCO", method="prior", keep_histories=keep)
            )
            hits = list(pd.read_hdf(FILE, "oneline").query("sampling_hit").index)
            print(f"keep_histories = {keep!r}: the hits are {hits}")
            if keep == "all":
                check_other_targets(pd.read_hdf(FILE, "history"))


def main() -> None:
    parts = {part.__name__: part for part in (pruning, efficiency)}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](use_standin(args.data), args.quick)


if __name__ == "__main__":
    main()
