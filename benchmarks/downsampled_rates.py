"""Tracks from grids that POSYDON's own code has downsampled, against runs with every row."""

import logging
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, use_standin
from benchmarks.downsample import downsample_grid
from posydon_tracks import TrackInterpolator, Tracks, read_grid
from posydon_tracks.commands.demo import DATA as BUNDLED
from posydon_tracks.interpolation.grids.encoding import without_sentinels
from posydon_tracks.interpolation.grids.runs import RunReader
from posydon_tracks.interpolation.tracks.measures import LG_RATES, times_above, track_errors
from posydon_tracks.interpolation.validation import MIN_TRUE_ROWS


def rows_as_written(path: Path, columns: tuple[str, ...], initial: np.ndarray) -> Tracks:
    """Return the runs with these initial values, with nothing rebuilt."""
    with h5py.File(path) as file:
        table = file["grid/initial_values"].fields(["star_1_mass", "star_2_mass", "period_days"])
        numbers = {values: run for run, values in enumerate(table[()].tolist())}
        reader = RunReader(file["grid"], columns)
        runs = [reader.read(numbers[tuple(values)])[:, :-1] for values in initial]
    for rows in runs:
        rows[:, 0] = np.maximum.accumulate(rows[:, 0])
    values = without_sentinels(np.concatenate(runs), columns)
    return Tracks.from_rows(columns, values, np.cumsum([0, *map(len, runs)]))


def scores(found: Tracks, true: Tracks) -> dict[str, float]:
    errors, ratios = track_errors(found, true), times_above(found).sum() / times_above(true).sum()
    table = {f"above 1e{lg}": ratios[lg] for lg in LG_RATES}
    table["mass, %"] = 100 * (10 ** errors["transferred_mass"].median() - 1)
    return table | {"HR": errors["hr_distance"].median()}


def report(grid: Path, validation: Path, folder: Path) -> None:
    released = downsample_grid(grid, folder / "released.h5")
    nodes, others = read_grid(released), read_grid(validation)
    initial = nodes.initial[nodes.has_track]
    true = rows_as_written(grid, nodes.columns, initial)
    table = {
        "Its runs: the kept rows alone": scores(
            rows_as_written(released, nodes.columns, initial), true
        ),
        "Its runs: as read": scores(nodes.tracks(), true),
        "Its runs, with every row: as read": scores(read_grid(grid).tracks(), true),
    }
    reached = {"its runs": (times_above(true) > 0).sum().tolist()}
    initial = others.initial[others.stops - others.starts >= MIN_TRUE_ROWS]
    true = rows_as_written(validation, others.columns, initial)
    reached["other runs"] = (times_above(true) > 0).sum().tolist()
    for name, source, method in [
        ("Other runs: the default, thinned", nodes, "aligned"),
        ("Other runs: the paper's method", nodes, "changepoint"),
        ("Other runs, from every row: the default, thinned", grid, "aligned"),
    ]:
        tracks = TrackInterpolator.fit(source, method).predict(*initial.T)
        table[name] = scores(tracks.thin() if method == "aligned" else tracks, true)
    print(f"\n{grid}: runs that reach each rate: {reached}")
    print(pd.DataFrame(table).T.to_string(float_format="{:.3g}".format))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="a grid and its validation file")
    args = parser.parse_args()
    use_standin(args.data)
    logging.disable(logging.WARNING)
    source = BUNDLED if args.quick else args.data / "bpass"
    grid, validation = args.files or (source / "grid.h5", source / "validation.h5")
    with tempfile.TemporaryDirectory() as folder:
        report(grid, validation, Path(folder))


if __name__ == "__main__":
    main()
