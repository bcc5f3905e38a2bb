"""Effective mergers per CPU hour: both plugins against STROOPWAFEL in POSYDON's own pipeline.

The peer's draws are evolved with POSYDON's own steps and pruned, which gives the same hits in an
eighth of the time. A random part of them then goes through a stock job, to find what they cost.
"""

import itertools
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser, empty_folder, use_standin
from benchmarks.driver import FILE, new_ini, time_driver, time_stock
from posydon_sampling import Prior, read_population, sample
from posydon_sampling.run.config import OPTIONS_SECTION, RunConfig
from posydon_tracks.ini.enable import enable_tracks


def run_peer(default: Path, n: int, seed: int, saved: Path) -> None:
    """Save the draws of the paper's method, and the weights of its hits."""
    from posydon_sampling.plugin.simulator import PosydonSimulator

    ini = new_ini(default, n, "DCO", method="stroopwafel")
    ini.set(OPTIONS_SECTION, "entropy", seed)
    [config] = RunConfig.from_ini(ini)
    simulator, indices = PosydonSimulator(ini, config), itertools.count()
    simulator.load()

    def is_hit(points: np.ndarray) -> np.ndarray:
        return simulator.outcomes(map(simulator.evolve, points, indices)).summary["hits"][:, 0]

    result = sample(
        is_hit, config.prior.n_dim, n, seed=seed, method="stroopwafel", paper_weights=True
    )
    np.savez(saved, points=result.points, weights=result.weights[result.hits])


def stock_seconds_per_binary(default: Path, points: np.ndarray) -> float:
    """Return what a stock job takes for each of these draws, loading aside."""
    births = pd.DataFrame(Prior().transform(points)).rename(
        columns={"S1_mass": "m1", "S2_mass": "m2"}
    )
    with empty_folder():
        births[["m1", "m2", "orbital_period", "eccentricity"]].to_csv("draws.csv", index=False)
        ini = new_ini(default, len(births))
        ini.set(OPTIONS_SECTION, "read_samples_from_file", str(Path("draws.csv").resolve()))
        return time_stock(ini) / len(births)


def run_ours(default: Path, n: int, seed: int) -> tuple[np.ndarray, float]:
    """Return the weights of the hits and the CPU time, after both `enable` commands."""
    ini = new_ini(default, n, "DCO")
    ini.set(OPTIONS_SECTION, "entropy", seed)
    enable_tracks(ini)
    with empty_folder():
        seconds = time_driver(ini)[0]
        result = read_population(FILE)[0].result
    return result.weights[result.hits], seconds


def figures(weights: np.ndarray, n: int, seconds: float) -> dict[str, float]:
    return {
        "hits": len(weights),
        "rate": weights.sum() / n,
        "effective": weights.sum() ** 2 / max((weights**2).sum(), 1e-300),
        "CPU hours": seconds / 3600,
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the peer's runs")
    args = parser.parse_args()
    default = use_standin(args.data)
    warnings.simplefilter("ignore")
    n, n_priced = (20, 5) if args.quick else (10_000, 150)
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        for seed in args.seeds:
            saved = (args.keep or Path(scratch)).resolve() / f"stroopwafel_{n}_{seed}.npz"
            if not saved.exists():
                run_peer(default, n, seed, saved)
            peer = np.load(saved)
            priced = np.random.default_rng(seed).choice(peer["points"], n_priced, replace=False)
            seconds = n * stock_seconds_per_binary(default, priced)
            rows["peer", seed] = figures(peer["weights"], n, seconds)
            weights, seconds = run_ours(default, n, seed)
            rows["ours", seed] = figures(weights, n, seconds)
            print(seed, rows["peer", seed], rows["ours", seed], flush=True)
    table = pd.DataFrame(rows).T.sort_index()
    totals = table.groupby(level=0).sum()
    per_hour = totals["effective"] / totals["CPU hours"]
    print(table, "Effective samples per CPU hour:", per_hour.to_string(), sep="\n")


if __name__ == "__main__":
    main()
