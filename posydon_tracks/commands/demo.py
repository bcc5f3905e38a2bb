"""Fit the small bundled grid, and draw predicted against true tracks."""

import argparse
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data"

_PANELS = [
    ("S1_log_Teff", "S1_log_L"),
    ("time", "orbital_period"),
    ("S1_mass", "lg_mtransfer_rate"),
]
_MEASURES = ["area", "hr_distance", "overflow_time", "transferred_mass"]
_RANKS = {"A good": 0.1, "The median": 0.5, "A poor": 0.9}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default="tracks_demo.png", help="picture (%(default)s)"
    )


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.interpolation.grids.psygrid import read_grid
    from posydon_tracks.interpolation.model.interpolator import TrackInterpolator
    from posydon_tracks.interpolation.validation import validate
    from posydon_tracks.plots import plot_prediction
    from posydon_tracks.plots.style import figure_file

    with figure_file(args.output, (13, 11)) as figure:
        print(
            "Fitting a grid made with COSMIC. The first run compiles for up to a minute.",
            flush=True,
        )
        grid = read_grid(DATA / "grid.h5")
        model = TrackInterpolator.fit(grid)
        result = validate(grid, DATA / "validation.h5", [model.method, "changepoint", "nearest"])

        errors = result.errors.loc[model.method].reset_index()
        ranked = errors[errors["true_class"] == "stable_MT"].sort_values("hr_distance")
        for axes, (title, rank) in zip(figure.subplots(3, 3), _RANKS.items(), strict=True):
            position = int(ranked.index[int(rank * len(ranked))])
            m1, m2, period = errors.loc[position, ["m1", "m2", "period"]]
            for ax, (x, y) in zip(axes, _PANELS, strict=True):
                plot_prediction(model, m1, m2, period, ax, x, y, truth=result.true[position])
                ax.set_title("")
            axes[1].set_title(f"{title} prediction: {m1:.1f} + {m2:.1f} Msun, {period:.1f} d")

    medians = result.summary().xs("median", level="statistic").loc[_MEASURES]
    print(f"\nMedian errors on {len(result.true)} binaries between the grid's {len(grid)} nodes:\n")
    print(medians.to_string(float_format="{:.2g}".format, index_names=False))
    print("\nThe area error is relative, and the others are in dex.")
    print(f"{model.method} is the default; changepoint is the method of Srivastava et al. (2024).")
    print(f"Wrote {args.output}")
