"""Each sampler's own time per draw, on a simulator that costs next to nothing."""

import importlib.util
import tracemalloc
from argparse import Namespace
from functools import partial

import numpy as np

from benchmarks.sampling_peers import run_sampler
from benchmarks.sampling_targets import UNSEEN
from benchmarks.speed.clock import note, report, seconds

N_KICKS, N_BINS = 8, 20


def measure(args: Namespace) -> None:
    ring, sizes = UNSEEN["ring"], (1000,) if args.quick else (1000, 100_000, 1_000_000)
    has_cosmic = importlib.util.find_spec("cosmic") is not None
    peer = ("cosmic", "COSMIC's sampler") if has_cosmic else ("paper", "The paper's method")

    def run(name: str, n: int, n_kicks: int = 0) -> None:
        is_hit = ring.simulator(0)
        run_sampler(name, lambda points: is_hit(points[:, :3]), 3 + n_kicks, n, 2027, n_kicks)

    def run_for_bins(n: int) -> None:
        is_hit, bins = ring.simulator(0), np.eye(N_BINS)

        def judge(points: np.ndarray) -> dict[str, np.ndarray]:
            return {"hits": is_hit(points), "worth": bins[(N_BINS * points[:, 0] ** 2).astype(int)]}

        run_sampler("adaptive", judge, 3, n, 2027)

    for n in sizes:
        theirs = seconds(partial(run, peer[0], n)) / n
        for name, n_kicks in [
            ("adaptive", 0),
            ("adaptive", N_KICKS),
            ("stroopwafel", 0),
            ("prior", 0),
        ]:
            ours = seconds(partial(run, name, n, n_kicks)) / n
            report(
                f"`'{name}'`{' with kicks' * bool(n_kicks)}, each of {n:,}", ours, peer[1], theirs
            )
        if n <= 100_000:
            ours = seconds(partial(run_for_bins, n)) / n
            report(f"`'adaptive'` for {N_BINS} bins, each of {n:,}", ours, peer[1], theirs)
    for n in sizes[-2:]:
        tracemalloc.start()
        run("adaptive", n)
        note(
            f"`'adaptive'`, peak memory for {n:,}",
            f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB",
        )
        tracemalloc.stop()
