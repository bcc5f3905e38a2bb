"""The end of an axis that leads to a rare outer bin, which is searched evenly."""

from dataclasses import dataclass

import numpy as np

from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.record import Record
from posydon_tracks.common.arrays import Floats


@dataclass(frozen=True)
class Tail:
    """The slice of the cube in which one `column` lies within `width` above `start`.

    The heaviest mergers come from the heaviest stars, but often by lucky kicks far from any
    channel. No model learns those from a hit or two, and the slice is small enough to search.
    """

    column: int
    start: float
    width: float
    candidates_per_draw: int = tuning.CANDIDATES

    @classmethod
    def all_of(cls, known: Record, target: int) -> list["Tail"]:
        """Return the tails of a target whose bins follow one dimension; most have none."""
        rated = np.flatnonzero(known.worth[:, target].any(axis=1))
        if len(rated) < tuning.HITS_FOR_TAIL:
            return []
        points, worth = known.points[rated], known.worth[rated, target]
        weights = known.weights[rated]
        place = worth @ np.arange(worth.shape[1]) / worth.sum(axis=1)
        if np.isclose(place, place[0]).all():
            return []
        trends = np.corrcoef(place, points.T)[0, 1:]
        column = int(abs(trends).argmax())
        if abs(trends[column]) < tuning.LEAST_TREND:
            return []

        order = np.argsort(points[:, column], kind="stable")
        below = np.cumsum(weights[order]) / weights.sum()
        ends = np.searchsorted(below, [tuning.TAIL_HITS, 1 - tuning.TAIL_HITS])
        low, high = points[order[ends], column]
        sums = (weights @ worth)[:: 1 if trends[column] > 0 else -1]
        tails = (cls(column, 0.0, low), sums[0]), (cls(column, high, 1 - high), sums[-1])
        return [
            tail
            for tail, outer in tails
            if tail.width < tuning.WIDEST_TAIL and outer < tuning.RARE_OUTER_BIN * sums.sum()
        ]

    def place(self, choice: Floats, points: Floats) -> Floats:
        """Turn uniform `points` into draws from the slice."""
        points[:, self.column] = self.start + self.width * points[:, self.column]
        return points

    def densities(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the wanted density and that of the candidates, which are the same."""
        offset = points[:, self.column] - self.start
        density = ((offset >= 0) & (offset <= self.width)) / self.width
        return density, density
