"""The tables that targets judge, as `Histories` whose text is plain arrays."""

from typing import Any

import numpy as np

from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import Column, Histories
from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.errors import InputError, TimeOrderError
from posydon_tracks.common.physics.states import CUT_SHORT, ROWS_DROPPED


class TargetRows(Histories):
    """Histories that refuse to give a time that is out of order."""

    def view(self, white_dwarf_donors: bool) -> "TargetRows":
        """Return the same rows, with white dwarfs as donors if that is asked for."""
        if not white_dwarf_donors:
            return self
        rows = TargetRows(self.__getitem__, self.names, self.binary)
        rows.white_dwarf_donors = True
        return rows

    def intervals(self) -> Intervals:
        """Return the stretches between the rows, without those whose time is out of order."""
        return Intervals(Histories(self._fetch, self.names, self.binary))

    def _read(self, name: str) -> Column:
        if name == "time" and self.out_of_order.any():
            raise TimeOrderError(
                f"A history {self.describe_time(int(self.out_of_order.argmax()))}, so a target "
                "that reads the time cannot judge it."
            )
        return super()._read(name)


def whole_histories(table: Columns, binary: np.ndarray) -> TargetRows:
    """Refuse histories that ``posydon-sampling run`` did not keep, on which any target misses."""
    rows = TargetRows(lambda name: _as_array(table[name]), table, binary)
    if "event" in rows and {CUT_SHORT, ROWS_DROPPED} & {*rows["event"][rows.is_last].tolist()}:
        raise InputError(
            "The run did not keep this history, so no target can judge it. Run with that target, "
            "or with keep_histories = 'all'; or judge only the binaries with sampling_complete."
        )
    return rows


def one_binary(table: Columns) -> TargetRows:
    """Return the rows of a table that has to hold one whole history."""
    first_column = next(iter(table), None)
    if first_column is None:
        raise InputError("The history has no columns.")
    index = getattr(table, "index", None)
    owners = table.get(
        "binary_index", index if getattr(index, "name", "") == "binary_index" else ()
    )
    # A binary made by hand has the index NaN, which equals nothing.
    if len({owner for owner in np.asarray(owners).tolist() if owner == owner}) > 1:
        raise InputError(
            "These rows hold several binaries. Use history.groupby('binary_index').apply(target)."
        )
    return whole_histories(table, np.zeros(len(table[first_column]), dtype=np.intp))


def _as_array(column: Any) -> np.ndarray:
    """Take an array or a Series, whose missing text (`pandas.NA`) cannot be compared."""
    if hasattr(column, "to_numpy") and column.dtype.kind == "O":
        return column.to_numpy(dtype=object, na_value=None)
    return np.asarray(column)
