"""What a census counts, and how its result is split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from posydon_tracks.analysis.census.windows import Windows
from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.analysis.conditions import Logic
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import Column, Rows
from posydon_tracks.analysis.xray_model import XrayModel
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.populations.contents import Contents

KINDS = ("systems", "stars", "events")
ALL = "all"
"""The label of a row that adds up the values of a column."""


@dataclass(frozen=True)
class Scope:
    """Which binaries and which parts of their lives may count: here, all of them."""

    within_target: bool = False
    selection_is_complete: bool = False

    def require_answerable(self, contents: Contents) -> None:
        """Refuse a file that lacks histories which may count."""
        contents.require_all_histories(self.within_target)
        contents.require_no_selection(self.selection_is_complete, "that may count")

    def possible_binaries(self, contents: Contents) -> Mask | bool:
        """Mark the draws that could count. Others say nothing about those that were not drawn."""
        return True

    def rows_that_matter(self, chunk: Chunk) -> Mask | bool:
        """Mark the rows on whose time the result depends."""
        return True

    def select(self, intervals: Intervals) -> Intervals:
        """Return the intervals that may count."""
        return intervals


@dataclass(frozen=True, kw_only=True)
class Question:
    """The checked arguments of `census`, apart from the populations and their star formation.

    Attributes
    ----------
    groups : mapping
        All that must hold, by the name of each group; a single one named None if there are none.
    totals : sequence of sets
        For each kind of row in the result, the splits that it adds up; none for a plain row.
    labels : sequence of tuples
        Values of `by` that get their rows even if nothing has them.
    largest_weight : float, optional
        The most that `weight_by` can be; by default, the most that it is found to be.
    """

    of: str = "systems"
    groups: Mapping[str | None, Logic]
    before: Windows | None = None
    by: Sequence[str] = ()
    bins: Mapping[str, Floats] = field(default_factory=dict)
    cumulative: str | None = None
    weight_by: str | None = None
    largest_weight: float | None = None
    columns: Mapping[str, Callable[[Rows], Any]] = field(default_factory=dict)
    totals: Sequence[frozenset[str]] = (frozenset(),)
    fraction_of: frozenset[str] = frozenset()
    ratio_to: Mapping[str, Any] = field(default_factory=dict)
    labels: Sequence[tuple] = ()
    model: XrayModel = field(default_factory=XrayModel)
    scope: Scope = Scope()

    @property
    def read_names(self) -> list[str]:
        """The columns that say where and for how much something counts."""
        return [*self.by, *self.bins, *filter(None, [self.weight_by])]

    def read(self, rows: Rows, name: str, n_rows: int) -> Column:
        """Return a column of the table of columns, or one of the user's own."""
        if name not in self.columns:
            return rows[name]
        column = self.columns[name](rows)
        if np.shape(column) != (n_rows,):
            raise InputError(f"The function for the column {name!r} must return one value per row.")
        return column if hasattr(column, "codes") else np.asarray(column)

    def read_numbers(self, rows: Rows, name: str, n_rows: int) -> Floats:
        """Return a column that is binned or weighted by."""
        column = self.read(rows, name, n_rows)
        if column.dtype.kind not in "biuf":
            raise InputError(f"{name} is text, so it has no bins and is no weight. Put it in `by`.")
        return column
