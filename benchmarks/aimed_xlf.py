"""The scatter of the cheap simulator's luminosity function between seeds, by target."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser
from benchmarks.xlf_snapshots import DURATION
from benchmarks.xray_simulator import N_DIM, Simulator, draw
from posydon_sampling import Targets, sample
from posydon_tracks import TrackInterpolator, luminosity_function
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE

LEVELS = [1e37, 1e38, 1e39]
DETACHED_ROWS = 10  # With 100, the counts change by under 0.1%.
FIRST_SEED = 1000  # Lower seeds are for tuning.
XLF = {"kind": "XLF", "limits": f"age < {DURATION}"}  # POSYDON would stop there.
RUNS = {"plain": ("XRB", "prior"), "XLF": (XLF, "adaptive")}


def one_run(
    simulator: Simulator, targets: Targets, n: int, seed: int, method: str, run: Callable = sample
) -> pd.DataFrame:
    """Return the luminosity function per binary drawn."""
    histories, sizes = [], []

    def judge(points: np.ndarray) -> dict[str, np.ndarray]:
        binaries = draw(points)
        evolved = binaries["bound"] | (binaries.index == 0)  # A table needs a row.
        rows = simulator.histories(binaries[evolved], DEFAULT_TOLERANCE, DETACHED_ROWS)
        histories.append(rows.set_axis(rows.index + sum(sizes)))
        sizes.append(len(points))
        return targets.judge_many(rows, rows.index.to_numpy(), len(points))._asdict()

    result = run(judge, N_DIM, n, seed, method=method, names=targets.names)
    weights = pd.Series(result.weights / n)
    table = luminosity_function(
        pd.concat(histories), weights=weights, luminosities=LEVELS, selection_is_complete=True
    )
    return table.filter(like="total")


def report(runs: pd.DataFrame) -> None:
    """Print the figures of `runs`, which are indexed by target, seed and luminosity."""
    truth = runs.xs("XLF")["total"].groupby("luminosity").mean()
    true = truth[runs.index.get_level_values("luminosity")].to_numpy()
    runs = runs.assign(
        ratio=runs["total"] / true,
        own=(runs["total"] / true) ** 2 / runs["total_effective_binaries"],
        covered=runs["total_low"].le(true) & runs["total_high"].ge(true),
    )
    table = runs.groupby(["target", "luminosity"], sort=False).agg(
        mean=("ratio", "mean"),
        mean_error=("ratio", "sem"),
        scatter=("ratio", "std"),
        scatter_by_own_weights=("own", lambda own: np.sqrt(own.mean())),
        covered=("covered", "mean"),
    )
    print("In per cent of the mean of the XLF runs")
    print((100 * table).round(1).to_string())


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    logging.disable(logging.WARNING)
    grid = args.data / "standin" / "POSYDON_data" / "CO-HMS_RLO" / "1e+00_Zsun.h5"
    simulator = Simulator(TrackInterpolator.fit(grid))
    n, seeds = (400, 2) if args.quick else (10_000, 12)
    runs = {
        (name, seed): one_run(simulator, Targets(target), n, seed, method)
        for name, (target, method) in RUNS.items()
        for seed in range(FIRST_SEED, FIRST_SEED + seeds)
    }
    print(f"{seeds} runs of {n:,} binaries each")
    report(pd.concat(runs, names=["target", "seed"]))


if __name__ == "__main__":
    main()
