"""STROOPWAFEL (Broekgaarden et al. 2019): explore, put a Gaussian on each hit, refine."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from scipy.stats import truncnorm

from posydon_sampling.core.proposals.base import SMALLEST_GENERATION, Proposal, SamplingMethod
from posydon_sampling.core.record import Record
from posydon_tracks.common.arrays import Floats

KAPPA = 2.0
EXPLORATION_STEPS = 200
PAIRS_AT_ONCE = 2**18
CENTRES_TO_GAIN = 6  # Gaussians on fewer hits cover so little that they gain next to nothing.


def exploration_fraction(hit_rate: float, n: int) -> float:
    """Return the paper's f_expl: the share of `n` draws to take from the prior."""
    if not 0 < hit_rate < 1:
        return 1.0
    share, miss = 1.0, np.sqrt(1 - hit_rate)
    for _ in range(50):  # The rate of undiscovered islands depends on the share itself.
        unseen = np.sqrt(1 / (share * n))
        share = min(1.0, 1 - hit_rate * (miss - unseen) / (miss * (unseen * miss + hit_rate)))
    return share


class Gaussians:
    """Equal Gaussians of one `width` on `centres`, cut off at the faces of the unit cube."""

    def __init__(self, centres: Floats, width: float) -> None:
        self.centres, self.width = centres, width
        self.inside = (ndtr((1 - centres) / width) - ndtr(-centres / width)).prod(axis=1)

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw as if points outside the cube were redrawn."""
        centres = rng.choice(self.centres, size, p=self.inside / self.inside.sum())
        low, high = -centres / self.width, (1 - centres) / self.width
        return truncnorm.ppf(rng.random(centres.shape), low, high, centres, self.width)

    def density(self, points: Floats) -> Floats:
        """Return the density at `points`, whose extra columns are ignored."""
        n_dim = self.centres.shape[1]
        chunks = np.array_split(points, 1 + len(points) * len(self.centres) // PAIRS_AT_ONCE)
        squares = (cdist(chunk[:, :n_dim], self.centres, "sqeuclidean") for chunk in chunks)
        sums = [np.exp(square / (-2 * self.width**2)).sum(axis=1) for square in squares]
        volume = (np.sqrt(2 * np.pi) * self.width) ** n_dim * self.inside.sum()
        return np.concatenate(sums) / volume


@dataclass(frozen=True)
class Stroopwafel(SamplingMethod):
    """The paper's method, with weights that are final when drawn.

    Such weights cannot lean on the exploration to cover what the Gaussians miss, so the
    refinement takes `defensive` of its draws from the prior.
    """

    defensive: float = 0.3

    def generation_size(self, known: Record) -> int:
        n_explored, n_to_explore = self._exploration(known)
        if n_explored >= n_to_explore:
            return super().generation_size(known)
        return min(n_to_explore - n_explored, max(SMALLEST_GENERATION, self.n // EXPLORATION_STEPS))

    def efficiency(self, known: Record, positions: Floats) -> Floats:
        explored = known.from_prior
        hopeful_rate = (known.hits[explored].any(axis=1).sum() + 1) / (explored.sum() + 2)
        n_explored, n_to_explore = self._exploration(known)
        n_left = exploration_fraction(hopeful_rate, self.n) * self.n - n_explored
        n_centres = hopeful_rate * (n_explored + max(n_left, 0))
        gain = min(np.clip(0.05 / hopeful_rate, 1, 20), 1 + (n_centres / CENTRES_TO_GAIN) ** 2)
        if n_explored >= n_to_explore:
            return np.full_like(positions, gain)
        return np.where(
            positions > positions[0] + max(n_left, self.generation_size(known)), gain, 1
        )

    def fit(self, known: Record, rng: np.random.Generator) -> Proposal:
        n_explored, n_to_explore = self._exploration(known)
        if n_explored < n_to_explore or not known.hits[known.from_prior].any():
            return self.prior
        return partial(self._refine, self._gaussians(known))

    def paper_weights(self, known: Record) -> Floats:
        """Return the paper's weights, which pool both phases, for a run with no defensive share."""
        explored = known.from_prior.mean()
        if explored == 1:
            return np.ones(len(known))
        return 1 / (explored + (1 - explored) * self._gaussians(known).density(known.points))

    def _exploration(self, known: Record) -> tuple[int, int]:
        """Return how many prior draws were made, and how many are wanted."""
        hits = known.hits[known.from_prior].max(axis=1)
        if not hits.any():
            return len(hits), len(hits) + self.n
        return len(hits), int(np.ceil(exploration_fraction(hits.mean(), self.n) * self.n))

    def _gaussians(self, known: Record) -> Gaussians:
        explored, n_steered = known.from_prior, self.n_dim - self.n_optional
        centres = known.points[explored & known.hits.any(axis=1), :n_steered]
        return Gaussians(centres, KAPPA / explored.sum() ** (1 / n_steered))

    def _refine(
        self, gaussians: Gaussians, size: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        points, _ = self.prior(size, rng)
        refined = rng.random(size) >= self.defensive
        points[refined, : self.n_dim - self.n_optional] = gaussians.draw(refined.sum(), rng)
        return points, 1 / (self.defensive + (1 - self.defensive) * gaussians.density(points))
