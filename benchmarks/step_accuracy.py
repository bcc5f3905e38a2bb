"""What users get inside POSYDON, against the stand-in's validation tracks."""

import contextlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, use_standin
from benchmarks.standin_steps import make_binary, phase_tracks, simulation, take_step
from posydon_tracks import TrackInterpolator, Tracks
from posydon_tracks.grids.psygrid import read_grid
from posydon_tracks.physics.columns import ON_ABOVE, QUANTITIES
from posydon_tracks.tracks.between_rows import transfer_totals
from posydon_tracks.tracks.measures import track_errors

FOLDERS = {"HMS_HMS": "HMS-HMS", "CO_HMS_RLO": "CO-HMS_RLO"}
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


def imbalance(tracks: Tracks) -> float:
    """Return the median gap in dex between the rate's integral and the donor's loss."""
    gaps = []
    for track in tracks:
        time, rate = (np.ascontiguousarray(track[name]) for name in ("time", "lg_mtransfer_rate"))
        loss = -np.minimum(np.diff(track["S1_mass"]), np.diff(track["S2_mass"]))
        lost = loss[np.minimum(rate[1:], rate[:-1]) > ON_ABOVE].sum()
        if lost > 0.01 * track["S1_mass"][0]:
            gaps.append(abs(np.log10(transfer_totals(time, rate)[1] / lost)))
    return float(np.median(gaps))


def end_state_faults(binaries: list[Any]) -> dict[str, int]:
    ends = phase_tracks(binaries, ("time", "S1_mass", "S2_mass", "lg_mtransfer_rate"))
    mass_1, mass_2, rate = last_rows(ends, ends.columns[1:]).T
    start = np.array([b.star_1.mass_history[0] + b.star_2.mass_history[0] for b in binaries])
    return {
        "mass grows": int(np.sum(mass_1 + mass_2 > start * (1 + 1e-9))),
        "rate blended": int(np.sum((rate > -98) & (rate < -30))),
        "no next step": sum(b.event != "FAILED" and not b.get_next_step_name() for b in binaries),
    }


def report(ini: Path, data: Path, grid: str, quick: bool) -> None:
    validation = read_grid(data / "standin" / "validation" / f"{FOLDERS[grid]}.h5")
    true = validation.tracks()
    true = true[np.flatnonzero(true.lengths >= 5)[: 20 if quick else None]]
    initial = validation.initial[true.binary_index]
    steps = {end: simulation(ini, grid, True, end_state=end) for end in ("posydon", "track")}
    model = getattr(steps["posydon"], f"step_{grid}").model
    columns = ("time", *(name for name in QUANTITIES if name in model.columns))
    ended = {end: evolve(step, grid, initial, NO_LIMIT) for end, step in steps.items()}

    paper = TrackInterpolator.fit(model.grid, method="changepoint")
    tracks = {
        "changepoint, unpinned": paper.predict(*initial.T),
        "default, unpinned": model.predict(*initial.T),
        **{f"history, end_state={end!r}": phase_tracks(ended[end], columns) for end in steps},
    }
    table = {}
    for name, predicted in tracks.items():
        errors = track_errors(predicted, true)
        errors[["area", "hr_distance"]] = errors[["area", "hr_distance"]].fillna(np.inf)
        table[name] = {**errors[MEASURES].median(), "rows": np.median(predicted.lengths)}
        table[name]["imbalance"] = imbalance(predicted)
    table["true tracks"] = {"rows": np.median(true.lengths), "imbalance": imbalance(true)}
    show(f"{FOLDERS[grid]}, {len(true)} binaries: median errors of whole tracks", table)

    table = {
        end: median_errors(binaries, true, ("time", *ORBIT)) | end_state_faults(binaries)
        for end, binaries in ended.items()
    }
    show("End states: median relative errors, and binaries with a fault", table)

    repeated = np.repeat(np.arange(len(true)), STOPS_PER_BINARY)
    true, initial = true[repeated], initial[repeated]
    ages = np.random.default_rng(0).random(len(true)) * last_rows(true, ("time",))[:, 0]
    then = true.at(ages[:, np.newaxis])
    steps = {"stock": simulation(ini, grid, False), **steps}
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
    for grid in FOLDERS:
        report(ini, args.data, grid, args.quick)


if __name__ == "__main__":
    main()
