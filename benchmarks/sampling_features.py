"""The sampler's stop rules, warm start, tightening and kick steering."""

import logging

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.common import argument_parser
from benchmarks.sampling_targets import ANALYTIC, frozen_cosmic
from posydon_sampling import Result, sample

SEEDS = 1000


def describe(label: str, results: list[Result], rate: float) -> None:
    errors = np.array([result.rate / rate - 1 for result in results])
    covered = [low <= rate <= high for low, high in (result.rate_interval for result in results)]
    print(
        f"  {label:<28}{len(results)} runs, {np.median([r.n for r in results]):,.0f} draws, "
        f"{np.median([r.n_hits for r in results]):,.0f} hits; "
        f"bias {errors.mean():+.1%} +- {errors.std(ddof=1) / np.sqrt(len(errors)):.1%}, "
        f"rms {np.sqrt(np.mean(errors**2)):.1%}, covered {np.mean(covered):.0%}",
        flush=True,
    )


def stop_rules(seeds: range, scale: float) -> None:
    for name in ("DCO", "LMXB"):
        problem = frozen_cosmic(name)
        for rule in ({"stop_hits": int(1000 * scale)}, {"stop_error": 0.05 / scale}):
            runs = [sample(problem.simulator(seed), 3, 10**6, seed, **rule) for seed in seeds]
            describe(f"{name} {rule}", runs, problem.rate)


def warm_start(seeds: range, scale: float) -> None:
    dco, n = frozen_cosmic("DCO"), int(5000 * scale)
    earlier = {
        "cold": None,
        "from a like target": sample(
            lambda points: dco.simulator(0)(points ** np.array([1.1, 1.05, 0.95])), 3, 8 * n, 0
        ),
        "from another target": sample(frozen_cosmic("LMXB").simulator(0), 3, 8 * n, 0),
    }
    for label, start in earlier.items():
        runs = [sample(dco.simulator(seed), 3, n, seed, start_from=start) for seed in seeds]
        describe(label, runs, dco.rate)


def narrow_boxes(seeds: range, scale: float) -> None:
    half, turn = np.array([0.003, 0.0005, 0.002]), Rotation.from_rotvec((0.5, 0.2, 0.9))

    def judge(points: np.ndarray) -> dict[str, np.ndarray]:
        offsets = [turn.apply(points - centre) for centre in ((0.7, 0.4, 0.2), (0.2, 0.8, 0.6))]
        outside = np.linalg.norm(np.maximum(np.abs(offsets) / half - 1, 0), axis=2).min(axis=0)
        return {"hits": outside == 0, "closeness": -outside}

    rate = 2 * np.prod(2 * half)
    runs = [sample(judge, 3, int(10_000 * scale), seed) for seed in seeds[::2]]
    describe(f"two boxes, rate {rate:.1e}", runs, rate)


def kicks(seeds: range, scale: float) -> None:
    for name in ("kicked", "sheet"):  # The sheet does not depend on kicks.
        problem = ANALYTIC[name]
        for n_optional in (0, 8):
            runs = []
            for seed in seeds[::3]:
                simulate = problem.simulator(seed)
                runs.append(
                    sample(
                        lambda points, f=simulate, d=problem.n_dim: f(points[:, :d]),
                        3 + n_optional,
                        int(20_000 * scale),
                        seed,
                        n_optional=n_optional,
                    )
                )
            describe(f"{name}, {n_optional} kick dimensions", runs, problem.rate)


def main() -> None:
    parts = {part.__name__: part for part in (stop_rules, warm_start, narrow_boxes, kicks)}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", default=list(parts), choices=list(parts))
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in args.only:
        print(name)
        parts[name](range(SEEDS, SEEDS + (4 if args.quick else 40)), 0.08 if args.quick else 1)


if __name__ == "__main__":
    main()
