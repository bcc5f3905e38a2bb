"""Error and coverage of each sampler on targets with known rates, over many seeds."""

import importlib.util
import json
import logging
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser
from benchmarks.sampling_peers import PEERS, run_sampler
from benchmarks.sampling_targets import ANALYTIC, UNSEEN, Problem, frozen_cosmic

FIRST_SEED = 1000  # Lower seeds are for tuning.
SEEDS = {"adaptive": 20, "stroopwafel": 20, "paper": 60, "cosmic": 30}


def groups() -> dict[str, dict[str, Problem]]:
    frozen = {name: frozen_cosmic(name) for name in ("DCO", "LMXB")}
    return {"analytic": ANALYTIC, "frozen COSMIC": frozen, "unseen": UNSEEN}


def one_run(method: str, problem: Problem, n: int, seed: int) -> dict[str, float]:
    """Return one run's error, error bar and interval, relative to the true rate."""
    result = run_sampler(
        method,
        problem.simulator(seed),
        problem.n_dim,
        n,
        seed,
        problem.n_optional,
    )
    low, high = result.rate_interval
    if method in PEERS:  # They give only a standard error.
        low, high = result.rate + 1.96 * result.rate_error * np.array([-1, 1])
    return {
        "covered": bool(low <= problem.rate <= high),
        "width": (high - low) / problem.rate,
        "error": result.rate / problem.rate - 1,
        "bar": result.rate_error / problem.rate,
        "hits": result.n_hits,
        "warned": bool(result.warnings),
    }


def all_runs(
    problems: dict[str, Problem], n: int, seeds: dict[str, int], cache: Path | None
) -> pd.DataFrame:
    """Run every method on every problem, keeping finished runs in the folder `cache`."""
    tables = []
    for name, problem in problems.items():
        for method, count in seeds.items():
            path = cache / f"{method}-{name}-{n}.json" if cache else None
            runs = json.loads(path.read_text()) if path and path.exists() else []
            for seed in range(len(runs), count):
                runs.append(one_run(method, problem, n, FIRST_SEED + seed))
                if path:
                    path.write_text(json.dumps(runs))
            tables.append(pd.DataFrame(runs[:count]).assign(target=name, method=method))
    return pd.concat(tables)


def report(runs: pd.DataFrame) -> None:
    """Print each method's figures, and the MSE ratios with bootstrap 95% intervals."""
    by_case = runs.groupby(["target", "method"], sort=False)
    table = by_case.agg(
        seeds=("error", "size"),
        hits=("hits", "mean"),
        bias=("error", "mean"),
        bias_error=("error", "sem"),
        rms=("error", lambda errors: np.sqrt((errors**2).mean())),
        bar=("bar", "median"),
        width=("width", "median"),
        covered=("covered", "mean"),
        warned=("warned", "mean"),
    )
    table[["bias", "bias_error", "rms", "bar", "width", "covered", "warned"]] *= 100
    print(table.round(2).to_string(), "\n(in per cent)")
    print("Covered, over all runs:", runs.groupby("method").covered.mean().round(3).to_dict())
    if "adaptive" not in set(runs.method):
        return

    rng = np.random.default_rng(0)
    mse = {}  # The measured value first, then bootstrap copies.
    for case, errors in by_case.error:
        squares = errors.to_numpy() ** 2
        mse[case] = np.r_[squares.mean(), rng.choice(squares, (4000, len(squares))).mean(axis=1)]
    for rivals in (PEERS, ("stroopwafel",)):
        if not set(rivals) & set(runs.method):
            continue
        print(f"MSE of the better of {rivals} over adaptive:")
        ratios = {}
        for target in runs.target.unique():
            present = [mse[target, rival] for rival in rivals if (target, rival) in mse]
            ratios[target] = min(present, key=lambda values: values[0]) / mse[target, "adaptive"]
        ratios["geometric mean"] = np.exp(np.log(list(ratios.values())).mean(axis=0))
        for name, values in ratios.items():
            low, high = np.percentile(values[1:], [2.5, 97.5])
            print(f"  {name:<16}{values[0]:8.2f}  ({low:.2f} to {high:.2f})")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="folder that keeps finished runs")
    parser.add_argument("--methods", nargs="+", default=list(SEEDS), choices=list(SEEDS))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = {method: 2 if args.quick else SEEDS[method] for method in args.methods}
    if importlib.util.find_spec("cosmic") is None:
        print("COSMIC is not installed, so its sampler is left out.")
        seeds.pop("cosmic", None)
    if args.cache:
        args.cache.mkdir(exist_ok=True)
    for n in (2000,) if args.quick else (20_000, 100_000):
        for title, problems in groups().items():
            print(f"\n{title} targets, N = {n:,}", flush=True)
            report(all_runs(problems, n, seeds, args.cache))


if __name__ == "__main__":
    main()
