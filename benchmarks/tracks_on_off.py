"""One population job without tracks, and with tracks that end in POSYDON's states."""

import tempfile
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.common import argument_parser, run_stock_job, use_standin
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import GRID_SECTIONS, enable_tracks
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION


def fates(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each binary's `oneline` row with its formation channel, and the history."""
    from posydon.popsyn.synthetic_population import Population

    population = Population(str(path))
    population.calculate_formation_channels()
    oneline = population.oneline.select().join(population.formation_channels)
    return oneline.drop(columns=["step_times_f", "WARNING"]), population.history.select()


def stopped_in_grid(history: pd.DataFrame) -> pd.Index:
    """Return the binaries of a run with tracks that ran out of time inside a grid."""
    stopped = (history["event"] == "maxtime") & history["step_names"].isin(GRID_SECTIONS)
    return history.index[stopped]


def differing(off: pd.DataFrame, on: pd.DataFrame) -> pd.Index:
    """Return the binaries for which any of the stock run's columns differs at all."""
    on = on[off.columns]
    return off.index[~((off == on) | (off.isna() & on.isna())).all(axis=1)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--binaries", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    default_ini = use_standin(args.data)
    warnings.simplefilter("ignore")
    inis = {name: IniFile.read(default_ini) for name in ("off", "on")}
    for ini in inis.values():
        ini.set(OPTIONS_SECTION, "entropy", args.seed)
    enable_tracks(inis["on"], end_state="posydon")

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, ini) in enumerate(inis.items()):
            ini.set(OPTIONS_SECTION, "number_of_binaries", 10 if args.quick else args.binaries)
            path = run_stock_job(ini, Path(folder) / str(number))
            oneline, history = results[name] = fates(path)
            print(
                f"Tracks {name}: {len(history)} history rows, "
                f"{oneline['FAILED'].sum()} of {len(oneline)} failed"
            )
    (off, _), (on, history) = results["off"], results["on"]
    stopped, changed = stopped_in_grid(history), differing(off, on)
    rows = history[history["step_names"].isin(GRID_SECTIONS)].groupby(
        ["binary_index", "step_names"]
    )
    print(f"Stopped inside a grid: {len(stopped)}")
    print(f"Other binaries with any difference: {list(changed.difference(stopped))}")
    print(f"Flagged track_unphysical_end: {on['track_unphysical_end'].sum()}")
    print("Median rows per phase:", rows.size().groupby("step_names").median().to_dict())


if __name__ == "__main__":
    main()
