"""One run of each sampler on COSMIC itself, for DCO mergers and for LMXBs. Needs COSMIC."""

import pandas as pd

from benchmarks.common import argument_parser, cpu_seconds
from benchmarks.sampling_peers import run_sampler
from posydon_sampling.cosmic_simulator import CosmicSimulator

METHODS = ("adaptive-hits", "paper", "adaptive", "cosmic", "stroopwafel")
WRITE_UP_HIT_GAINS = {"DCO": 30, "LMXB": 12}


def one_run(method: str, target: str, n: int, seed: int) -> dict[str, object]:
    cosmic = CosmicSimulator(target, seed)
    seconds, result = cpu_seconds(
        lambda: run_sampler(method, lambda points: cosmic(points)["hits"][:, 0], 3, n, seed)
    )
    figures = ("n_hits", "rate", "rate_interval", "rate_error", "ess", "hit_gain", "gain")
    row = {name: getattr(result, name) for name in figures}
    return {"target": target, "method": method, **row, "cpu_s": seconds}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=(*METHODS, "prior"))
    args = parser.parse_args()
    rows = []
    for method in args.methods:
        for target in WRITE_UP_HIT_GAINS:
            seed = 1000 + 10 * (*METHODS, "prior").index(method) + len(target)
            rows.append(one_run(method, target, 300 if args.quick else 100_000, seed))
            print(rows[-1], flush=True)
    print(pd.DataFrame(rows).set_index(["target", "method"]).sort_index().to_string())
    print(f"The write-up's hit gains, from other physics (POSYDON's): {WRITE_UP_HIT_GAINS}")


if __name__ == "__main__":
    main()
