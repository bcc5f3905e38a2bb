"""Score the methods on true tracks that they have not seen."""

import argparse
from pathlib import Path

from posydon_tracks.interpolation.methods import METHODS

_LEGEND = """\
Errors are relative (0.01 is 1%), except hr_distance, overflow_time, transferred_mass and
mass_balance (dex).
For a log_ or lg_ column they are relative to the logarithm, in which no transfer is -99.
High: a mass or the period is over 10% off on some row, by timing (A), class (B) or shape (C)."""
_END_LEGEND = """\
initial_final is linear interpolation of the final values within a class, as in POSYDON.
Errors are relative, except that of the spin. Remnants are those of the first supernova model."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("grid", type=Path, metavar="GRID.h5")
    add("validation", type=Path, nargs="?", metavar="VALIDATION.h5", help="(held-out nodes)")
    add("--methods", nargs="+", default=list(METHODS), metavar="NAME", help=", ".join(METHODS))
    add("--seed", type=int, default=0, help="chooses the held-out nodes (%(default)s)")
    add("-o", "--output", type=Path, metavar="ERRORS.csv", help="also write each track's errors")


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.common.checks import require_known
    from posydon_tracks.common.files import atomic_path, check_output
    from posydon_tracks.interpolation.validation import validate

    if args.output:
        check_output(args.output, args.grid, args.validation or args.grid)
        require_known(args.output.suffix.lower(), [".csv"], f"ending of {args.output}")
    result = validate(args.grid, args.validation, args.methods, args.seed)
    if args.output:
        with atomic_path(args.output) as partial:
            result.errors.to_csv(partial)
    source = args.validation or "held-out nodes"
    print(f"{len(result.true)} true tracks from {source}\n")
    print(result.summary().to_string(float_format="{:.3g}".format), end="\n\n")
    print(_LEGEND, end="\n\n")
    print(f"End states of all {len(result.end_errors.loc[args.methods[0]])} true runs\n")
    print(result.end_summary().to_string(float_format="{:.3g}".format), end="\n\n")
    print(_END_LEGEND)
