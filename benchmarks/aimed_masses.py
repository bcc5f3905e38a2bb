"""The errors of a chirp-mass histogram from COSMIC, by sampler. Needs COSMIC.

A few seeds seldom show the heavy weights that make most of a rare bin's variance. So each run's
proposals are also evaluated at the hits of all other runs, which gives its expected error.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import argument_parser
from posydon_sampling import Sampler
from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.adaptive import DefensiveMixture
from posydon_sampling.core.record import BLOCK_SIZE, SMALLEST_BIN
from posydon_sampling.cosmic_simulator import CosmicSimulator
from posydon_sampling.targets.worth import USUAL_BINS

FIRST_SEEDS = {"DCO_masses": 4000, "DCO": 2000, "STROOPWAFEL": 3000}  # Lower ones are for tuning.
EDGES = USUAL_BINS["chirp_mass"]


class Run:
    """One run. With a `cache`, COSMIC's answers are kept, and the same draws are made again."""

    def __init__(self, name: str, n: int, seed: int, cache: Path | None) -> None:
        self.name, self.n, self.generations = name, n, []
        path = cache / f"{name}-{n}-{seed}.npz" if cache else None
        kept = dict(np.load(path)) if path and path.exists() else None
        cosmic = None if kept else CosmicSimulator("DCO_masses", seed)
        self.sampler = Sampler(3, n, "stroopwafel" if name == "STROOPWAFEL" else "adaptive", seed)
        if name == "STROOPWAFEL":
            self.sampler.method = replace(self.sampler.method, defensive=0.0)
        worth = np.zeros((n, len(EDGES) - 1))
        while not self.sampler.done:
            draws = self.sampler.ask()
            if cosmic:
                answer = cosmic(draws.points)
                worth[draws.index] = answer["worth"][:, 0] * ~answer["failed"][:, None]
            elif np.allclose(kept["points"][draws.index], draws.points):
                worth[draws.index] = kept["worth"][draws.index]
            else:
                raise SystemExit(f"{path} was made by another sampler. Delete it.")
            own = worth[draws.index]
            self.sampler.tell(draws, own.any(axis=1), worth=own if name == "DCO_masses" else None)
            proposal = self.sampler._generation.proposal
            self.generations.append((draws.shares @ draws.shares, proposal))

        record = self.sampler.record
        if path and cosmic:
            np.savez_compressed(path, points=record.points, worth=worth)
        weights = record.weights
        if name == "STROOPWAFEL":
            weights = self.sampler.method.paper_weights(record)
        hits = record.hits[:, 0]
        self.points, self.terms = record.points[hits], worth[hits] * weights[hits, None] / n

    def variance(self, points: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Return each bin's variance, from reference hits whose `terms` add up to the bins."""
        if self.name == "STROOPWAFEL":  # Its bias is left out, which favours it.
            record = self.sampler.record
            explored = record.from_prior.mean()
            refined = self.sampler.method._gaussians(record).density(points) if explored < 1 else 0
            parts = [(self.n, explored + (1 - explored) * refined * np.ones(len(points)))]
        else:
            parts = [(squares, density(one, points)) for squares, one in self.generations]
        return sum(k * (1 / q @ terms - terms.sum(axis=0) ** 2) for k, q in parts) / self.n**2


def density(proposal, points: np.ndarray) -> np.ndarray:
    """Return the density of an adaptive proposal, normalised by one block of its own draws."""
    mixture = proposal.__self__
    if not isinstance(mixture, DefensiveMixture):
        return np.ones(len(points))
    drawn, ratios = proposal(BLOCK_SIZE, np.random.default_rng(0))
    scale = np.max(1 / (ratios * mixture.densities(drawn)[0]))
    wanted, cover = mixture.densities(points)
    return np.minimum(scale * wanted, tuning.CANDIDATES * cover)


def reference(runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hits of the unbiased runs, as one sample."""
    runs = [run for run in runs if run.name != "STROOPWAFEL"]
    return np.vstack([run.points for run in runs]), np.vstack([r.terms for r in runs]) / len(runs)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="folder that keeps finished runs")
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    n, seeds = (1000, 2) if args.quick else (50_000, args.seeds)
    if args.cache:
        args.cache.mkdir(exist_ok=True)
    runs = [
        Run(name, n, first + k, args.cache)
        for k in range(seeds)
        for name, first in FIRST_SEEDS.items()
    ]
    truth = reference(runs)[1].sum(axis=0)
    expected, seen, means = (dict.fromkeys(FIRST_SEEDS, 0.0) for _ in range(3))
    for run in runs:
        points, terms = reference([other for other in runs if other is not run])
        terms *= truth / np.maximum(terms.sum(axis=0), 1e-300)
        expected[run.name] += run.variance(points, terms) / seeds
        seen[run.name] += (run.terms.sum(axis=0) - truth) ** 2 / seeds
        means[run.name] += run.terms.sum() / seeds
    expected["plain"] = truth * (1 - truth) / n

    bins = pd.Index(EDGES[:-1].round(1), name="chirp mass from")
    share = pd.Series(truth / truth.sum(), bins)
    print(f"{seeds} runs of {n:,} binaries each. Mean rates:", pd.Series(means), sep="\n")
    for title, squares in (("Expected", expected), ("Seen", seen)):
        table = pd.DataFrame(squares, bins).div(truth**2, axis=0)[share > 0]
        print(f"\n{title} squared relative error")
        print(table.assign(share=share).to_string(float_format="{:.2g}".format))
        print("Worst bin:", table[share[share > 0] >= SMALLEST_BIN].max().round(4).to_dict())


if __name__ == "__main__":
    main()
