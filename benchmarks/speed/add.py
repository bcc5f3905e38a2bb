"""`posydon-tracks add` on a small and on large files, beside the job that it stands in for."""

import time
from argparse import Namespace
from pathlib import Path

import pandas as pd

from benchmarks.common import run_stock_job, use_standin
from benchmarks.driver import new_ini
from benchmarks.speed.clock import in_new_process, megabytes, note, python_seconds, report
from posydon_tracks.ini.enable import enable_tracks


def repeated(source: Path, path: Path, copies: int) -> Path:
    """Write a population with all binaries of `source` several times over, as POSYDON would."""
    tables = {name: pd.read_hdf(source, name) for name in ("history", "oneline")}
    with pd.HDFStore(path, "w", complib="zlib", complevel=9) as store:
        for name, table in tables.items():
            step = table.index.max() + 1
            whole = pd.concat([table.set_axis(table.index + k * step) for k in range(copies)])
            store.append(name, whole, index=False)
    return path


def time_and_memory(warm_up: Path, path: Path) -> tuple[float, float]:
    """Return the seconds of a second call, and the peak memory of the process in MB."""
    from posydon_tracks import add_tracks

    for source in (warm_up, path):
        start = time.process_time()
        add_tracks(source, "added.h5", overwrite=True, progress=False)
    return time.process_time() - start, megabytes()


def time_add(stock: Path, n: int, job: float, copies: tuple[int, ...]) -> None:
    """Time `add` on a file of `n` binaries and on copies; a `job` takes these seconds for each."""
    peer = "A job with `end_state = 'posydon'`"
    for count in copies:
        path, size = repeated(stock, Path("many.h5"), count), count * n
        seconds, memory = in_new_process(time_and_memory, stock, path)
        report(f"`add_tracks`, each of {size:,} binaries", seconds / size, peer, job)
        note(f"`add_tracks` on {size:,}: peak memory", f"{memory:.0f} MB")
        if count != copies[-1]:
            command = ("-m", "posydon_tracks", "add", path, "-o", "added.h5", "--overwrite")
            report(f"`posydon-tracks add` on {size:,}", python_seconds(*command), peer, job * size)


def measure(args: Namespace) -> None:
    default, n = use_standin(args.data), 5 if args.quick else 100
    stock, tracked = (
        run_stock_job(new_ini(default, n), Path("stock").resolve()),
        new_ini(default, n),
    )
    enable_tracks(tracked, end_state="posydon")
    seconds = []
    for size in (1, 1, n + 1):  # The first compiles and fits, and the second is the loading.
        tracked.set("BinaryPopulation_options", "number_of_binaries", size)
        start = time.process_time()
        run_stock_job(tracked, Path("job"))
        seconds.append(time.process_time() - start)
    time_add(stock, n, (seconds[2] - seconds[1]) / n, (1, 4) if args.quick else (1, 20, 200))
