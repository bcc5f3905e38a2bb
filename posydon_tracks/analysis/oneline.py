"""The values that a population file keeps once per binary, read a few binaries at a time."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.columns import SCALARS, split_prefix
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.populations.tables import open_population, record_columns

_CHUNK_ROWS = 20_000


class Oneline:
    """The ``oneline`` table of a file. Nothing is read until a value is asked for."""

    def __init__(self, path: PathLike) -> None:
        self._path = path

    def of(self, binaries: NDArray[np.int64]) -> Callable[[str], NDArray]:
        """Return a function that gives a column for the binaries with these indices."""
        table = cache(partial(self._read, binaries))

        def column(name: str) -> NDArray:
            if name not in table():
                raise self._not_saved(name)
            return table()[name]

        return column

    @cached_property
    def _index(self) -> pd.Index:
        with open_population(self._path, "oneline") as store:
            if store.get_storer("oneline").is_table:
                index = pd.Index(store.select_column("oneline", "index"))
            else:
                index = store["oneline"].index
        if not index.is_unique:
            raise InputError(f"Several binaries of {self._path} share one index.")
        return index

    def _read(self, binaries: NDArray[np.int64]) -> dict[str, NDArray]:
        rows = self._index.get_indexer(binaries)
        for index in binaries[rows < 0]:
            raise InputError(f"Binary {index} of {self._path} has a history and no oneline row.")
        with open_population(self._path, "oneline") as store:
            storer = store.get_storer("oneline")
            if not storer.is_table or any(axis.meta for axis in storer.values_axes):
                frame = store["oneline"].iloc[rows].filter(SCALARS)
                return {name: frame[name].to_numpy(na_value=np.nan) for name in frame}
            parts = []
            for some in np.array_split(rows, -(-len(rows) // _CHUNK_ROWS)):
                columns = record_columns(storer, storer.table.read_coordinates(some))
                parts.append({name: columns[name].copy() for name in SCALARS if name in columns})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _not_saved(self, name: str) -> InputError:
        star, quantity = split_prefix(name)
        section = f"SingleStar_{star[1]}_output" if star else "BinaryStar_output"
        return InputError(
            f"The oneline table of {self._path} has no column {name!r}. Add {quantity!r} to "
            f"scalar_names in [{section}] of the ini file and run the population again."
        )
