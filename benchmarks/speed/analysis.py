"""Time series, luminosity functions and reports, beside reading the population file."""

import logging
from argparse import Namespace
from functools import partial
from pathlib import Path

import pandas as pd
import tables

from benchmarks.common import empty_folder, run_stock_job, use_standin
from benchmarks.driver import FILE, new_ini
from benchmarks.speed.clock import in_new_process, megabytes, note, python_seconds, report, seconds
from benchmarks.speed.driver import cheap_run
from benchmarks.tiling import repeat
from posydon_tracks import TimeSeries, luminosity_function, weights_per_solar_mass
from posydon_tracks.analysis.chunks import CHUNK_ROWS
from posydon_tracks.ini.enable import enable_tracks

CALLS = {
    "at_age": lambda path: TimeSeries(path).at_age(1e7, ["state", "S1_mass", "S2_mass"]),
    "time_spent": lambda path: TimeSeries(path).time_spent("lg_mtransfer_rate > -8"),
    "episodes": lambda path: TimeSeries(path).episodes(),
    "luminosity_function": luminosity_function,
}
_READ_ALL = f"""
import pandas, sys
for chunk in pandas.read_hdf(sys.argv[1], "history", chunksize={CHUNK_ROWS}):
    pass
"""
_READ_ONE = """
import sys
from posydon.popsyn.synthetic_population import Population
Population(sys.argv[1]).history[7]
"""


def read_with_pandas(path: Path) -> None:
    with pd.HDFStore(path, "r") as store:
        for _ in store.select("history", chunksize=CHUNK_ROWS):
            pass


def read_records(path: Path) -> None:
    with tables.open_file(path) as file:
        table = file.root.history.table
        for start in range(0, table.nrows, CHUNK_ROWS):
            table.read(start, start + CHUNK_ROWS)


def peak_megabytes(path: Path) -> float:
    logging.disable(logging.WARNING)
    luminosity_function(path)
    return megabytes()


def time_histories(path: Path, n: int) -> None:
    label, theirs = f"{n:,} binaries", seconds(partial(read_with_pandas, path))
    peer = "pandas reading the history"
    report(f"{label}: decompressing alone", seconds(partial(read_records, path)), peer, theirs)
    for name, call in CALLS.items():
        report(f"{label}: `{name}`", seconds(partial(call, path)), peer, theirs)
    note(f"{label}: its peak memory", f"{in_new_process(peak_megabytes, path):.0f} MB")
    ours = seconds(partial(TimeSeries(path).life, 7))
    theirs = seconds(partial(pd.read_hdf, path, "history", where="index == 7"))
    report(f"{label}: `life`", ours, "pandas reading that binary", theirs)
    ours = seconds(partial(weights_per_solar_mass, path))
    theirs = seconds(partial(pd.read_hdf, path, "oneline"))
    report(f"{label}: `weights_per_solar_mass`", ours, "pandas reading `oneline`", theirs)

    for command, options, peer, script in [
        ("xlf", ["-o", "xlf.csv"], "A script that reads the history", _READ_ALL),
        ("plot life", [7], "A script that gets it from `Population`", _READ_ONE),
    ]:
        ours = python_seconds("-m", "posydon_tracks", *command.split(), path, *options)
        theirs = python_seconds("-c", script, path)
        report(f"{label}: `posydon-tracks {command}`", ours, peer, theirs)


def time_report(n: int) -> None:
    with empty_folder():
        cheap_run(n)
        theirs = python_seconds("-c", f"import pandas; pandas.read_hdf({FILE!r}, 'oneline')")
        for options in ([], ["--no-plots"]):
            ours = python_seconds("-m", "posydon_sampling", "report", FILE, *options)
            case = f"{n:,} draws: `{' '.join(['posydon-sampling report', *options])}`"
            report(case, ours, "A script that reads `oneline`", theirs)


def measure(args: Namespace) -> None:
    n, copies = (100, 2) if args.quick else (250, 400)
    ini = new_ini(use_standin(args.data), n)
    enable_tracks(ini)
    small, large = run_stock_job(ini, Path.cwd()), Path("repeated.h5")
    repeat(small, large, copies)
    with tables.open_file(large, "a") as file:
        file.root.history.table.cols.index.create_index()  # as pandas does for POSYDON
    luminosity_function(small)  # compiles, or loads what is compiled
    note("Rows of a binary's history, on average", f"{len(pd.read_hdf(small, 'history')) / n:.0f}")
    time_histories(small, n)
    time_histories(large, n * copies)
    for size in (1000, n * copies):
        time_report(size)
