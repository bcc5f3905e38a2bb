"""How histories pass through a box of numerical ranges, or by it, on rows and between them."""

from collections.abc import Callable, Sequence

import numpy as np

from posydon_sampling.targets.box import Range
from posydon_sampling.targets.measurements import is_logarithm
from posydon_sampling.targets.segments import Segments
from posydon_tracks.analysis.intervals import Intervals, Pieces
from posydon_tracks.analysis.rows import Histories, Rows
from posydon_tracks.common.arrays import Floats, Mask

NEAR_AN_INSPIRAL = 1e-3  # Above the error of its straight pieces; 0.01 is about 1%.
FINER_PIECES = 16  # Then the time within a narrow range of an inspiral is right to 0.3%.


class Box:
    """The `ranges` that have to hold at one moment."""

    def __init__(self, ranges: Sequence[Range]) -> None:
        self.columns = [limit.column for limit in ranges]
        self._low = np.array([[limit.low] for limit in ranges])
        self._high = np.array([[limit.high] for limit in ranges])
        self._is_linear = [is_logarithm(name) or name == "eccentricity" for name in self.columns]
        self._knees = [limit.scale for limit in ranges]

    def stretched(self, values: Floats) -> Floats:
        """Put values, (n_columns, ...), on scales over which a population is about 1 wide.

        Masses, periods and the like become logarithms, but for a linear stretch around 0.
        """
        scales = zip(values, self._is_linear, self._knees, strict=True)
        return np.array([x if linear else np.arcsinh(x / knee) for x, linear, knee in scales])

    def excess(self, values: Floats) -> Floats:
        """Return how far values, (n_columns, j, k), lie outside their ranges, once `stretched`."""
        return abs(self.stretched(values) - self.stretched(self._clipped(values)))

    def _clipped(self, values: Floats) -> Floats:
        return values.clip(self._low[:, None], self._high[:, None])

    def on_rows(self, rows: Histories, eligible: Mask) -> Segments:
        """Return the `eligible` rows as lines without length."""
        values = np.array([rows[name][eligible] for name in self.columns], float)
        moments = Segments(rows.binary[eligible], np.zeros(values.shape[1]), values, values)
        return moments[moments.is_known]

    def between_rows(
        self, intervals: Intervals, eligible: Mask, holds: Callable[[Rows], Mask], chosen: Mask
    ) -> Segments:
        """Return the lines through the resolved `intervals` between two `eligible` rows.

        An inspiral is one long interval, so there `holds` tests the conditions along the way,
        and its two rows only have to be `chosen`.
        """
        for name in self.columns:
            eligible = eligible & np.isfinite(intervals.histories[name])
        row, is_curved = intervals.row, intervals.is_inspiral
        straight = intervals[intervals.resolved & ~is_curved & eligible[row - 1] & eligible[row]]
        lines = Segments.straight(straight, self.columns)
        curved = intervals[is_curved & chosen[row - 1] & chosen[row]]
        if len(curved):
            lines = Segments.join([lines, *self._along_inspirals(curved, holds)])
        return lines[lines.is_known]

    def _along_inspirals(self, curved: Intervals, holds: Callable[[Rows], Mask]) -> list[Segments]:
        pieces = curved.straight_pieces()
        coarse = Segments.of_inspirals(curved, pieces, self.columns, holds)
        is_near = self._nearest(coarse)[0] < NEAR_AN_INSPIRAL
        near = pieces[is_near]
        cuts = np.linspace(near.start, near.end, FINER_PIECES + 1, axis=1)
        finer = Pieces(near.which.repeat(FINER_PIECES), cuts[:, :-1].ravel(), cuts[:, 1:].ravel())
        return [coarse[~is_near], Segments.of_inspirals(curved, finer, self.columns, holds)]

    def part_inside(self, lines: Segments) -> tuple[Floats, Floats]:
        """Return the fractions of each line at which it enters and leaves the box."""
        enters, leaves = lines.crossings(self._low, self._high)
        return enters.max(axis=0, initial=0), leaves.min(axis=0, initial=1)

    def _nearest(self, lines: Segments) -> tuple[Floats, Floats]:
        """Return each line's least distance from the box, and by how much each column misses.

        The distance is the sum over the columns, so it is least where one of them comes into range.
        """
        enters, leaves = lines.crossings(self._low, self._high)
        tried = np.concatenate([enters, leaves])
        values = lines.at(tried.clip(0, 1))
        is_met = (enters[:, None] <= tried.clip(0, 1)) & (tried.clip(0, 1) <= leaves[:, None])
        distances = (self.excess(values) * ~is_met).sum(axis=0)
        best = distances.argmin(axis=0), np.arange(len(lines))
        passes = np.less_equal(*self.part_inside(lines))
        misses = np.where(is_met | passes, 0.0, values - self._clipped(values))[:, best[0], best[1]]
        return np.where(passes, 0.0, np.maximum(distances[best], np.finfo(float).tiny)), misses
