"""The history tables of a grid file's runs, joined side by side."""

from collections import Counter

import h5py
import numpy as np
from h5py import h5d, h5s, h5t

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.columns import BASIC_COLUMNS, COLUMNS, SEPARATION

MAX_ROWS_PER_RUN = 100_000
_TABLES = ("binary_history", "history1", "history2")
_REQUIRED = [COLUMNS[name].source for name in BASIC_COLUMNS[:SEPARATION]]
_RUNS_PROBED = 64


class UnusableRunError(Exception):
    """The message is the reason under which the run is counted."""


def probed(runs: np.ndarray) -> np.ndarray:
    """Return some runs from all over a grid, by which to judge the rest."""
    return np.random.default_rng(0).permutation(runs)[:_RUNS_PROBED]


def find_columns(runs: h5py.Group, candidates: np.ndarray, path: PathLike) -> tuple[str, ...]:
    """Return the known columns that most runs have, judging by some from all over the grid."""
    found: Counter[tuple[str, str]] = Counter()
    n_probed = 0
    for run in np.random.default_rng(0).permutation(candidates):
        if f"run{run}/binary_history" in runs:
            for table in _TABLES:
                if f"run{run}/{table}" in runs:
                    found.update(
                        (table, name) for name in runs[f"run{run}/{table}"].dtype.names or ()
                    )
            n_probed += 1
            if n_probed == _RUNS_PROBED:
                break
    missing = [name for name in _REQUIRED if not found["binary_history", name]]
    if n_probed and missing:
        raise InputError(f"The binary_history tables of {path} lack {', '.join(missing)}.")
    return tuple(
        name
        for name, column in COLUMNS.items()
        if name in BASIC_COLUMNS or 2 * found[column.table, column.source] >= max(n_probed, 1)
    )


class RunReader:
    """Reads runs as the given columns.

    HDF5 itself picks the fields by name. Through h5py's datasets, most of the time would go into
    building each table's numpy type anew.
    """

    def __init__(self, runs: h5py.Group, columns: tuple[str, ...]) -> None:
        self._runs = runs
        self._n_columns = len(columns)
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(columns):
            self._positions.setdefault(COLUMNS[name].table, []).append(position)
        self._positions["binary_history"].append(self._n_columns)
        sources = [*(COLUMNS[name].source for name in columns), "model_number"]
        self._types = {
            table: h5t.py_create(np.dtype([(sources[at], float) for at in own]))
            for table, own in self._positions.items()
        }

    def read(self, run: int) -> np.ndarray:
        """Return the rows of one run, with NaN for a column that it lacks.

        The shape is (n_rows, n_columns + 1), since MESA's model number comes last.
        """
        tables = {name: self._table(run, name) for name in self._positions}
        n_rows = len(tables["binary_history"])
        track = np.empty((n_rows, self._n_columns + 1))
        for name, table in tables.items():
            # MESA may stop between writing two tables; a short one holds its last row.
            if n_rows - len(table) > max(2, n_rows // 10):
                raise UnusableRunError(f"{name} cut short")
            track[:, self._positions[name]] = table.take(np.arange(n_rows), axis=0, mode="clip")
        return track

    def _table(self, run: int, name: str) -> np.ndarray:
        try:
            table = h5d.open(self._runs.id, f"run{run}/{name}".encode())
        except KeyError:
            raise UnusableRunError(f"no {name}") from None
        shape, stored_type = table.shape, table.get_type()
        if not shape or shape[0] == 0:
            raise UnusableRunError(f"no {name}")
        if shape[0] > MAX_ROWS_PER_RUN:
            raise InputError(
                f"Run {run} of {self._runs.file.filename} has {shape[0]:,} rows; the limit is "
                f"{MAX_ROWS_PER_RUN:,}. Downsample the grid with POSYDON."
            )
        if len(shape) > 1 or not isinstance(stored_type, h5t.TypeCompoundID):
            raise UnusableRunError(f"no columns in {name}")
        if name == "binary_history":
            fields = {stored_type.get_member_name(k) for k in range(stored_type.get_nmembers())}
            if missing := [source for source in _REQUIRED if source.encode() not in fields]:
                raise UnusableRunError(f"no {missing[0]}")
        rows = np.full((shape[0], len(self._positions[name])), np.nan)
        table.read(h5s.ALL, h5s.ALL, rows, self._types[name])
        return rows
