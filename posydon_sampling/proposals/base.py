"""What every sampling method provides, and the simplest one: drawing from the prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from posydon_sampling.draws.record import Record

Array = NDArray[np.float64]
Proposal = Callable[[int, np.random.Generator], tuple[Array, Array]]
"""Gives that many points, in random order, and prior over proposal density at each."""

SMALLEST_GENERATION = 100
GROWTH = 0.2


@dataclass(frozen=True)
class Method:
    """Plain Monte Carlo, and the base of the methods that learn.

    A method keeps no state: each answer follows from the record that it is shown.
    """

    n_dim: int
    n: int
    n_optional: int = 0
    goal: str = "precision"

    def generation_size(self, known: Record) -> int:
        """Return how many draws to make before looking at the outcomes again."""
        return max(SMALLEST_GENERATION, int(GROWTH * np.count_nonzero(~known.stale)))

    def efficiency(self, known: Record, positions: Array) -> Array:
        """Forecast what a draw at each position of the run is worth, in prior draws."""
        return np.ones_like(positions)

    def fit(self, known: Record, rng: np.random.Generator) -> Proposal:
        """Return the proposal for the next generation."""
        return self.prior

    def prior(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw from the prior."""
        return rng.random((size, self.n_dim)), np.ones(size)


def pick_systematically(weights: Array, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return `size` indices, each as often on average as its weight asks, evenly spread."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(1, size + 1) - rng.random()) / size * ends[-1])


def thin(priorities: Array, size: int, rng: np.random.Generator) -> tuple[NDArray[np.intp], Array]:
    """Keep `size` different rows by their priority; return them and their chance of being kept."""
    if np.count_nonzero(priorities) <= size:
        rows = np.flatnonzero(priorities)
        return rows, np.ones(len(rows))
    ascending = np.sort(priorities)
    # The factor for each number of rows that are kept for certain; the first that fits is right.
    factors = np.arange(size, 0, -1) / np.cumsum(ascending)[::-1][:size]
    factor = factors[np.argmax(factors * ascending[::-1][:size] <= 1 + 1e-12)]
    chances = np.minimum(1, factor * priorities)
    rows = pick_systematically(chances, size, rng)
    return rows, chances[rows]
