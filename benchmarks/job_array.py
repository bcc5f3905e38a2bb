"""Fifty tasks that share what they find, beside one run of the same total and fifty lone tasks."""

import dataclasses
import heapq
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import argument_parser
from posydon_sampling.core.record import Draws, Record
from posydon_sampling.core.result import Result
from posydon_sampling.priors.prior import DEFAULT_INI_OPTIONS
from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.draw_queue import SingleJob
from posydon_sampling.run.job_array import ArrayTask
from posydon_sampling.run.settings import SamplingSettings

N_TASKS = 50
# Three tilted islands of unequal size in the cube, in which half of the binaries hit.
CENTRES = np.array([[0.8, 0.7, 0.3], [0.4, 0.3, 0.7], [0.9, 0.2, 0.8]])
AXES = np.array([[0.15, 0.08, 0.05], [0.1, 0.06, 0.04], [0.06, 0.05, 0.04]])
SHEAR = np.array([[1, 0, 0], [0.5, 1, 0], [-0.4, 0.3, 1]])
SURVIVAL = 0.5
RATE = SURVIVAL * 4 / 3 * np.pi * AXES.prod(axis=1).sum()


def simulate(draws: Draws, rng: np.random.Generator) -> Record:
    """Return the outcomes of `draws`."""
    offsets = (draws.points[:, None, :3] - CENTRES) @ SHEAR.T / AXES
    inside = ((offsets**2).sum(axis=2) < 1).any(axis=1)
    return Record.of(draws, 1, inside & (rng.random(len(draws)) < SURVIVAL))


def work(run: SingleJob | ArrayTask, rng: np.random.Generator, done: list[Record]) -> Iterator[int]:
    """Do a run's work, pausing with the number of binaries in hand before each result is known."""
    for draws in run:
        yield len(draws)
        done.append(simulate(draws, rng))
        run.tell(done[-1])


def run_array(config: RunConfig, at_once: int, rng: np.random.Generator) -> list[Record]:
    """Run the tasks on `at_once` simulated nodes whose speeds differ by up to a factor of 2."""
    done: list[Record] = []
    with TemporaryDirectory() as folder:
        waiting = iter(rng.permutation(N_TASKS))

        def node() -> Iterator[int]:
            for task in waiting:
                yield from work(
                    ArrayTask(config, Path(folder, "batches"), task, N_TASKS), rng, done
                )

        nodes = [(0.0, number, rng.uniform(1, 2), node()) for number in range(at_once)]
        while nodes:
            now, number, pace, running = heapq.heappop(nodes)
            if count := next(running, 0):
                heapq.heappush(nodes, (now + pace * count, number, pace, running))
    return done


def run_alone(config: RunConfig, n_runs: int, rng: np.random.Generator) -> list[Record]:
    """Divide the budget among `n_runs` runs that share nothing."""
    done: list[Record] = []
    options = {**config.options, "number_of_binaries": config.n // n_runs}
    for _ in range(n_runs):
        part = dataclasses.replace(config, options=options, seed=int(rng.integers(2**62)))
        list(work(SingleJob(part), rng, done))
    return done


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--method", default="adaptive")
    args = parser.parse_args()
    options = {**DEFAULT_INI_OPTIONS, "number_of_binaries": N_TASKS * (4 if args.quick else 1000)}
    ways = {
        "one run": (run_alone, 1),
        "50 tasks at once": (run_array, N_TASKS),
        "10 at a time": (run_array, 10),
        "one after another": (run_array, 1),
        "50 tasks, not sharing": (run_alone, N_TASKS),
    }
    reference = None
    for name, (way, count) in ways.items():
        results = []
        for seed in range(2 if args.quick else args.seeds):
            config = RunConfig(SamplingSettings("DCO", args.method), options, 1.0, seed)
            merged = Record.join(way(config, count, np.random.default_rng(seed)))
            results.append(Result(merged.points, merged.hits, merged.weights, merged.shares))
        sizes, rates = np.array([(result.ess, result.rate / RATE) for result in results]).T
        reference = reference or sizes.mean()
        print(
            f"{name:<22} effective sample size {sizes.mean():6.0f} ({sizes.min():.0f}-"
            f"{sizes.max():.0f}), {sizes.mean() / (reference or 1):4.0%} of one run; rate / exact "
            f"{rates.mean():.3f} +- {rates.std(ddof=1) / np.sqrt(len(rates)):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
