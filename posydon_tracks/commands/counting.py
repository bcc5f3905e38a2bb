"""What the commands ``census`` and ``xlf`` share: weights, the X-ray model and the output."""

import argparse
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, atomic_path, check_output

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MODEL_OPTIONS = {
    "band_fraction": (float, "share of the bolometric luminosity in the band (0.5)"),
    "super_eddington": (str, "beamed (default), isotropic or capped"),
    "beaming_floor": (float, "smallest beaming factor (3.2e-3)"),
    "wind_disc": (str, "always (default), angular_momentum or filling_factor"),
    "min_filling_factor": (float, "for --wind-disc filling_factor (0.8)"),
    "be_min_mass": (float, "least mass of a Be star in Msun (6)"),
    "be_min_rotation": (float, "least share of critical rotation of a Be star (0.7)"),
    "be_duty_cycle": (float, "share of the time that a Be system shines (0.3)"),
    "discs": (str, "persistent (default) or transient"),
    "transient_duty_cycle": (float, "share of the time in outburst (from the mass supplied)"),
}
_WEIGHT_OPTIONS = ("per", "binary_fraction", "metallicity", "selection_is_complete")


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, help="CSV file to write (default: only a summary)")
    add("--plot", type=Path, metavar="PICTURE", help="also draw it")


def add_weight_and_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--per", help="mass formed in all stars (default), or only that simulated")
    add("--binary-fraction", type=float, metavar="X", help="among all stars formed (0.7)")
    add("--metallicity", type=float, metavar="ZSUN", help="use only this one")
    add(
        "--selection-is-complete",
        action="store_true",
        help="the file is an exported selection with every binary that ever counts",
    )
    group = parser.add_argument_group("luminosity model")
    for name, (kind, text) in _MODEL_OPTIONS.items():
        option = "--" + name.replace("_", "-")
        group.add_argument(option, type=kind, metavar="X" if kind is float else "NAME", help=text)
    group.add_argument("--no-spin", action="store_true", help="treat black holes as not spinning")


def given_options(args: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    """Return the X-ray model, and those of the named options and the weights' that were given."""
    from posydon_tracks.analysis.xray_model import XrayModel

    given = {name: value for name, value in vars(args).items() if value is not None}
    choices = {name: given[name] for name in _MODEL_OPTIONS if name in given}
    options = {name: given[name] for name in (*names, *_WEIGHT_OPTIONS) if name in given}
    return options | {"model": XrayModel(use_spin=not args.no_spin, **choices)}


def write_and_report(
    args: argparse.Namespace,
    inputs: Sequence[PathLike],
    count: Callable[[], "pd.DataFrame"],
    draw: Callable[["pd.DataFrame", "Axes"], object],
    summarise: Callable[["pd.DataFrame"], None],
) -> None:
    """Write the table and its picture, both or neither, and then print the summary."""
    if args.output and args.output.suffix.lower() != ".csv":
        raise InputError(f"-o takes a .csv table, not {args.output}; a picture goes to --plot.")
    for path in filter(None, (args.output, args.plot)):
        check_output(path, *inputs)
    with ExitStack() as files:
        output = args.output and files.enter_context(atomic_path(args.output))
        if args.plot:
            from posydon_tracks.plots.style import figure_file

            figure = files.enter_context(figure_file(args.plot))
        table = count()
        if output:
            table.to_csv(output, index=table.index.name is not None)
        if args.plot:
            draw(table, figure.subplots())
    summarise(table)
    for path in filter(None, (args.output, args.plot)):
        print(f"Wrote {path}")
