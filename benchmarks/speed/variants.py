"""What variants cost the driver, beside separate runs, and how long `compare` takes."""

from argparse import Namespace
from pathlib import Path

from benchmarks.cheap_run import BallSimulator, cheap_ini
from benchmarks.common import empty_folder
from benchmarks.driver import clocks
from benchmarks.speed.clock import python_seconds, report, seconds
from posydon_sampling import compare, read_population
from posydon_sampling.run.run import run_metallicities

NAMES = ("a", "b", "c")


def timed_run(n: int, **settings: object) -> tuple[float, list[Path]]:
    start = clocks()
    paths = run_metallicities(cheap_ini(n, **settings), BallSimulator)
    return (clocks() - start)[0], paths


def measure_size(n: int) -> None:
    with empty_folder():
        alone, _ = timed_run(n)
    together, paths = timed_run(n, variants={name: {} for name in NAMES})
    report(f"Three free variants of {n:,} draws", together, "Three runs", len(NAMES) * alone)
    reading = seconds(lambda: [read_population(path)[0].result.rate_interval for path in paths])
    report("`compare` of those", seconds(lambda: compare(paths)), "Reading the rates", reading)
    command = "-m", "posydon_sampling"
    ours = python_seconds(*command, "compare", *paths)
    theirs = python_seconds(*command, "report", paths[0])
    report("The command, with its picture", ours, "`report` of one", theirs)


def measure(args: Namespace) -> None:
    for n in (500,) if args.quick else (1000, 50_000):
        with empty_folder():
            measure_size(n)
