"""Copy a finished population, with tracks for its grid phases. Nothing is evolved again."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("population", type=Path, help="POSYDON population file, or a selection exported from one")
    add("-o", "--output", type=Path, required=True, help="population file to write")
    add("--ini", type=Path, help="the run's ini file, if it names grids in [grid_paths]")
    add("--tolerance", type=float, metavar="DEX", help="smaller keeps more rows (0.05)")
    add("--method", help="of interpolation (aligned)")
    add("--overwrite", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.plugin.add import add_tracks

    given = {name: getattr(args, name) for name in ("ini", "tolerance", "method", "overwrite")}
    options = {name: value for name, value in given.items() if value is not None}
    add_tracks(args.population, args.output, **options)
    print(f"Wrote {args.output}")
