"""Fit a model to one of POSYDON's binary grids."""

import argparse
from pathlib import Path

from posydon_tracks.interpolation.methods import DEFAULT_METHOD, METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("grid", type=Path, metavar="GRID.h5")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.h5")
    parser.add_argument(
        "--method",
        default=DEFAULT_METHOD,
        metavar="NAME",
        help=f"{', '.join(METHODS)} (%(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.common.files import check_output
    from posydon_tracks.common.hdf5 import protect_posydon_file
    from posydon_tracks.interpolation.model.interpolator import TrackInterpolator

    check_output(args.output, args.grid)
    protect_posydon_file(args.output)
    model = TrackInterpolator.fit(args.grid, args.method)
    model.save(args.output)
    size = f"{len(model.grid)} runs, {len(model.columns)} columns"
    print(f"Wrote {args.output}: {model.method}, {size}.")
