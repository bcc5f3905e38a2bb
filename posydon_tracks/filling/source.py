"""Reading a finished population a few binaries at a time, with their phases."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from posydon_tracks.analysis.chunks import Chunk, require_births, table_pieces
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.hdf5 import naming_damage
from posydon_tracks.common.populations.tables import open_population, record_columns
from posydon_tracks.filling.phases import NEEDED_COLUMNS, NO_METALLICITY, find_phases, is_to_fill
from posydon_tracks.filling.step_names import FlowChart, step_names

CHUNK_ROWS = 4096  # With their tracks, these take some tens of MB.
_SEARCH_ROWS = 2048


class RowFinder:
    """Finds binaries in a table with a row for each, without holding its index in memory.

    A search goes on where the last one ended, so it is quick if the table is in the same order.
    """

    def __init__(self, table: Any) -> None:
        self._table, self._next = table, 0

    def positions(self, binaries: np.ndarray) -> np.ndarray:
        """Return the row of each of these distinct binaries, or -1."""
        wanted, found = pd.Index(binaries), np.full(len(binaries), -1)
        onward = range(self._next, self._table.nrows, _SEARCH_ROWS)
        for start in chain(onward, range(0, self._next, _SEARCH_ROWS)):
            which = wanted.get_indexer(self._table.read(start, start + _SEARCH_ROWS, field="index"))
            rows = np.flatnonzero((which >= 0) & (found[which] < 0))[::-1]
            found[which[rows]] = start + rows
            if (found >= 0).all():
                break
        self._next = int(found[-1]) + 1
        return found


class Source:
    """An open population file. Iterating gives its history, as raw columns, a `Chunk` and phases.

    The phases are those of `find_phases`, with the ``metallicity`` and the saved ``class``.
    """

    def __init__(self, store: pd.HDFStore, flow: FlowChart) -> None:
        self.store, self.path, self._flow = store, store.filename, flow
        self.history, self._oneline = (self._table(name) for name in ("history", "oneline"))
        self.columns = list(store.select("history", stop=0))
        needed = [*NEEDED_COLUMNS]
        if "step_names" not in self.columns:
            needed.append("lg_mtransfer_rate")
        if missing := [name for name in needed if name not in self.columns]:
            raise InputError(
                f"The history of {self.path} lacks {', '.join(missing)}, without which its grid "
                "phases cannot be placed. Run it again after posydon-tracks enable."
            )
        listed = store["mass_per_metallicity"].index if "mass_per_metallicity" in store else []
        self._only_metallicity = listed[0] if len(listed) == 1 else np.nan
        if len(listed) != 1 and "metallicity" not in store.select("oneline", stop=0):
            raise InputError(
                f"{self.path} does not give its binaries' metallicity. Open it once with "
                "POSYDON's Population(path, metallicity=..., ini_file=...), which saves it."
            )

    def _table(self, name: str) -> Any:
        storer = self.store.get_storer(name)
        is_plain = storer.is_table and all(axis.meta != "category" for axis in storer.values_axes)
        if not (is_plain and storer.index_axes[0].kind == "integer" and storer.levels == 1):
            raise InputError(
                f"The {name} table of {self.path} is not as POSYDON saves it. Save it with "
                "format='table', indexed by binary_index and without categorical columns."
            )
        return storer

    def __iter__(self) -> Iterator[tuple[dict[str, np.ndarray], Chunk, pd.DataFrame]]:
        with naming_damage(self.path):
            yield from self._chunks()

    def _chunks(self) -> Iterator[tuple[dict[str, np.ndarray], Chunk, pd.DataFrame]]:
        finder = RowFinder(self._oneline.table)
        for index, raw in table_pieces(self.history, CHUNK_ROWS):
            if "step_names" not in raw:
                raw["step_names"] = step_names(Chunk(index, raw), self._flow)
            chunk = Chunk(index, raw)
            require_births(chunk)
            binaries = index[chunk.first_rows]
            if len(np.unique(binaries)) < len(binaries):
                raise InputError(f"Several binaries of {self.path} share one index.")
            phases = find_phases(chunk)
            rows = finder.positions(binaries)[chunk.binary[phases["entry"]]]
            yield raw, chunk, self._with_oneline(phases, rows)

    def _with_oneline(self, phases: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        """Add what each phase's row of ``oneline`` says; -1 stands for none."""
        metallicity = np.full(len(rows), self._only_metallicity, dtype=float)
        classes = np.full(len(rows), "", dtype=object)
        listed = np.flatnonzero((rows >= 0) & is_to_fill(phases))
        if len(listed):
            records = self._oneline.table.read_coordinates(rows[listed])
            cells = record_columns(self._oneline, records)
            metallicity[listed] = cells.get("metallicity", self._only_metallicity)
            # POSYDON saves only the class of a binary's latest phase in each grid.
            steps = phases["step"].where(phases["is_latest"], "").to_numpy()[listed]
            for step in set(steps):
                if (saved := cells.get(step.replace("step", "interp_class"))) is not None:
                    classes[listed[steps == step]] = saved[steps == step].astype(str)
        unknown = is_to_fill(phases) & np.isnan(metallicity)
        outcome = phases["outcome"].mask(unknown, NO_METALLICITY)
        return phases.assign(metallicity=metallicity, outcome=outcome, **{"class": classes})


@contextmanager
def open_source(path: PathLike, flow: FlowChart) -> Iterator[Source]:
    """Open a population for reading. An error in writing meanwhile is not blamed on this file."""
    with open_population(path, "history", "oneline") as store:
        Source(store, flow)
    with pd.HDFStore(path, "r") as store:
        yield Source(store, flow)
