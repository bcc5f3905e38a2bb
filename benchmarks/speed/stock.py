"""A warm start from a stock file, and draws from Moe & Di Stefano's prior."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, use_standin
from benchmarks.population_file import SETTINGS
from benchmarks.speed.clock import in_new_process, megabytes, note, report, seconds
from benchmarks.toy_stock_file import write_stock_file
from posydon_sampling import Prior
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.settings import SamplingSettings
from posydon_tracks.common.physics.moe import MOE_SCHEME


def first_draws(path: Path) -> tuple[float, float]:
    """Return the time to read a warm start and fit the first proposal, and the peak memory."""
    settings = SamplingSettings("DCO", warm_start=str(path))
    time = seconds(lambda: RunConfig(settings, SETTINGS, 1.0, 1).new_sampler().ask())
    return time, megabytes()


def measure(args: Namespace) -> None:
    path = Path("stock.h5").absolute()
    for n in (5000, 10_000 if args.quick else 300_000):
        write_stock_file(path, n, lambda points: (points[:, :3] > 0.83).all(axis=1), seed=1)
        ours, memory = in_new_process(first_draws, path)
        theirs = seconds(lambda: [pd.read_hdf(path, key) for key in ("history", "oneline")])
        report(f"Warm start from {n:,} binaries", ours, "Reading them with pandas", theirs)
    note("Its peak memory", f"{memory:.0f} MB")

    use_standin(args.data)
    from posydon.popsyn.independent_sample import generate_independent_samples

    options = SETTINGS | {"eccentricity_scheme": MOE_SCHEME}
    prior = Prior(options)
    for label, n in {"The first of Moe's binaries": 1, "10,000 more": 10_000}.items():
        points = np.random.default_rng(0).random((n, 5))
        ours = cpu_seconds(partial(prior.transform, points))[0]
        theirs = seconds(partial(generate_independent_samples, number_of_binaries=n, **options))
        report(label, ours, "POSYDON's draw", theirs)
