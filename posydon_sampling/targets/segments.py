"""The straight lines along which binaries of the right kind move between their rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.analysis.columns import TEXT_COLUMNS
from posydon_tracks.analysis.intervals import Intervals, Pieces
from posydon_tracks.analysis.rows import Column, Rows
from posydon_tracks.common.arrays import Floats, Mask


@dataclass(frozen=True)
class Segments:
    """Lines from `start` to `end`, (n_columns, k), that last `duration` years; a row has 0."""

    binary: NDArray[np.intp]
    duration: Floats
    start: Floats
    end: Floats

    def __len__(self) -> int:
        return len(self.binary)

    def __getitem__(self, which: NDArray) -> "Segments":
        return Segments(*(array[..., which] for array in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence["Segments"]) -> "Segments":
        """Return the lines of all `parts`."""
        arrays = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(array, axis=-1) for array in arrays))

    @classmethod
    def straight(cls, intervals: Intervals, columns: Sequence[str]) -> "Segments":
        """Return a line for each of these `intervals`."""
        start, end = np.array([intervals.ends(name) for name in columns], float).swapaxes(0, 1)
        return cls(intervals.binary, intervals.duration, start, end)

    @classmethod
    def of_inspirals(
        cls,
        intervals: Intervals,
        pieces: Pieces,
        columns: Sequence[str],
        holds: Callable[[Rows], Mask],
    ) -> "Segments":
        """Return a line for each of the `pieces`; it is NaN unless `holds` is true at its ends."""
        names, ends = intervals.histories.names, []
        for fraction in (pieces.start, pieces.end):
            rows = Rows(partial(_in_inspiral, intervals, pieces.which, fraction), names)
            values = np.array([rows[name] for name in columns], float)
            ends.append(np.where(holds(rows), values, np.nan))
        duration = (pieces.end - pieces.start) * intervals.duration[pieces.which]
        return cls(intervals.binary[pieces.which], duration, *ends)

    @property
    def is_known(self) -> Mask:
        """Which lines have a value in each column."""
        return np.asarray(np.isfinite(self.start + self.end).all(axis=0))

    def at(self, fraction: Floats) -> Floats:
        """Return the values, (n_columns, j, k), at fractions, (j, k), of the way along."""
        return self.start[:, None] + fraction * (self.end - self.start)[:, None]

    def crossings(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Return the fractions, (n_columns, k), at which each column enters and leaves its range.

        They lie beyond 0 and 1 where that happens before or after the line, or never.
        """
        change = self.end - self.start
        moves, gaps = change != 0, np.array([low - self.start, high - self.start])
        with np.errstate(over="ignore"):
            edges = gaps / np.where(moves, change, 1)
        stays_out = (self.start < low) | (self.start > high)
        enters = np.where(moves, edges.min(axis=0), 2.0 * stays_out)
        return enters, np.where(moves, edges.max(axis=0), 1.0)


def _in_inspiral(
    intervals: Intervals, which: NDArray[np.intp], fraction: Floats, name: str
) -> Column:
    if name not in TEXT_COLUMNS:
        return intervals.at(which, fraction)[name]
    before = intervals.histories[name][intervals.row[which] - 1]
    return np.full(len(before), None) if name == "event" else before
