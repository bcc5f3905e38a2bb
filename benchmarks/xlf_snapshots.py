"""The luminosity function beside snapshot counts, finer rows and an importance sample."""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser
from benchmarks.population_file import sampling_columns, write_population
from benchmarks.xray_simulator import N_DIM, Simulator, draw
from posydon_sampling import sample
from posydon_tracks import TimeSeries, TrackInterpolator, luminosity_function, xray_luminosity
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE

DURATION = 1e8
LEVELS = 10.0 ** np.arange(36, 41)
BATCH = 20_000


def system_masses(binaries: pd.DataFrame) -> pd.Series:
    return binaries["primary"] + binaries["star"]


def from_durations(simulator, binaries, tolerance, oneline_columns=None) -> pd.DataFrame:
    """Write the binaries as a population file, and return its luminosity function."""
    batches = (binaries.iloc[start : start + BATCH] for start in range(0, len(binaries), BATCH))
    with tempfile.TemporaryDirectory() as folder:
        histories = (simulator.histories(batch, tolerance) for batch in batches)
        path = write_population(Path(folder) / "population.h5", histories, oneline_columns)
        return with_standard_error(luminosity_function(path, luminosities=LEVELS, per="simulated"))


def with_standard_error(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with the bare scatter of its binaries, as snapshot counts have it."""
    scatter = table["total"] / np.sqrt(table["total_effective_binaries"])
    return table.assign(total_error=scatter.fillna(0))


def from_snapshots(simulator, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Form stars at a constant rate, and count those that shine at the end."""
    seen, mass = [], 0.0
    for _ in range(n // BATCH):
        binaries = draw(rng.random((BATCH, N_DIM)))
        mass += system_masses(binaries).sum()
        seen.append(xray_luminosity(simulator.snapshot(binaries, rng.uniform(0, DURATION, BATCH))))
    luminosity, visibility = pd.concat(seen)[["luminosity", "visibility"]].to_numpy().T
    counts = (luminosity > LEVELS[:, np.newaxis]) * visibility * DURATION / mass
    totals = {"total": counts.sum(axis=1), "total_error": np.linalg.norm(counts, axis=1)}
    return pd.DataFrame(totals, LEVELS)


def verdicts(simulator, points: np.ndarray) -> dict:
    """Judge as the manual's two targets do: any X-ray binary, and the years of fast transfer."""
    binaries = draw(points)
    bound, years = binaries["bound"].to_numpy(), np.zeros(len(points))
    if bound.any():
        series = TimeSeries(
            simulator.histories(binaries[bound], DEFAULT_TOLERANCE, detached_rows=3)
        )
        years[bound] = series.time_spent(f"-9.5 < lg_mtransfer_rate < -4.5 and age < {DURATION}")[
            "duration"
        ]
    return {"hits": np.c_[bound, years > 0], "likelihood": np.c_[bound, years]}


def sigmas(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """Return the difference of two independent functions over its standard error."""
    return (one["total"] - other["total"]) / np.hypot(one["total_error"], other["total_error"])


def with_errors(table: pd.DataFrame) -> pd.Series:
    """Return each value and its error as text."""
    return table["total"].map("{:.4g}".format) + table["total_error"].map(" +- {:.3g}".format)


def compare(grid: Path, n: int, n_snapshots: int, seed: int = 1) -> pd.DataFrame:
    """Return the figures of this benchmark, a row per luminosity."""
    logging.getLogger("posydon_tracks").setLevel(logging.ERROR)
    simulator, rng = Simulator(TrackInterpolator.fit(grid)), np.random.default_rng(seed)
    binaries = draw(rng.random((n, N_DIM)))
    plain = from_durations(simulator, binaries, DEFAULT_TOLERANCE)
    finer = from_durations(simulator, binaries, DEFAULT_TOLERANCE / 10)
    counted = from_snapshots(simulator, n_snapshots, rng)

    judge = partial(verdicts, simulator)
    run = sample(judge, N_DIM, n // 2, seed=seed, names=["XRB", "bright"])
    columns = sampling_columns(run.weights, system_masses(draw(rng.random((10**6, N_DIM)))).mean())
    sampled = from_durations(simulator, draw(run.points), DEFAULT_TOLERANCE, columns)
    snapshot_cost = counted["total_error"] ** 2 * n_snapshots
    table = {
        "durations": with_errors(plain),
        "snapshots": with_errors(counted),
        "snapshot_sigmas": sigmas(plain, counted),
        "fewer_than_snapshots": snapshot_cost / (plain["total_error"] ** 2 * n),
        "finer_rows_%": 100 * (finer["total"] / plain["total"] - 1),
        "sampled": with_errors(sampled),
        "sampled_sigmas": sigmas(sampled, plain),
        "sampled_fewer": snapshot_cost / (sampled["total_error"] ** 2 * run.n),
    }
    return pd.DataFrame(table)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    n, n_snapshots = (5_000, 40_000) if args.quick else (40_000, 1_000_000)
    grid = args.data / "standin" / "POSYDON_data" / "CO-HMS_RLO" / "1e+00_Zsun.h5"
    print(f"Sources per Msun/yr simulated; {n:,} histories and {n_snapshots:,} snapshots")
    print(compare(grid, n, n_snapshots).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
