"""Fitting, loading, predicting, writing and validating, on a small grid and one of real size."""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from benchmarks import toy_grid
from benchmarks.common import cpu_seconds, use_standin
from benchmarks.grid_files import write_grid
from benchmarks.speed.clock import in_new_process, note, python_seconds, report, seconds
from benchmarks.speed.first_use import first_use
from benchmarks.standin_steps import make_binary, random_binaries, simulation
from posydon_tracks import TrackInterpolator, validate
from posydon_tracks.interpolation.tracks.export import write_tracks

REAL_SHAPE, REAL_ROWS = (35, 20, 35), 100
READ, COPY = "h5py reading the histories", "Copying the rows"
_PREDICT = """
import pandas, posydon_tracks
model = posydon_tracks.TrackInterpolator.load("model.h5")
for tracks in model.predict_batches(*pandas.read_csv("binaries.csv").values.T):
    pass
"""


def read_histories(path: Path) -> None:
    """Read every history table once, with nothing but h5py."""
    with h5py.File(path, "r") as file:
        for name, run in file["grid"].items():
            for table in ("binary_history", "history1", "history2"):
                if name.startswith("run") and table in run:
                    run[table][()]


def time_grid(label: str, grid: Path, n: int) -> None:
    """Time all that depends on the grid's size, and leave its model in ``model.h5``."""
    read = seconds(lambda: read_histories(grid))
    fit, model = cpu_seconds(lambda: TrackInterpolator.fit(grid))
    report(f"{label}: `fit`", fit, READ, read)
    command = python_seconds("-m", "posydon_tracks", "fit", grid, "-o", "model.h5")
    report(f"{label}: `posydon-tracks fit`", command, READ, read)
    saving = seconds(lambda: model.save("model.h5"))
    report(f"{label}: `save`", saving, "`numpy.save` of the rows", seconds(lambda: save(model)))
    report(f"{label}: `validate`, four methods", seconds(lambda: validate(grid)), READ, read)
    command = python_seconds("-m", "posydon_tracks", "validate", grid)
    report(f"{label}: `posydon-tracks validate`", command, READ, read)

    binaries = random_binaries(model.grid, n, seed=2027)
    loading, memory = in_new_process(first_use, binaries[:2000])
    report(f"{label}: import, `load` and a first track", loading, READ, read)
    note(f"{label}: private memory after {len(binaries[:2000]):,} tracks", f"{memory:.0f} MB")
    time_predicting(label, model, binaries)


def save(model: TrackInterpolator) -> None:
    with Path("rows.npy").open("wb") as file:
        np.save(file, model.grid.stored)
        os.fsync(file.fileno())


def time_predicting(label: str, model: TrackInterpolator, binaries: np.ndarray) -> None:
    paper, few = TrackInterpolator.fit(model.grid, "changepoint"), binaries[:200]
    paper.predict(*binaries[:2000].T)  # triangulates

    def singly(model: TrackInterpolator) -> float:
        return seconds(lambda: [model.predict(*binary) for binary in few]) / len(few)

    def in_batches(model: TrackInterpolator, binaries: np.ndarray) -> float:
        return seconds(lambda: sum(map(len, model.predict_batches(*binaries.T)))) / len(binaries)

    peer = "The paper's method"
    report(f"{label}: `predict`, one track", singly(model), peer, singly(paper))
    ours, theirs = in_batches(model, binaries), in_batches(paper, binaries[:2000])
    report(f"{label}: each of {len(binaries):,} tracks", ours, peer, theirs)


def time_tracks(model: TrackInterpolator, binaries: np.ndarray) -> None:
    """Time what is done with tracks that are in memory."""
    tracks, label = model.predict(*binaries.T), f"`Tracks` of {len(binaries):,}"
    copy = seconds(tracks.values.copy)
    for name, *arguments in [("to_frame",), ("at", 1e6), ("thin",)]:
        ours = seconds(partial(getattr(tracks, name), *arguments))
        report(f"{label}: `{name}`", ours, COPY, copy)
    frame = tracks.to_frame().join(tracks.to_oneline())
    peers = {
        "csv": ("`to_csv`", lambda: frame.to_csv("peer.csv")),
        "h5": ("`to_hdf`", lambda: frame.to_hdf("peer.h5", key="t", mode="w", format="table")),
    }
    for ending, (peer, write) in peers.items():
        batches = partial(model.predict_batches, *binaries.T, batch_size=512)
        ours = seconds(partial(write_tracks, f"tracks.{ending}", list(batches())))
        report(f"{label}: writing `.{ending}`", ours, peer, seconds(write))


def time_command(binaries: np.ndarray) -> None:
    pd.DataFrame(binaries, columns=["m1", "m2", "period"]).to_csv("binaries.csv", index=False)
    predict = ("-m", "posydon_tracks", "predict", "model.h5", "binaries.csv", "-o")
    theirs = python_seconds("-c", _PREDICT)
    for name in ("tracks.csv", "tracks.h5"):
        case = f"{len(binaries):,} to `{name}` with `posydon-tracks predict`"
        report(case, python_seconds(*predict, name), "A script that writes nothing", theirs)
        Path(name).unlink()


def time_beside_posydon(ini: Path, grid: Path, n: int) -> None:
    options = {"interpolation_method": "nearest_neighbour", "track_interpolation": True}
    properties = simulation(ini, "HMS_HMS", tracks=False, **options)
    model = TrackInterpolator.fit(grid)
    binaries = random_binaries(model.grid, 2 * n, seed=2027)
    m1, m2, period = binaries.T
    q = m2 / m1
    inside = (q > 0.06) & (q < 0.98) & (m1 > 7) & (m1 < 150) & (period > 1) & (period < 6000)
    binaries = binaries[inside][:n]
    made = [make_binary(properties, "HMS_HMS", initial) for initial in binaries[:101]]
    properties.step_HMS_HMS(made.pop())
    theirs = cpu_seconds(lambda: list(map(properties.step_HMS_HMS, made)))[0] / len(made)
    for call in ("a first", "a second"):  # The first also pays for memory that is new to it.
        ours = cpu_seconds(lambda: model.predict(*binaries.T))[0] / len(binaries)
        case = f"HMS-HMS: each of {len(binaries):,} tracks in {call} `predict`"
        report(case, ours, "POSYDON's nearest-neighbour step with tracks", theirs)


def measure(args: Namespace) -> None:
    ini, grids = use_standin(args.data), args.data / "standin" / "POSYDON_data"
    many, some = (200, 20) if args.quick else (100_000, 10_000)
    small = grids / "CO-HeMS" / "1e+00_Zsun.h5"
    validate(small).true.thin().at(0)  # compiles, or loads what is compiled
    time_beside_posydon(ini, grids / "HMS-HMS" / "1e+00_Zsun.h5", some)

    time_grid("Small", small, many)
    model = TrackInterpolator.load("model.h5")
    binaries = random_binaries(model.grid, many, seed=2027)
    for size in (1, some):
        time_tracks(model, binaries[:size])
    for size in (1, many):
        time_command(binaries[:size])

    runs = toy_grid.toy_runs((4, 4, 6) if args.quick else REAL_SHAPE, REAL_ROWS, True)
    time_grid("Large", write_grid(Path("grid.h5"), runs), many)
