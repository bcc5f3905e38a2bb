"""Count systems, stars or events in population files, with errors."""

import argparse
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from posydon_tracks.commands import counting
from posydon_tracks.common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_OPTIONS = (
    "of", "age", "duration", "before", "by", "fraction_of", "cumulative", "weight_by",
    "within_target",
)  # fmt: skip
_EDGES = "EDGES is a list such as 1,2,5; FIRST:LAST:BINS; or log:FIRST:LAST:BINS"
_FILE_ENDINGS = (".h5", ".hdf5", ".hdf")
_MOST_PRINTED = 40
_MOST_BINS = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"{_EDGES}. Put the conditions in quotes, straight after the files."
    add = parser.add_argument
    add("population", metavar="POPULATION.h5")
    add(
        "more", nargs="*", metavar="MORE.h5 | CONDITION", help="other metallicities; what must hold"
    )
    counting.add_output_arguments(parser)
    add("--of", help="systems (default), stars or events")
    for name, text in (("age", "since a burst"), ("before", "before each event")):
        either = parser.add_mutually_exclusive_group().add_argument
        either(f"--{name}", type=float, nargs="+", metavar="YR", help=text)
        either(f"--{name}-bins", metavar="EDGES", help="the same, as the mean over each range")
    add("--star-formation", metavar="RATE | TABLE.csv", help="in Msun/yr (1)")
    add(
        "--duration", type=float, metavar="YR", help="of star formation (as long as histories last)"
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--by", metavar="COLUMN", help="a row for each of its values", **several)
    add("--bins", metavar="COLUMN=EDGES", help="a row for each bin", **several)
    add("--group", metavar="NAME=CONDITION", help="a row for each; they may overlap", **several)
    add("--totals", metavar="SPLIT[,SPLIT]", help="add rows that sum over it", **several)
    add("--fraction-of", metavar="SPLIT", help="give each row's share of that sum", **several)
    add("--ratio-to", metavar="SPLIT=VALUE", help="give each row's ratio to that one", **several)
    add("--cumulative", metavar="COLUMN", help="count above each of its edges")
    add("--weight-by", metavar="COLUMN", help="count each for its value, such as visibility")
    add("--within-target", action="store_true", help="all that is counted are hits of the run")
    counting.add_weight_and_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from posydon_tracks.analysis.census.call import census

    files = [args.population, *(one for one in args.more if one.lower().endswith(_FILE_ENDINGS))]
    conditions = [one for one in args.more if one not in files]
    options = counting.given_options(args, _OPTIONS)
    for name in ("age", "before"):
        if text := vars(args)[f"{name}_bins"]:
            options[name] = list(pairwise(_edges(text)))
    formation = None if args.star_formation is None else _number_or_text(args.star_formation)
    options |= {
        "star_formation": formation,
        "bins": {name: _edges(text) for name, text in _pairs(args.bins, "--bins").items()},
        "groups": _pairs(args.group, "--group"),
        "totals": [names.split(",") for names in args.totals or ()],
        "ratio_to": {
            name: text if name == "group" else _number_or_text(text)
            for name, text in _pairs(args.ratio_to, "--ratio-to").items()
        },
    }
    inputs = [*files, formation] if isinstance(formation, str) else files
    counting.write_and_report(
        args, inputs, lambda: census(files, *conditions, **options), _draw, _summarise
    )


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _pairs(given: list[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value) or value.startswith("=") or name[-1] in "<>!" or name in pairs:
            raise InputError(f"{option} takes NAME=VALUE, with each name once; not {text!r}.")
        pairs[name] = value
    return pairs


def _edges(text: str) -> list[float]:
    import numpy as np

    try:
        if ":" not in text:
            return [float(edge) for edge in text.split(",")]
        first, last, n_bins = text.removeprefix("log:").split(":")
        is_log = text.startswith("log:")
        if 0 < int(n_bins) <= _MOST_BINS and (not is_log or min(float(first), float(last)) > 0):
            spaced = np.geomspace if is_log else np.linspace
            return spaced(float(first), float(last), int(n_bins) + 1).tolist()
    except ValueError:
        pass
    raise InputError(f"Cannot read the edges {text!r}. {_EDGES}, with FIRST and LAST above 0.")


def _draw(table: "pd.DataFrame", ax: "Axes") -> None:
    from posydon_tracks.plots.census import plot_census

    plot_census(table, ax)


def _summarise(table: "pd.DataFrame") -> None:
    shown = table.drop(
        columns=["is_total", "binaries", *table.filter(regex="error$")], errors="ignore"
    )
    print(f"The number {table.attrs['unit']}, with its 95% interval from low to high:")
    print(shown.to_string(index=False, float_format="{:.4g}".format, max_rows=_MOST_PRINTED))
