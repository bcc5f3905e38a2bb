"""Draw a binary's life, a predicted track, a grid's classes or the methods' errors."""

import argparse
from typing import TYPE_CHECKING

from posydon_tracks.common.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from posydon_tracks.interpolation.model.interpolator import TrackInterpolator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pictures = parser.add_subparsers(required=True, metavar="PICTURE")
    parsers = {}
    for draw in (_life, _track, _classes, _errors):
        name = draw.__name__.lstrip("_")
        parsers[name] = pictures.add_parser(name, help=draw.__doc__, description=draw.__doc__)
        parsers[name].add_argument("-o", "--output", default=f"{name}.png", help="(%(default)s)")
        parsers[name].set_defaults(draw=draw)

    parsers["life"].add_argument("population", metavar="POPULATION.h5")
    parsers["life"].add_argument("index", type=int, help="the binary's index")
    for name in ("track", "classes"):
        parsers[name].add_argument("model", metavar="MODEL.h5", help="a model, or a grid to fit")
    binary = parsers["track"].add_mutually_exclusive_group(required=True)
    binary.add_argument("--binary", type=float, nargs=3, metavar=("M1", "M2", "PERIOD"))
    binary.add_argument(
        "--truth", nargs=2, metavar=("GRID.h5", "N"), help="predict the Nth usable run of a grid"
    )
    parsers["classes"].add_argument("--mass-ratio", type=float, help="of the slice")
    parsers["classes"].add_argument("--m2", type=float, help="of the slice, in Msun")
    parsers["errors"].add_argument("grid", metavar="GRID.h5")
    parsers["errors"].add_argument("validation", nargs="?", metavar="VALIDATION.h5")
    parsers["errors"].add_argument("--methods", nargs="+", metavar="NAME", help="(all)")


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.plots.style import figure_file

    with figure_file(args.output) as figure:
        args.draw(args, figure)
    print(f"Wrote {args.output}")


def _life(args: argparse.Namespace, figure: "Figure") -> None:
    """The masses, period, transfer rate and HR diagram of one binary of a population."""
    from posydon_tracks.analysis.time_series import TimeSeries
    from posydon_tracks.plots.life import LIFE_SIZE, life_axes, plot_life

    figure.set_size_inches(LIFE_SIZE)
    plot_life(TimeSeries(args.population).life(args.index), life_axes(figure))


def _track(args: argparse.Namespace, figure: "Figure") -> None:
    """A predicted track among its neighbours in the grid, and beside the truth."""
    import numpy as np

    from posydon_tracks.interpolation.grids.psygrid import read_grid
    from posydon_tracks.plots import plot_prediction

    binary, truth = args.binary, None
    if args.truth:
        grid, number = read_grid(args.truth[0]), args.truth[1]
        if not (number.isdecimal() and int(number) < len(grid)):
            raise InputError(f"N must be from 0 to {len(grid) - 1}, not {number}.")
        if not grid.has_track[int(number)]:
            raise InputError(f"Run {number} overflows at birth, and has no track.")
        binary, truth = grid.initial[int(number)], grid.tracks(np.array([int(number)]))
    model, (m1, m2, period) = _model(args.model), binary
    views = [
        ("time", "S1_mass"),
        ("time", "orbital_period"),
        ("S1_mass", "lg_mtransfer_rate"),
        ("S1_log_Teff", "S1_log_L"),
    ]
    figure.set_size_inches(9, 6.5)
    figure.suptitle(r"{:.3g} + {:.3g} M$_\odot$, {:.3g} d".format(*binary))
    for ax, (x, y) in zip(figure.subplots(2, 2).flat, views, strict=True):
        plot_prediction(model, m1, m2, period, ax, x, y, truth)
    for ax in figure.axes[1:]:
        ax.legend().remove()


def _classes(args: argparse.Namespace, figure: "Figure") -> None:
    """The classes on a slice of a grid, with their confidence."""
    from posydon_tracks.plots import plot_classes

    figure.set_size_inches(7.5, 4.8)
    plot_classes(_model(args.model), figure.subplots(), args.mass_ratio, args.m2)


def _errors(args: argparse.Namespace, figure: "Figure") -> None:
    """The distributions of the errors that `validate` sums up."""
    from posydon_tracks.interpolation.methods import METHODS
    from posydon_tracks.interpolation.validation import validate
    from posydon_tracks.plots.interpolation import MEASURES, plot_errors

    validation = validate(args.grid, args.validation, args.methods or tuple(METHODS))
    figure.set_size_inches(11, 6.5)
    for ax, measure in zip(figure.subplots(2, 3).flat, [*MEASURES, "S1_mass"], strict=True):
        plot_errors(validation, ax, measure)
    for ax in figure.axes[1:]:
        ax.legend().remove()


def _model(path: str) -> "TrackInterpolator":
    from posydon_tracks.common.hdf5 import open_hdf5
    from posydon_tracks.interpolation.model.interpolator import TrackInterpolator

    with open_hdf5(path) as file:
        is_model = "format" in file.attrs
    return TrackInterpolator.load(path) if is_model else TrackInterpolator.fit(path)
