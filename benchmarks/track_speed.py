"""CPU time and memory of the track interpolator, on the stand-in grid or one of real size."""

import argparse
import logging
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from benchmarks import toy_grid
from benchmarks.common import argument_parser, cpu_seconds, use_standin
from benchmarks.grid_files import write_grid
from posydon_tracks import TrackInterpolator
from posydon_tracks.commands.demo import DATA as BUNDLED
from posydon_tracks.grids.psygrid import read_grid
from posydon_tracks.tracks.export import write_tracks

REAL_SHAPE = (35, 20, 35)
REAL_ROWS = 100
BATCH = 10_000

# Run in a fresh process. Mapped pages of the model belong to the page cache, not to RssAnon.
FIRST_USE = """
import logging, sys, time
logging.disable(logging.WARNING)
def private():
    return int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]) / 1024
import h5py, numpy as np, pandas, scipy.spatial  # POSYDON has these already
binaries, before, start = np.load(sys.argv[2]), private(), time.process_time()
from posydon_tracks import TrackInterpolator
imported = time.process_time()
model = TrackInterpolator.load(sys.argv[1])
loaded = time.process_time()
model.predict(*binaries[0], classes="stable_MT")
used = time.process_time()
for binary in binaries:
    model.predict(*binary)
print(f"fresh process: import {imported - start:.2f} s, load {loaded - imported:.3f} s, "
      f"first predict {used - loaded:.2f} s; {private() - before:.0f} MB of private memory "
      f"added after {len(binaries)} predicts")
"""


def read_histories(path: Path) -> None:
    """Read every history table once, with nothing but h5py."""
    with h5py.File(path, "r") as file:
        for name, run in file["grid"].items():
            if name.startswith("run"):
                for table in ("binary_history", "history1", "history2"):
                    if table in run:
                        run[table][()]


def binaries_in(model: TrackInterpolator, n: int) -> np.ndarray:
    """Return n binaries off the nodes that have a track."""
    rng = np.random.default_rng(0)
    nodes = model.grid.initial[model.grid.has_track]
    binaries = rng.choice(nodes, 2 * n + 20) * 10 ** (
        rng.uniform(-0.5, 0.5, (2 * n + 20, 3)) * [0.1, 0.1, 0.25]
    )
    chances = model.class_probabilities(*binaries.T).drop(columns="initial_MT", errors="ignore")
    return binaries[chances.sum(axis=1) > 0.5][:n]


def command_seconds(*arguments: object) -> float:
    """Return the CPU time of one ``posydon-tracks`` command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "posydon_tracks", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_model(grid: Path, folder: Path, n_many: int) -> tuple[TrackInterpolator, float]:
    """Print the times of fitting and predicting; return the model and a batch's s per binary."""
    plain = cpu_seconds(lambda: read_histories(grid))[0]
    fit, model = cpu_seconds(lambda: TrackInterpolator.fit(grid))
    print(f"{model}\nplain h5py read {plain:.2f} s; fit {fit:.2f} s ({fit / plain:.1f}x)")
    saving = cpu_seconds(lambda: model.save(folder / "model.h5"))[0]
    print(f"save {saving:.2f} s, {(folder / 'model.h5').stat().st_size / 1e6:.0f} MB")

    binaries = binaries_in(model, n_many)
    few = binaries[:2000]
    np.save(folder / "few.npy", few)
    subprocess.run(
        [sys.executable, "-c", FIRST_USE, folder / "model.h5", folder / "few.npy"], check=True
    )
    one = cpu_seconds(lambda: [len(model.predict(*binary)) for binary in few[:500]])[0]
    print(f"one binary at a time: {1e3 * one / len(few[:500]):.2f} ms")
    batch, tracks = cpu_seconds(lambda: model.predict(*binaries[:BATCH].T))
    print(f"one call, {tracks}: {1e3 * batch / len(tracks):.3f} ms per binary")
    for name, call in [
        ("to_frame", tracks.to_frame),
        ("thin", tracks.thin),
        ("at", lambda: tracks.at(1e6)),
    ]:
        print(f"  {name}: {1e3 * cpu_seconds(call)[0]:.1f} ms")
    if n_many > BATCH:
        many = cpu_seconds(lambda: sum(map(len, model.predict_batches(*binaries.T))))[0]
        print(f"{len(binaries):,} binaries in batches: {many:.1f} s")
    return model, batch / len(tracks)


def time_files_and_peers(model: TrackInterpolator, grid: Path, folder: Path, n: int) -> None:
    """Print the times of writing, of the other methods and of the commands."""
    binaries = binaries_in(model, n)
    tracks = model.predict(*binaries.T)
    for name, peer in [
        ("t.csv", lambda: tracks.to_frame().to_csv(folder / "peer.csv")),
        ("t.h5", lambda: tracks.to_frame().to_hdf(folder / "peer.h5", key="t", format="table")),
    ]:
        theirs = cpu_seconds(peer)[0]
        ours = cpu_seconds(lambda name=name: write_tracks(folder / name, [tracks]))[0]
        print(f"writing {n} tracks to {name}: {ours:.2f} s; pandas alone {theirs:.2f} s")
    for method in ("changepoint", "nearest"):
        other = TrackInterpolator.fit(model.grid, method)
        other.predict(*binaries[:50].T)
        seconds = cpu_seconds(lambda other=other: other.predict(*binaries.T))[0]
        print(f"{method}: {1e3 * seconds / n:.3f} ms per binary")

    pd.DataFrame(binaries, columns=["m1", "m2", "period"]).to_csv(folder / "b.csv", index=False)
    predict = ("predict", folder / "model.h5", folder / "b.csv", "-o")
    for name, arguments in [
        ("fit", ("fit", grid, "-o", folder / "model.h5")),
        (f"predict, {n} binaries to CSV", (*predict, folder / "t.csv")),
        (f"predict, {n} binaries to HDF5", (*predict, folder / "t.h5")),
        ("validate", ("validate", grid)),
    ]:
        print(f"posydon-tracks {name}: {command_seconds(*arguments):.1f} s")


def posydon_seconds(args: argparse.Namespace, binaries: np.ndarray) -> float:
    """Return the CPU time per binary of POSYDON's nearest-neighbour step with whole tracks."""
    from benchmarks.standin_steps import make_binary, simulation

    options = {"interpolation_method": "nearest_neighbour", "track_interpolation": True}
    properties = simulation(use_standin(args.data), "HMS_HMS", tracks=False, **options)
    q = binaries[:, 1] / binaries[:, 0]
    inside = binaries[(q > 0.06) & (q < 0.98) & (binaries[:, 0] > 7) & (binaries[:, 0] < 150)]
    inside = inside[(inside[:, 2] > 1) & (inside[:, 2] < 6000)]
    made = [make_binary(properties, "HMS_HMS", initial) for initial in inside[:101]]
    properties.step_HMS_HMS(made.pop())
    return cpu_seconds(lambda: [properties.step_HMS_HMS(binary) for binary in made])[0] / len(made)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--real-size", action="store_true", help="a generated grid of 2.3 GB")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    warm = TrackInterpolator.fit(read_grid(BUNDLED / "grid.h5"))
    warm.predict(15, 10, 50).thin().at(0)  # compiles, or loads what is compiled

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.real_size:
            runs = toy_grid.toy_runs((4, 4, 6) if args.quick else REAL_SHAPE, REAL_ROWS, True)
            time_model(write_grid(folder / "grid.h5", runs), folder, 100 if args.quick else 5000)
        elif args.quick:
            model, _ = time_model(BUNDLED / "grid.h5", folder, 100)
            time_files_and_peers(model, BUNDLED / "grid.h5", folder, 20)
        else:
            grid = args.data / "standin/POSYDON_data/HMS-HMS/1e+00_Zsun.h5"
            model, ours = time_model(grid, folder, 100_000)
            time_files_and_peers(model, grid, folder, 1000)
            theirs = posydon_seconds(args, binaries_in(model, 200))
            print(f"POSYDON's nearest-neighbour step: {1e3 * theirs:.1f} ms, {theirs / ours:.0f}x")


if __name__ == "__main__":
    main()
