"""`posydon-sampling run` in POSYDON: its clock, and the hits that pruning keeps."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, empty_folder, use_standin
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
        def load(self) -> None:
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
    args = argument_parser(__doc__).parse_args()
    pruning(use_standin(args.data), args.quick)


if __name__ == "__main__":
    main()
