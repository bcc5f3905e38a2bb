"""CPU time and memory of time series and luminosity functions, beside reading the file."""

import logging
import multiprocessing
import resource
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import tables

from benchmarks.common import argument_parser, cpu_seconds, run_stock_job, use_standin
from posydon_tracks import TimeSeries, luminosity_function
from posydon_tracks.histories.chunks import CHUNK_ROWS
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION


def read_with_pandas(path: Path) -> None:
    with pd.HDFStore(path, "r") as store:
        for _ in store.select("history", chunksize=CHUNK_ROWS):
            pass


def read_records(path: Path) -> None:
    with tables.open_file(path) as file:
        table = file.root.history.table
        for start in range(0, table.nrows, CHUNK_ROWS):
            table.read(start, start + CHUNK_ROWS)


CALLS = {
    "decompress the history": read_records,
    "read it with pandas": read_with_pandas,
    "life": lambda path: TimeSeries(path).life(7),
    "at_age": lambda path: TimeSeries(path).at_age(1e7, ["state", "S1_mass", "S2_mass"]),
    "time_spent": lambda path: TimeSeries(path).time_spent("lg_mtransfer_rate > -8"),
    "episodes": lambda path: TimeSeries(path).episodes(),
    "luminosity_function": luminosity_function,
}


def repeat(source: Path, path: Path, copies: int, filters: tables.Filters) -> None:
    """Write a population's binaries many times over, each time with new indices."""
    with tables.open_file(source) as original, tables.open_file(path, "w") as file:
        original.root._f_copy_children(file.root, recursive=True, filters=filters)
        n = file.root.oneline.table.nrows
        for table in (file.root.history.table, file.root.oneline.table):
            records = table.read()
            for _ in range(copies - 1):
                records["index"] += n
                table.append(records)
            table.cols.index.create_index()  # as pandas does for POSYDON
    masses = pd.read_hdf(path, "mass_per_metallicity") * copies
    masses.to_hdf(path, key="mass_per_metallicity", format="table")


def measure(name: str, path: Path, small: Path) -> tuple[float, float]:
    """Return the CPU seconds of a call after a warm-up, and this process's peak memory in MB."""
    logging.disable(logging.WARNING)
    CALLS[name](small)
    seconds, _ = cpu_seconds(lambda: CALLS[name](path))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def evolve(data: Path, folder: Path, n: int) -> Path:
    warnings.simplefilter("ignore")
    ini = IniFile.read(use_standin(data))
    ini.set(OPTIONS_SECTION, "number_of_binaries", n)
    ini.set(OPTIONS_SECTION, "entropy", 1)
    enable_tracks(ini, detached_rows=100)
    return run_stock_job(ini, folder)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--population", type=Path, help="file to repeat (default: evolve one)")
    parser.add_argument("--binaries", type=int, nargs="+", default=[100_000])
    parser.add_argument("--complib", default="zlib", help="POSYDON's is zlib")
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=list(CALLS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        small = args.population or in_new_process(
            evolve, args.data, folder, 20 if args.quick else 200
        )
        n, rows = (len(pd.read_hdf(small, table)) for table in ("oneline", "history"))
        for size in [2000] if args.quick else args.binaries:
            path, copies = folder / "repeated.h5", -(-size // n)
            in_new_process(repeat, small, path, copies, tables.Filters(1, args.complib))
            print(f"{copies * n:,} binaries, {copies * rows:,} rows, {args.complib}")
            for name in args.calls:
                seconds, memory = in_new_process(measure, name, path, small)
                print(f"  {name:<24}{seconds:8.2f} s{memory:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
