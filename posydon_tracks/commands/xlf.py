"""Write the cumulative X-ray luminosity function of a population file."""

import argparse
from pathlib import Path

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
_OPTIONS = ("duration", "age", "modes", "luminosities", "per", "binary_fraction", "metallicity")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("population", type=Path, help="POSYDON population file")
    add("-o", "--output", type=Path, help="CSV file to write (default: only a summary)")
    add("--plot", type=Path, metavar="PICTURE", help="also draw it")
    add("--split", default="mode", help="of the picture: mode, accretor, donor or surface")
    add("--duration", type=float, metavar="YR", help="of constant star formation (1e8)")
    add("--age", type=float, nargs="+", metavar="YR", help="of a burst, or two to average between")
    add("--modes", nargs="+", metavar="MODE", help="of RLO, wind and Be (all)")
    add("--luminosities", type=float, nargs="+", metavar="ERG_S", help="(1e35 to 1e42 by 0.1 dex)")
    add("--per", help="mass formed in all stars (default), or only that simulated")
    add("--binary-fraction", type=float, metavar="X", help="among all stars formed (0.7)")
    add("--metallicity", type=float, metavar="ZSUN", help="if the file holds several")
    add(
        "--selection-is-complete",
        action="store_true",
        help="the file is an exported selection with all that were ever X-ray binaries",
    )
    group = parser.add_argument_group("luminosity model")
    for name, (kind, text) in _MODEL_OPTIONS.items():
        option = "--" + name.replace("_", "-")
        group.add_argument(option, type=kind, metavar="X" if kind is float else "NAME", help=text)
    group.add_argument("--no-spin", action="store_true", help="treat black holes as not spinning")


def run(args: argparse.Namespace) -> None:
    from contextlib import ExitStack

    from posydon_tracks.analysis.xrays.emission import XrayModel
    from posydon_tracks.analysis.xrays.luminosity_function import luminosity_function
    from posydon_tracks.common.errors import InputError
    from posydon_tracks.common.files import atomic_path, check_output

    if args.output and args.output.suffix.lower() != ".csv":
        raise InputError(f"-o takes a .csv table, not {args.output}; a picture goes to --plot.")
    for path in filter(None, (args.output, args.plot)):
        check_output(path, args.population)
    given = {name: value for name, value in vars(args).items() if value is not None}
    choices = {name: given[name] for name in _MODEL_OPTIONS if name in given}
    with ExitStack() as files:
        output = args.output and files.enter_context(atomic_path(args.output))
        if args.plot:
            from posydon_tracks.plots import plot_luminosity_function
            from posydon_tracks.plots.style import figure_file

            figure = files.enter_context(figure_file(args.plot))
        table = luminosity_function(
            args.population,
            model=XrayModel(use_spin=not args.no_spin, **choices),
            selection_is_complete=args.selection_is_complete,
            **{name: given[name] for name in _OPTIONS if name in given},
        )
        if output:
            table.to_csv(output)
        if args.plot:
            plot_luminosity_function(table, figure.subplots(), args.split)

    print(f"X-ray binaries above each luminosity, {table.attrs['unit']}:")
    print(f"  {'erg/s':>8}  {'number':>9}  {'95% interval':^22}  effective binaries")
    for row in (table if args.luminosities else table.iloc[::10]).itertuples():
        interval = f"{row.total_low:.3g} to {row.total_high:.3g}"
        print(
            f"  {row.Index:8.2g}  {row.total:9.3g}  "
            f"{interval if row.total else f'below {row.total_high:.3g}':^22}  "
            f"{row.total_effective_binaries:,.1f}"
        )
    for path in filter(None, (args.output, args.plot)):
        print(f"Wrote {path}")
