"""Coverage of the 95% interval where channels get missed, and short runs beside plain sampling."""

import logging

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser
from benchmarks.minor_channels import CASES, Case
from benchmarks.sampling import FIRST_SEED
from benchmarks.sampling_targets import frozen_cosmic
from posydon_sampling import sample

SEEDS_OF_CHANNELS = {1000: 200, 3000: 100, 20_000: 60}
SEEDS_OF_SHORT_RUNS = {1000: 1000, 2000: 400, 5000: 200}


def one_run(case: Case, n: int, seed: int) -> dict[str, float]:
    """Return how a run's rate, interval and bin compare with the truth."""
    problem, truth = case.problem, case.problem.rate
    result = sample(problem.simulator(seed), problem.n_dim, n, seed, n_optional=problem.n_optional)
    low, high = result.rate_interval
    part = result.histogram_table(case.part(result.points), [0.5, 1.5]).iloc[0]
    arm = high - result.rate if truth > result.rate else result.rate - low
    return {
        "covered": low <= truth <= high,
        "far off": abs(truth - result.rate) > 1.5 * arm,
        "bin empty": part["rate"] == 0,
        "bin covered": part["low"] <= case.part_rate <= part["high"],
        "bin in 3 errors": abs(part["rate"] - case.part_rate) <= 3 * part["error"],
        "MSE over plain": (result.rate - truth) ** 2 * n / (truth * (1 - truth)),
    }


def frozen_cases() -> dict[str, Case]:
    """Return the frozen targets; the part is all of each."""
    problems = {name: frozen_cosmic(name) for name in ("DCO", "LMXB")}
    return {
        name: Case(problem, lambda points: np.ones(len(points)), problem.rate)
        for name, problem in problems.items()
    }


def measure(cases: dict[str, Case], seeds: dict[int, int]) -> None:
    """Print the means over seeds for each case and size, and over all runs."""
    runs = pd.DataFrame(
        {"case": name, "draws": n, **one_run(case, n, FIRST_SEED + seed)}
        for name, case in cases.items()
        for n, count in seeds.items()
        for seed in range(count)
    )
    for keys in (["case", "draws"], ["case"]):
        groups = runs.groupby(keys, sort=False)
        table = groups.mean().drop(columns="draws", errors="ignore")
        table["+-"], table["runs"] = groups["MSE over plain"].sem(), groups.size()
        print(table.round(3).to_string())
    print(f"All {len(runs)} runs:", runs.iloc[:, 2:].mean().round(4).to_dict(), flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["channels", "short"])
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    if args.only != "short":
        measure(CASES, {1000: 2} if args.quick else SEEDS_OF_CHANNELS)
    if args.only != "channels":
        measure(frozen_cases(), {1000: 2} if args.quick else SEEDS_OF_SHORT_RUNS)


if __name__ == "__main__":
    main()
