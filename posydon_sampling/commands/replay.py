"""Evolve chosen binaries again with dense histories, to the same kicks and end state."""

import argparse
from pathlib import Path

from posydon_sampling.commands.enable import parse_target
from posydon_tracks.common.command_line import do_without_hdf5_locks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("population", type=Path, metavar="POPULATION.h5")
    parser.add_argument(
        "indices",
        type=int,
        nargs="*",
        metavar="INDEX",
        help="default: all hits, or all binaries of a stock file",
    )
    parser.add_argument(
        "--target",
        action="append",
        type=parse_target,
        help="in place of indices: the binaries whose saved rows meet a target, as for enable",
    )
    parser.add_argument("-j", "--workers", type=int, default=1, help="local processes")
    parser.add_argument("-o", "--output", type=Path, help="default: POPULATION_replay.h5")
    parser.add_argument(
        "--ini", type=Path, help="the run's ini (default: the one in the population, or beside it)"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        help="track_tolerance (default: 0, which keeps every row; for a stock file, as for tracks)",
    )
    parser.add_argument("--detached-rows", type=int, help="even rows to add to a detached phase")
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> None:
    do_without_hdf5_locks()
    from posydon_sampling.plugin.replay import replay

    replay(
        args.population,
        args.indices or None,
        args.output,
        args.ini,
        args.detached_rows,
        args.workers,
        args.overwrite,
        args.target,
        args.tolerance,
    )
