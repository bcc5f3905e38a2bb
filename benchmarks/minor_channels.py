"""Targets with a minor channel that a run can miss. Each has a known part, to be binned."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.sampling_targets import Problem

Region = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Box:
    """A channel between `corners`, {dimension: (low, high)}, where a share `chance` hits."""

    corners: dict[int, tuple[float, float]]
    chance: float = 1.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        low, high = np.transpose(list(self.corners.values()))
        chosen = points[:, list(self.corners)]
        return ((low < chosen) & (chosen < high)).all(axis=1)

    @property
    def rate(self) -> float:
        return self.chance * np.prod([high - low for low, high in self.corners.values()])


@dataclass(frozen=True)
class Case:
    """A problem, and a region of the cube with the rate of the hits in it."""

    problem: Problem
    part: Region
    part_rate: float


def channels(*boxes: Box, n_dim: int = 3, n_optional: int = 0) -> Case:
    """Return boxes that do not overlap; the last is the part."""
    problem = Problem(
        lambda points: sum(box.chance * box(points) for box in boxes),
        sum(box.rate for box in boxes),
        n_dim,
        n_optional,
    )
    return Case(problem, boxes[-1], boxes[-1].rate)


def _slope(points: np.ndarray) -> np.ndarray:
    return 0.3 * (1 - points[:, 1]) ** 9 * (points[:, 2] > 0.6)


_COMPACT = Box({0: (0.05, 0.3), 1: (0.6, 0.8), 2: (0.1, 0.26)})
_SLOW_KICKS = Box({0: (0.6, 1), 1: (0.1, 0.5), 2: (0.5, 0.9), 3: (0, 0.35), 7: (0, 0.3)})
_SPOTS = [Box({0: (x, x + 0.04), 1: (x, x + 0.04), 2: (0.7, 0.74)}) for x in np.arange(8) / 9]
_DENSE_HALF = replace(_COMPACT, corners=_COMPACT.corners | {0: (0.05, 0.175)})

CASES = {
    "satellite": channels(_COMPACT, Box({0: (0.7, 0.78), 1: (0.2, 0.28), 2: (0.8, 0.86)})),
    "haze": channels(replace(_COMPACT, chance=0.5), Box({0: (0.3, 1)}, 5e-4)),
    "spots": channels(_COMPACT, *_SPOTS),
    "aimed kick": channels(
        _SLOW_KICKS,
        Box({0: (0.1, 0.5), 1: (0.5, 0.9), 2: (0, 0.4), 3: (0.75, 1), 5: (0, 0.2), 7: (0, 0.15)}),
        n_dim=11,
        n_optional=8,
    ),
    "slope": Case(
        Problem(_slope, 0.3 * 0.4 / 10), lambda points: points[:, 1] > 0.35, 0.012 * 0.65**10
    ),
    "faint": channels(Box({0: (0, 0.5), 1: (0, 0.4)}, 2e-3), Box({0: (0.8, 1)}, 5e-4)),
    "mixed bin": Case(
        channels(_COMPACT, Box({0: (0.5, 1)}, 1e-3)).problem,
        lambda points: ~_DENSE_HALF(points),
        _COMPACT.rate / 2 + 5e-4,
    ),
}
