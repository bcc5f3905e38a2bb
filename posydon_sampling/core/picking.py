"""Choosing among weighted rows at random, but evenly."""

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.common.arrays import Floats


def pick_systematically(weights: Floats, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return `size` indices, each as often on average as its weight asks, evenly spread."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, (np.arange(1, size + 1) - rng.random()) / size * ends[-1])


def subsample(
    priorities: Floats, size: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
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
