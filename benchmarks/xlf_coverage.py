"""How often the luminosity function's intervals hold the truth, in runs that are too short."""

import logging
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser
from benchmarks.xlf_snapshots import LEVELS, verdicts, with_standard_error
from benchmarks.xray_simulator import N_DIM, Simulator, draw
from posydon_sampling import sample
from posydon_tracks import TrackInterpolator, luminosity_function
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE

N = 2000


def per_draw(simulator: Simulator, points: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    history = simulator.histories(draw(points), DEFAULT_TOLERANCE)
    return luminosity_function(history, weights=pd.Series(weights / N), luminosities=LEVELS)


def coverage(tables: list[pd.DataFrame], truth: pd.Series) -> pd.DataFrame:
    """Return, by luminosity, the share of runs whose interval holds the truth."""
    runs = pd.concat(tables)
    true = truth[runs.index].to_numpy()
    scatter = with_standard_error(runs)["total_error"]
    found = {
        "interval": runs["total_low"].le(true) & runs["total_high"].ge(true),
        "two_standard_errors": (runs["total"] - true).abs() <= 2 * scatter,
        "effective_binaries": runs["total_effective_binaries"],
    }
    return pd.DataFrame(found).groupby(level=0).mean()


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    logging.getLogger("posydon_tracks").setLevel(logging.ERROR)
    logging.getLogger("posydon_sampling").setLevel(logging.ERROR)
    grid = args.data / "standin" / "POSYDON_data" / "CO-HMS_RLO" / "1e+00_Zsun.h5"
    simulator, rng = Simulator(TrackInterpolator.fit(grid)), np.random.default_rng(0)
    n_plain, n_sampled = (10, 2) if args.quick else (200, 60)
    plain = [per_draw(simulator, rng.random((N, N_DIM)), np.ones(N)) for _ in range(n_plain)]
    truth = sum(table["total"] for table in plain) / n_plain
    judge = partial(verdicts, simulator)
    runs = (sample(judge, N_DIM, N, seed=k, names=["XRB", "bright"]) for k in range(n_sampled))
    sampled = [per_draw(simulator, run.points, run.weights) for run in runs]
    for name, tables in (("plain", plain), ("sampled", sampled)):
        print(f"{len(tables)} {name} runs of {N:,} binaries")
        print(coverage(tables, truth).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
