"""Write the cumulative X-ray luminosity function of a population file."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from posydon_tracks.commands import counting

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_OPTIONS = ("duration", "age", "modes", "luminosities")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("population", type=Path, help="POSYDON population file")
    counting.add_output_arguments(parser)
    add("--split", default="mode", help="of the picture: mode, accretor, donor or surface")
    add("--duration", type=float, metavar="YR", help="of constant star formation (1e8)")
    add("--age", type=float, nargs="+", metavar="YR", help="of a burst, or two to average between")
    add("--modes", nargs="+", metavar="MODE", help="of RLO, wind and Be (all)")
    add("--luminosities", type=float, nargs="+", metavar="ERG_S", help="(1e35 to 1e42 by 0.1 dex)")
    counting.add_weight_and_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.analysis.xrays.luminosity_function import luminosity_function

    count = partial(luminosity_function, args.population, **counting.given_options(args, _OPTIONS))
    counting.write_and_report(
        args, [args.population], count, partial(_draw, args), partial(_summarise, args)
    )


def _draw(args: argparse.Namespace, table: "pd.DataFrame", ax: "Axes") -> None:
    from posydon_tracks.plots import plot_luminosity_function

    plot_luminosity_function(table, ax, args.split)


def _summarise(args: argparse.Namespace, table: "pd.DataFrame") -> None:
    print(f"X-ray binaries above each luminosity, {table.attrs['unit']}:")
    print(f"  {'erg/s':>8}  {'number':>9}  {'95% interval':^22}  effective binaries")
    for row in (table if args.luminosities else table.iloc[::10]).itertuples():
        interval = f"{row.total_low:.3g} to {row.total_high:.3g}"
        print(
            f"  {row.Index:8.2g}  {row.total:9.3g}  "
            f"{interval if row.total else f'below {row.total_high:.3g}':^22}  "
            f"{row.total_effective_binaries:,.1f}"
        )
