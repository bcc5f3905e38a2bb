"""A census, beside decompressing the population file and beside the same count by hand.

Run by itself, it repeats a population of the default priors until it has a given size.
"""

import logging
import time
from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import tables

from benchmarks.common import cpu_seconds, empty_folder, run_stock_job, use_standin
from benchmarks.driver import new_ini
from benchmarks.speed.clock import in_new_process, megabytes, note, python_seconds, report, seconds
from benchmarks.tiling import repeat
from posydon_tracks import TimeSeries, census
from posydon_tracks.analysis.chunks import CHUNK_ROWS
from posydon_tracks.ini.enable import enable_tracks

AGES = np.geomspace(1e6, 1e8, 50)
DIAGRAM = {"star_log_Teff": np.linspace(3.4, 5.4, 41), "star_log_L": np.linspace(2, 7, 41)}
CASES = {
    "50 ages x 40 x 40 bins": {"age": AGES},
    "50 ranges of age x 40 x 40 bins": {"age": list(pairwise([0, *AGES]))},
}
_COMMAND = ["--of", "stars", "--bins", "star_log_Teff=3.4:5.4:40", "star_log_L=2:7:40", "--age"]


def decompress(path: Path) -> None:
    with tables.open_file(path) as file:
        for table in (file.root.history.table, file.root.oneline.table):
            for start in range(0, table.nrows, CHUNK_ROWS):
                table.read(start, start + CHUNK_ROWS)


def by_hand(path: Path) -> None:
    """Count the stars of one age from a snapshot, without weights or errors."""
    names = [f"S{k}_log_{name}" for name in ("Teff", "L") for k in (1, 2)]
    now = TimeSeries(path).at_age(1e7, names).query("status == 'evolving'")
    np.histogram2d(*now[names].to_numpy().T.reshape(2, -1), list(DIAGRAM.values()))


def time_and_memory(small: Path, path: Path, case: str) -> tuple[float, float]:
    logging.disable(logging.WARNING)
    census(small, of="stars", bins=DIAGRAM, per="simulated", **CASES[case])  # loads the kernel
    start = time.process_time()
    census(path, of="stars", bins=DIAGRAM, **CASES[case])
    return time.process_time() - start, megabytes()


def time_repeated(small: Path, n: int, cases: list[str]) -> None:
    repeat(small, path := Path("repeated.h5"), n // len(pd.read_hdf(small, "oneline")))
    theirs = cpu_seconds(partial(decompress, path))[0]
    for case in cases:
        ours, peak = in_new_process(time_and_memory, small, path, case)
        report(f"{n:,} binaries: {case}", ours, "Decompressing the file", theirs)
        note(f"{n:,} binaries: its peak memory", f"{peak:.0f} MB")


def measure(args: Namespace) -> None:
    n, size = (100, 200) if args.quick else (100, 10_000)
    ini = new_ini(use_standin(args.data), n)
    enable_tracks(ini)
    small = run_stock_job(ini, Path.cwd())
    ours = seconds(partial(census, small, of="stars", bins=DIAGRAM, age=AGES))
    theirs = len(AGES) * seconds(partial(by_hand, small))
    report(f"{n:,} binaries: 50 ages x 40 x 40 bins", ours, "`at_age` 50 times", theirs)
    ours = python_seconds("-m", "posydon_tracks", "census", small, *_COMMAND, *AGES)
    theirs = python_seconds("-c", f"import pandas; pandas.read_hdf({str(small)!r}, 'history')")
    report(f"{n:,} binaries: the same command", ours, "A script that reads the history", theirs)
    time_repeated(small, size, [*CASES])


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("population", type=lambda text: Path(text).resolve())
    parser.add_argument("binaries", type=int)
    parser.add_argument("--ranges", action="store_true", help="also time ranges of age")
    given = parser.parse_args()
    with empty_folder():
        time_repeated(given.population, given.binaries, [*CASES][: 1 + given.ranges])
