"""Print and draw the rates of several populations, with their ratios and differences."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posydon_sampling.commands.enable import parse_target

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("populations", nargs="+", type=Path, metavar="POPULATION.h5")
    parser.add_argument(
        "--target",
        action="append",
        type=parse_target,
        help="a name or a dict, as for enable; may be repeated (default: those of the runs)",
    )
    parser.add_argument(
        "--reference", metavar="MODEL", help="the model to divide by (default: the first)"
    )
    parser.add_argument(
        "--per",
        choices=("simulated", "formed"),
        help="count per Msun within the simulated ranges (default), or of all stars",
    )
    parser.add_argument(
        "--within-target",
        action="store_true",
        help="--target lies within the runs' own, so the histories of their hits are enough",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("comparison.png"),
        metavar="PICTURE",
        help="default: comparison.png",
    )
    parser.add_argument("--table", type=Path, metavar="TABLE.csv", help="also write the numbers")
    parser.add_argument("--no-plots", action="store_true", help="draw nothing")


def run(args: argparse.Namespace) -> None:
    from posydon_sampling.comparisons.picture import comparisons_in, plot_comparison
    from posydon_sampling.comparisons.table import UNITS, compare
    from posydon_tracks.common.files import atomic_path, check_output
    from posydon_tracks.plots.style import figure_file

    outputs = list(filter(None, [args.table, None if args.no_plots else args.output]))
    for path in outputs:
        check_output(path, *args.populations)
    target = args.target[0] if len(args.target or ()) == 1 else args.target
    table = compare(args.populations, target, args.reference, args.per, args.within_target)
    for heading, rows in comparisons_in(table).items():
        print(f"{heading}, {UNITS[table.attrs['per']]}, with 95% intervals")
        print(*_lines(rows), *_warnings(rows), sep="\n")
    if args.table:
        with atomic_path(args.table) as partial:
            table.to_csv(partial, index=False)
    if not args.no_plots:
        with figure_file(args.output) as figure:
            plot_comparison(table, figure)
    for path in outputs:
        print(f"Wrote {path}")


def _lines(rows: "pd.DataFrame") -> list[str]:
    cells = [["model", "rate", "ratio", "difference", "draws"]]
    for _, row in rows.iterrows():
        others = [_text(row, "ratio"), _text(row, "difference")]
        others = ["", ""] if row["draws"] == "reference" else others
        cells.append([row["model"], _text(row, "rate"), *others, row["draws"]])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def _text(row: Any, column: str) -> str:
    style = "#.3g" if column == "ratio" else ".2e"
    value, low, high = (f"{row[column + end]:{style}}".rstrip(".") for end in ("", "_low", "_high"))
    return f"{value.replace('nan', 'unknown')} ({low} to {high})"


def _warnings(rows: "pd.DataFrame") -> list[str]:
    from posydon_sampling.core.report import LARGEST_FAILED_WEIGHT, effective_text
    from posydon_tracks.common.weighted_sum import FEWEST_EFFECTIVE

    found = []
    for row in rows.itertuples():
        if row.effective_binaries < FEWEST_EFFECTIVE:
            rests = effective_text(row.effective_binaries)
            found.append(f"Warning: {row.model} rests on {rests}; use only its intervals.")
        if row.failed > LARGEST_FAILED_WEIGHT:
            found.append(
                f"Warning: in {row.model}, {row.failed:.1%} of the prior failed, and so missed."
            )
    return found
