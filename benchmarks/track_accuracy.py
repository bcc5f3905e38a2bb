"""The errors of the default track method beside the paper's and the nearest track."""

from itertools import repeat

import numpy as np

from benchmarks.common import argument_parser
from posydon_tracks.commands.demo import DATA as BUNDLED
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.psygrid import read_grid
from posydon_tracks.interpolation.methods import DEFAULT_METHOD
from posydon_tracks.interpolation.model.interpolator import TrackInterpolator
from posydon_tracks.interpolation.tracks.between_rows import time_above
from posydon_tracks.interpolation.tracks.table import Tracks
from posydon_tracks.interpolation.validation import Validation, validate

PEERS = ["changepoint", "nearest"]
MEASURES = ["area", "hr_distance", "overflow_time", "transferred_mass", "mass_balance"]


def report(name: str, result: Validation) -> None:
    """Print the errors, the gain over the better peer, and the other published figures."""
    summary = result.summary()
    table = summary.loc[MEASURES].assign(gain=summary[PEERS].min(axis=1) / summary[DEFAULT_METHOD])
    print(f"\n{name}: {len(result.true)} tracks")
    print(table.to_string(float_format="{:.3g}".format))
    print("misclassified:", summary.loc["misclassified", "share"].round(3).to_dict())

    ranked = result.errors.loc[DEFAULT_METHOD].dropna(subset="quality").sort_values("quality")
    errors, tenth = ranked[["area", "hr_distance"]], max(len(ranked) // 10, 1)
    ratios = errors.iloc[-tenth:].median() / errors.iloc[:-tenth].median()
    print("worst tenth by quality over the rest:", ratios.round(1).to_dict())

    medians = summary.xs("median", level="statistic")
    for kind in ("pointwise ", "area "):
        rows = medians[medians.index.str.startswith(kind)]
        met = (rows["changepoint"] < rows["nearest"].clip(upper=0.1)).sum()
        print(f"the paper's two criteria, {kind}error: {met} of {len(rows)} quantities")


def time_per_rate_bin(tracks: Tracks) -> np.ndarray:
    """Return the time that all tracks spend in each decade of 1e-10 to 1e-4 Msun/yr."""
    steps, rate = np.diff(tracks["time"]).clip(0), tracks["lg_mtransfer_rate"]
    levels = np.arange(-10.0, -3.0)
    return -np.diff([sum(map(time_above, steps, rate, rate[1:], repeat(x))) for x in levels])


def report_thinning(grid: Grid, result: Validation) -> None:
    """Print what thinning at the default tolerance leaves of the predicted tracks."""
    initial = result.errors.loc[DEFAULT_METHOD][["m1", "m2", "period"]].to_numpy()
    whole = Tracks.concatenate(list(TrackInterpolator.fit(grid).predict_batches(*initial.T)))
    whole = whole[whole.lengths > 1]
    thin = whole.thin()
    before, after = time_per_rate_bin(whole), time_per_rate_bin(thin)
    change = np.abs(after[before > 0] / before[before > 0] - 1).max()
    print(
        f"thinning: a median of {np.median(whole.lengths):.0f} to {np.median(thin.lengths):.0f} "
        f"rows; the time per decade of the rate changes by at most {change:.1%}"
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=7, help="chooses the held-out nodes")
    args = parser.parse_args()
    grids = {"bundled COSMIC grid": (BUNDLED / "grid.h5", BUNDLED / "validation.h5")}
    if not args.quick:
        standin = args.data / "standin"
        grids["BPASS"] = (args.data / "bpass/grid.h5", args.data / "bpass/validation.h5")
        for name in ("HMS-HMS", "CO-HMS_RLO", "CO-HeMS"):
            validation = standin / "validation" / f"{name}.h5"
            grid_path = standin / "POSYDON_data" / name / "1e+00_Zsun.h5"
            grids[f"stand-in {name}"] = (grid_path, validation if validation.exists() else None)

    for name, (grid_path, validation) in grids.items():
        grid = read_grid(grid_path)
        if validation:
            result = validate(grid, validation, [DEFAULT_METHOD, *PEERS])
            report(f"{name}, validation file", result)
            report_thinning(grid, result)
        report(f"{name}, held-out nodes", validate(grid, None, [DEFAULT_METHOD, *PEERS], args.seed))


if __name__ == "__main__":
    main()
