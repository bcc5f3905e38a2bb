"""What every sampling method provides, and the simplest one: drawing from the prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from posydon_sampling.core.proposals.emulation.coordinates import Features
from posydon_sampling.core.proposals.tuning import (
    GROWTH,
    GROWTH_IF_OBSERVED,
    SMALLEST_GENERATION,
    STALE_TRUST,
)
from posydon_sampling.core.record import Record
from posydon_tracks.common.arrays import Floats

Proposal = Callable[[int, np.random.Generator], tuple[Floats, Floats]]
"""Gives that many points, in random order, and prior over proposal density at each."""


@dataclass(frozen=True)
class SamplingMethod:
    """Plain Monte Carlo, and the base of the methods that learn.

    A method keeps no state: each answer follows from the record that it is shown.
    """

    n_dim: int
    n: int
    n_optional: int = 0
    goal: str = "precision"
    features: Callable[[Floats, Floats], Features] = Features
    observed: tuple[int, ...] = ()
    stale_trust: float = STALE_TRUST

    def generation_size(self, known: Record) -> int:
        """Return how many draws to make before looking at the outcomes again."""
        growth = GROWTH_IF_OBSERVED if self.observed else GROWTH
        return max(SMALLEST_GENERATION, int(growth * np.count_nonzero(~known.stale)))

    def efficiency(self, known: Record, positions: Floats) -> Floats:
        """Forecast what a draw at each position of the run is worth, in prior draws."""
        return np.ones_like(positions)

    def fit(self, known: Record, rng: np.random.Generator) -> Proposal:
        """Return the proposal for the next generation."""
        return self.prior

    def prior(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw from the prior."""
        return rng.random((size, self.n_dim)), np.ones(size)
