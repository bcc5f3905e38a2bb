"""Evolve an ini file's population on many cores, or go on with a run that was killed."""

import argparse
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from posydon_tracks.common.command_line import do_without_hdf5_locks
from posydon_tracks.common.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ini", type=Path, metavar="PARAMS.ini")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("-j", "--workers", type=int, help="local processes (default: 1)")
    where.add_argument(
        "--mpi", action="store_true", help="under mpiexec or srun: work on all ranks but the first"
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--collect",
        action="store_true",
        help="evolve nothing, and write the binaries that an unfinished run has so far",
    )
    what.add_argument(
        "--overwrite",
        action="store_true",
        help="replace a finished file, or a checkpoint with other settings",
    )


def run(args: argparse.Namespace) -> None:
    do_without_hdf5_locks()
    from posydon_sampling.plugin.run import run_population

    # A scheduler's SIGTERM should save what is in memory, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with _mpi_executor() if args.mpi else nullcontext() as executor:
        if executor is not None or not args.mpi:  # The other MPI ranks only work for the first.
            run_population(args.ini, args.workers, executor, args.overwrite, args.collect)


def _mpi_executor() -> Any:
    try:
        from mpi4py.futures import MPICommExecutor
    except (ImportError, RuntimeError) as error:
        message = f"--mpi needs mpi4py, the extra 'mpi', and an MPI library: {error}"
        raise InputError(message) from None
    return MPICommExecutor()
