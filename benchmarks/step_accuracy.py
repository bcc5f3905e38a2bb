"""What users get inside POSYDON, against the stand-in's validation tracks."""

import contextlib
import logging
import tempfile
import warnings
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, use_standin
from benchmarks.downsample import downsample_grid
from benchmarks.standin_steps import FOLDERS, make_binary, phase_tracks, simulation, take_step
from posydon_tracks import TrackInterpolator, Tracks
from posydon_tracks.interpolation.grids.final_values import STAR_VALUES
from posydon_tracks.interpolation.grids.mass_budget import imbalance
from posydon_tracks.interpolation.grids.psygrid import read_grid
from posydon_tracks.interpolation.tracks.measures import track_errors
from posydon_tracks.interpolation.validation import MIN_TRUE_ROWS
from posydon_tracks.interpolation.validation.end_states import (
    end_errors,
    ends_of_nodes,
    summarise_ends,
)

REMNANT = "S1_SN_MODEL_v2_01_"
MEASURES = ["area", "hr_distance", "overflow_time", "transferred_mass"]
ORBIT = ("S1_mass", "S2_mass", "orbital_period")
NO_LIMIT = 1e15
STOPS_PER_BINARY = 5


def evolve(properties: Any, grid: str, initial: np.ndarray, limits: Any) -> list[Any]:
    """Put each binary through the step; one that POSYDON refuses keeps a failed row."""
    from posydon.utils.posydonerror import GridError

    binaries = []
    for values, limit in zip(initial, np.broadcast_to(limits, len(initial)), strict=True):
        properties.max_simulation_time = limit
        binaries.append(make_binary(properties, grid, values))
        with contextlib.suppress(GridError):
            take_step(binaries[-1], grid)
    return binaries


def last_rows(tracks: Tracks, columns: tuple[str, ...]) -> np.ndarray:
    return np.column_stack([tracks[name][tracks.offsets[1:] - 1] for name in columns])


def median_errors(binaries: list[Any], true: Tracks, columns: tuple[str, ...]) -> dict[str, float]:
    found = last_rows(phase_tracks(binaries, ("time", *ORBIT)), columns)
    errors = np.nan_to_num(np.abs(found / last_rows(true, columns) - 1), nan=np.inf)
    return dict(zip(columns, np.median(errors, axis=0), strict=True))


def end_table(binaries: list[Any], grid: str) -> pd.DataFrame:
    """Return what a step left on each binary, named as by `TrackInterpolator.end_states`."""
    rows = []
    for binary in binaries:
        star, remnant = binary.star_1, binary.star_1.SN_MODEL_v2_01 or {"state": "None"}
        row = {"time": binary.time, "orbital_period": binary.orbital_period}
        row |= {"S1_mass": star.mass, "S2_mass": binary.star_2.mass}
        row |= {f"S1_{name}": getattr(star, name) for name in STAR_VALUES}
        row |= {f"{REMNANT}{name}": remnant.get(name) for name in ("mass", "spin")}
        row[f"{REMNANT}CO_type"] = remnant["state"]
        row["interpolation_class"] = getattr(binary, f"interp_class_{grid}") or "initial_MT"
        rows.append(row | {"mt_history": getattr(binary, f"mt_history_{grid}")})
    return pd.DataFrame(rows)


def report(ini: Path, data: Path, grid: str, quick: bool, released: Path) -> None:
    validation = read_grid(data / "standin" / "validation" / f"{FOLDERS[grid]}.h5")
    validation = validation.subset(np.arange(20 if quick else len(validation)))
    name = Path(FOLDERS[grid], "1e+00_Zsun.h5")
    folder = downsample_grid(data / "standin" / "POSYDON_data" / name, released / name).parent
    steps = {
        "stock": simulation(ini, grid, False),
        "posydon": simulation(ini, grid, True, end_state="posydon"),
        "default": simulation(ini, grid, True),
        "default, downsampled": simulation(ini, grid, True, {f"{grid}_path": str(folder)}),
    }
    ended = {name: evolve(step, grid, validation.initial, NO_LIMIT) for name, step in steps.items()}
    # Runs that POSYDON's routing keeps out of the grid tell nothing about either step.
    inside = np.array([not b.event or b.event[:4] not in ("FAIL", "redi") for b in ended["stock"]])
    is_long = inside & (validation.stops - validation.starts >= MIN_TRUE_ROWS)
    true, initial = validation.tracks(np.flatnonzero(is_long)), validation.initial[is_long]

    tracks = {}
    for name, step in list(steps.items())[1:]:
        model = getattr(step, f"step_{grid}").model
        tracks[name] = phase_tracks(list(compress(ended[name], is_long)), model.columns)
        if name != "posydon":
            paper = TrackInterpolator.fit(model.grid, method="changepoint")
            tracks[name.replace("default", "the paper")] = paper.predict(*initial.T)
    table = {}
    for name, predicted in tracks.items():
        errors = track_errors(predicted, true)
        errors[["area", "hr_distance"]] = errors[["area", "hr_distance"]].fillna(np.inf)
        balances = pd.Series(
            [imbalance(x.values, x.columns) for x in predicted[predicted.lengths > 1]]
        )
        table[name] = {**errors[MEASURES].median(), "mass_balance": balances.median()}
        table[name]["rows"] = np.median(predicted.lengths)
    show(f"{FOLDERS[grid]}, {len(true)} binaries: median errors of saved histories", table)

    true_ends = ends_of_nodes(validation)
    for title, chosen in [("all", inside), (f"of {MIN_TRUE_ROWS} rows or more", is_long)]:
        table = {
            name: summarise_ends(end_errors(end_table(binaries, grid)[chosen], true_ends[chosen]))
            for name, binaries in ended.items()
            if name != "posydon"
        }
        print(f"\nEnd states of {chosen.sum()} runs, {title}")
        print(pd.DataFrame(table).to_string(float_format="{:.3g}".format))

    repeated = np.repeat(np.arange(len(true)), STOPS_PER_BINARY)
    true, initial = true[repeated], initial[repeated]
    ages = np.random.default_rng(0).random(len(true)) * last_rows(true, ("time",))[:, 0]
    then = true.at(ages[:, np.newaxis])
    table = {
        name: median_errors(evolve(step, grid, initial, ages), then, ORBIT)
        for name, step in steps.items()
    }
    show("Stops at random ages: median relative errors", table)


def show(title: str, table: dict[str, dict]) -> None:
    print(f"\n{title}\n{pd.DataFrame(table).T.to_string(float_format='{:.3g}'.format)}")


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    ini = use_standin(args.data)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as released:
        for grid in ("HMS_HMS", "CO_HMS_RLO"):
            report(ini, args.data, grid, args.quick, Path(released))


if __name__ == "__main__":
    main()
