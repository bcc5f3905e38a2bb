"""An observed system: which histories match it, how well, and how the others pass it by."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from posydon_sampling.core.approach import Approach
from posydon_sampling.targets.box import Range
from posydon_sampling.targets.measurements import Measurement
from posydon_sampling.targets.passage import Box
from posydon_sampling.targets.segments import Segments
from posydon_tracks.common.arrays import Floats, row_ranges

# These three are on the scales of `Box.stretched`, where 0.01 is about 1%.
NEAR = 0.03  # The part of a history that is near a system reaches at least this far from it.
LIMIT_ERROR = 0.03  # A limit steers like a measurement with this error.
NODE_SPACING = 0.05  # Two nodes for each such step resolve `NEAR`.
FAR = 200.0  # The largest exponent of a Gaussian, so that no weight vanishes.
MOST_STEPS = 40  # Along one line; bounds the cost.

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)
_TWO_NODES = (np.polynomial.legendre.leggauss(2)[0][:, None] + 1) / 2


class ObservedSystem(Box):
    """`measurements`, and the `ranges` that they and the numerical limits make."""

    def __init__(self, measurements: Sequence[Measurement], ranges: Sequence[Range]) -> None:
        super().__init__(ranges)
        self._measured = {self.columns.index(one.column): one for one in measurements}

        # What steers is the distance from a measured value, or from the range of a limit.
        centre, errors = np.hstack([self._low, self._high]), np.zeros((len(ranges), 2))
        for position, one in self._measured.items():
            centre[position], errors[position] = one.value, (-one.minus, one.plus)
            self._knees[position] = max(min(one.minus, one.plus), 1e-3 * abs(one.value))
        self._centre = self.stretched(centre)
        self._errors = np.full((len(ranges), 1, 1), LIMIT_ERROR)
        for position, ends in enumerate(self.stretched(centre + errors)):
            if position in self._measured:
                self._errors[position] = max((ends[1] - ends[0]) / 2, np.finfo(float).eps)

    def judge(
        self, lines: Segments, waypoints: Floats, lead: Floats, lasts: bool
    ) -> tuple[Floats, Floats, Approach]:
        """Return the distance from a match, the likelihood and the approach of each binary.

        The likelihood is summed over the time in years if the system `lasts`, or else over rows.
        """
        n, (distances, misses) = len(waypoints), self._nearest(lines)
        order = np.lexsort((distances, lines.binary))
        owners, first = np.unique(lines.binary[order], return_index=True)
        distance, missed = np.full(n, np.inf), np.full((n, len(self.columns)), np.nan)
        distance[owners], missed[owners] = distances[order[first]], misses.T[order[first]]

        inside = lines[distances == 0]
        enters, leaves = self.part_inside(inside)
        values = inside.at(enters + (leaves - enters) * (_NODES[:, None] + 1) / 2)
        chi_squared = sum(one.chi(values[column]) ** 2 for column, one in self._measured.items())
        amounts = _NODE_WEIGHTS @ np.exp(-chi_squared / 2) / 2
        if lasts:
            amounts *= (leaves - enters) * inside.duration
        likelihood = np.bincount(inside.binary, amounts, n).astype(float)
        approach = Approach(*self._near_part(lines, distance), missed, waypoints, lead)
        return distance, likelihood, approach

    def _near_part(self, lines: Segments, distance: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the first three fields of an `Approach`.

        Each moment counts by a Gaussian around the system, which is wider for a binary that stays
        far off. So the results change smoothly with the binary, and favour its long phases.
        """
        length = abs(self.stretched(lines.end) - self.stretched(lines.start)).max(axis=0)
        counts = np.ceil(length / NODE_SPACING).clip(1, MOST_STEPS).astype(np.intp)
        step, _ = row_ranges(np.zeros_like(counts), counts)
        line = np.repeat(np.arange(len(lines)), counts)
        steps = lines[line]
        values = self.stretched(steps.at((step + _TWO_NODES) / counts[line]))
        offsets = values - values.clip(self._centre[:, :1, None], self._centre[:, 1:, None])
        widths = np.sqrt(self._errors**2 + NEAR**2 + distance**2)
        # A row counts as a year, so that it serves where there are no lines.
        years = np.maximum(steps.duration / counts[line], 1.0) / 2
        exponents = ((offsets / widths[..., steps.binary]) ** 2).sum(axis=0) / 2
        weights = years * np.exp(-np.minimum(exponents, FAR))
        offsets /= self._errors

        def total(amounts: Floats) -> Floats:
            sums = (weights * amounts).sum(axis=-2)
            return _sum_by_binary(sums, steps.binary, len(distance))

        with np.errstate(invalid="ignore", divide="ignore"):
            [duration] = total(np.ones((1, 1, 1)))
            mean = total(offsets) / duration
            spread = np.sqrt(total((offsets - mean[:, None, steps.binary]) ** 2) / duration)
            falls = total(np.diff(offsets, axis=1) / years) < 0
            # What the Gaussian takes for the mean offset is no part of the duration.
            taken = np.minimum(((mean * (self._errors / widths)[:, 0]) ** 2).sum(axis=0) / 2, FAR)
            # A wide part is bent. Taken as one line, it would seem to sweep over the system.
            piece = NEAR / np.hypot(NEAR, distance)
            log_duration = np.log(np.where(duration > 0, piece * duration, np.nan)) + taken
        return log_duration, mean.T, (piece * np.where(falls, -spread, spread)).T


def _sum_by_binary(amounts: Floats, binary: NDArray[np.intp], n: int) -> Floats:
    return np.array([np.bincount(binary, row, n) for row in amounts], float)
