"""Writing a population file again, with more rows in its history."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import tables

from posydon_tracks.common.populations.tables import record_columns
from posydon_tracks.filling.source import RowFinder, Source

COMPRESSION = {"complib": "zlib", "complevel": 1}  # POSYDON's level 9 would take most of the time.
_LONGEST_WORD = 31  # of POSYDON's states and step names
_TYPICAL_GROWTH = 10  # of the number of rows, from which HDF5 chooses its block size


class Output:
    """Takes the history a chunk at a time, and has every other table of the `source` as it is."""

    def __init__(self, store: pd.HDFStore, source: Source, new_columns: Sequence[str]) -> None:
        self._store, old = store, source.history
        source.store.root._v_attrs._f_copy(store.root)
        for node in source.store.root:
            if node._v_name != "history":
                node._f_copy(store.root, recursive=True, filters=tables.Filters(**COMPRESSION))

        cells = record_columns(old, old.table.read(0, 1))
        widths = {name: cell.itemsize for name, cell in cells.items() if cell.dtype.kind == "S"}
        widths = {name: max(widths.get(name, 0), _LONGEST_WORD) for name in [*widths, "step_names"]}
        sample = source.store.select("history", stop=1)
        store.append(
            "history",
            sample.assign(**dict.fromkeys(widths, "text"), **dict.fromkeys(new_columns, np.nan)),
            data_columns=list(old.data_columns),
            min_itemsize=widths,
            nan_rep=old.nan_rep,
            encoding=old.encoding,
            expectedrows=_TYPICAL_GROWTH * old.nrows,
            index=False,
        )
        self._history = store.get_storer("history")
        self._history.table.truncate(0)
        self._lengths = None
        if "history_lengths" in store and store.get_storer("history_lengths").is_table:
            self._lengths = store.get_storer("history_lengths")
            self._finder = RowFinder(self._lengths.table)
        elif "history_lengths" in store:
            store.remove("history_lengths")  # POSYDON counts again when it opens the file.

    def records(self, index: np.ndarray, columns: Mapping[str, object]) -> np.ndarray:
        """Return rows of the new history. A column that is not given is NaN, or else 0."""
        records = np.zeros(len(index), self._history.table.dtype)
        records["index"] = index
        missing = {"S": self._history.nan_rep, "f": np.nan}
        for name, column in record_columns(self._history, records).items():
            column[:] = columns.get(name, missing.get(column.dtype.kind, 0))
        return records

    def append(self, old: np.ndarray, new: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        """Write the `old` records, and `new` ones each before the old row of its number."""
        places = np.concatenate([*(before for _, before in new), np.arange(len(old))])
        records = np.concatenate([*(rows for rows, _ in new), old])
        records = records.take(places.argsort(kind="stable"))
        self._history.table.append(records)
        if self._lengths is not None:
            binaries, lengths = np.unique(records["index"], return_counts=True)
            rows = self._finder.positions(binaries)
            table, listed = self._lengths.table, rows >= 0
            counts = table.read_coordinates(rows[listed])
            record_columns(self._lengths, counts)["length"][:] = lengths[listed]
            table.modify_coordinates(rows[listed], counts)

    def finish(self) -> None:
        """Index the large tables, so that POSYDON finds a binary without reading all of one."""
        for name in ("history", "oneline"):
            self._store.create_table_index(name, columns=["index"])
