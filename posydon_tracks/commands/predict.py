"""Write the tracks of a table of binaries."""

import argparse
from collections.abc import Iterator
from pathlib import Path

_BATCH_SIZE = 512


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL.h5", help="from posydon-tracks fit")
    add("binaries", type=Path, metavar="BINARIES.csv", help="with columns m1, m2 and period")
    add("-o", "--output", type=Path, required=True, metavar="TRACKS.csv", help="or TRACKS.h5")
    add("--columns", nargs="+", metavar="NAME", help="the columns besides time (all)")
    add("--tolerance", type=float, default=0.0, metavar="DEX", help="thin the rows, e.g. to 0.05")


def run(args: argparse.Namespace) -> None:
    import numpy as np
    from tqdm import tqdm

    from posydon_tracks.common.files import check_output
    from posydon_tracks.interpolation.model.binaries import read_binaries
    from posydon_tracks.interpolation.model.interpolator import TrackInterpolator, warn_of_outsiders
    from posydon_tracks.interpolation.tracks.export import write_tracks
    from posydon_tracks.interpolation.tracks.table import Tracks

    check_output(args.output, args.model, args.binaries)
    model = TrackInterpolator.load(args.model)
    initial = read_binaries(args.binaries)
    outside, classes = [], []

    def batches() -> Iterator[Tracks]:
        with tqdm(total=len(initial), unit=" binaries", delay=5, disable=None) as progress:
            for whole in model.predict_batches(*initial.T, batch_size=_BATCH_SIZE):
                outside.append(whole.outside_grid)
                classes.append(whole.classes)
                tracks = whole.thin(args.tolerance)
                yield tracks.select(args.columns) if args.columns else tracks
                progress.update(len(tracks))

    write_tracks(args.output, batches())
    warn_of_outsiders(np.concatenate(outside), np.concatenate(classes))
    names, counts = np.unique(np.concatenate(classes), return_counts=True)
    listed = ", ".join(f"{count} {name}" for name, count in zip(names, counts, strict=True))
    print(f"Wrote {args.output}: {listed}.")
