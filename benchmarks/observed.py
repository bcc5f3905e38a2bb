"""Mock observed systems on cheap simulators: beside nautilus, calibration, and bias."""

import numpy as np
import pandas as pd

from benchmarks import kicked_toy
from benchmarks.common import argument_parser
from benchmarks.mock_systems import TEMPLATES, effective_hits, mock_system, ranks_of
from posydon_sampling import Sampler, Targets
from posydon_tracks.common.weighted_sum import FEWEST_EFFECTIVE, effective_size

CLASSES = [name for name in TEMPLATES if name != "pulsar"]  # COSMIC's inspirals have no ends.
N_DIM, POOL = 7, 20_000
LIVE_POINTS, MOST_CALLS = 500, 40_000  # Of nautilus. Its default of 2,000 needs far more calls.
BELOW_ANY_HIT = -100.0  # A log likelihood


class Mocks:
    """Observes plain COSMIC draws, and looks for them again."""

    def __init__(self, n: int, seed: int) -> None:
        from benchmarks.kicked_cosmic import KickedCosmic

        self.cosmic, self._seed = KickedCosmic("XRB"), seed
        self._points = np.random.default_rng(seed).random((n, N_DIM))
        self._rows, self._binary, _ = self.cosmic.histories(self._points)

    def observe(self, number: int) -> np.ndarray:
        """Make a new system of a class in turn the target, and return its true point."""
        template = TEMPLATES[CLASSES[number % len(CLASSES)]]
        rng = np.random.default_rng([self._seed, number])
        target, owner = mock_system(template, self._rows, self._binary, rng)
        self.cosmic.targets = Targets(target)
        return self._points[owner]

    def search(self, n: int, seed: int) -> Sampler:
        sampler = kicked_toy.new_sampler(n, seed)
        while not sampler.done:
            draws = sampler.ask()
            sampler.tell(draws, **self.cosmic(draws.points))
        return sampler

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        """Give nautilus our likelihood, and below it the misses in order of their distance."""
        outcomes = self.cosmic(points)
        with np.errstate(divide="ignore"):
            logs = np.log(outcomes["likelihood"][:, 0]).clip(BELOW_ANY_HIT)
        return np.where(outcomes["failed"], -np.inf, logs + 100 * outcomes["closeness"][:, 0])


def beside_nautilus(args) -> None:
    import nautilus

    mocks = Mocks(POOL // (10 if args.quick else 1), args.seed)
    for number in args.systems or range(1 if args.quick else len(CLASSES)):
        mocks.observe(number)
        ours = mocks.search(300 if args.quick else 10_000, args.seed)
        peer = nautilus.Sampler(
            lambda points: points,
            mocks.log_likelihood,
            N_DIM,
            n_live=LIVE_POINTS,
            n_networks=1,
            vectorized=True,
            seed=args.seed,
        )
        print(f"{CLASSES[number]}: {effective_hits(ours):.0f} effective in {ours.n_told} calls")
        for calls in (600,) if args.quick else (ours.n_told, MOST_CALLS):
            peer.run(n_eff=MOST_CALLS, n_like_max=calls)
            _, log_weights, logs = peer.posterior()
            theirs = effective_size(np.exp(log_weights) * (logs > BELOW_ANY_HIT))
            print(f"  nautilus: {theirs:.0f} in {peer.n_like}", flush=True)


def calibration(args) -> None:
    mocks, rows = Mocks(POOL // (10 if args.quick else 1), args.seed + 1), []
    for number in range(1 if args.quick else args.runs):
        truth = mocks.observe(number)
        sampler = mocks.search(300 if args.quick else 5000, number)
        result = sampler.result()
        ranks = ranks_of(truth, result)[:3] if result.n_hits else np.full(3, np.nan)
        rows.append([effective_hits(sampler), *ranks])
        print(CLASSES[number % len(CLASSES)], np.round(rows[-1], 3), flush=True)
    effective, distances = np.array(rows)[:, 0], abs(np.array(rows)[:, 1:] - 0.5)
    for name, chosen in (("All", effective >= 0), ("Unwarned", effective >= FEWEST_EFFECTIVE)):
        held = [int((distances[chosen] < level / 2).sum()) for level in (0.5, 0.9)]
        print(f"{name}: of {3 * chosen.sum()} true values, the 50% and 90% ranges hold {held}")


def bias(args) -> None:
    rate, evidence = kicked_toy.true_values(2 ** (16 if args.quick else 22))
    rows = []
    for seed in range(2 if args.quick else args.runs):
        result = kicked_toy.search(300 if args.quick else 1200, args.seed + seed).result()
        total = result.histogram_table(np.zeros(result.n), [-1, 1]).iloc[0]
        rows.append(
            {
                "rate over truth": result.rate / rate,
                "rate covered": result.rate_interval[0] <= rate <= result.rate_interval[1],
                "likelihood over truth": total["rate"] / evidence,
                "likelihood covered": total["low"] <= evidence <= total["high"],
                "likelihood within 2 errors": abs(total["rate"] - evidence) < 2 * total["error"],
            }
        )
    print(f"True rate: {rate:.3g}\n{pd.DataFrame(rows).astype(float).agg(['mean', 'sem']).T}")


def main() -> None:
    parts = {"nautilus": beside_nautilus, "calibration": calibration, "bias": bias}
    parser = argument_parser(__doc__)
    parser.add_argument("part", choices=parts, help="the first two need COSMIC")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--runs", type=int, default=35)
    parser.add_argument("--systems", type=int, nargs="*", help="for nautilus; by default all")
    args = parser.parse_args()
    parts[args.part](args)


if __name__ == "__main__":
    main()
