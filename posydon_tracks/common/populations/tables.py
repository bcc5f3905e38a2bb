"""Reading the tables of a POSYDON population file, without POSYDON."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.hdf5 import naming_damage, open_hdf5

SAMPLING_PREFIX = "sampling_"
INITIAL_MASSES = ["S1_mass_i", "S2_mass_i"]
_CHUNK_ROWS = 20_000


@contextmanager
def open_population(path: PathLike, *needed: str) -> Iterator[pd.HDFStore]:
    """Open a population file that has the `needed` tables for reading, or say why it is none."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"Expected a population file or a history DataFrame, not a {type(path).__name__}. "
            "For a POSYDON Population, pass its filename."
        )
    with open_hdf5(path) as file, naming_damage(path):
        for name in needed:
            if name not in file:
                raise InputError(f"{path} is not a POSYDON population: it has no {name} table.")
    with naming_damage(path), pd.HDFStore(path, "r") as store:
        yield store


def read_oneline(
    path: PathLike, keep: Callable[[str], bool], texts: Sequence[str] = ()
) -> pd.DataFrame:
    """Return the numbers and flags of ``oneline`` that `keep` accepts, and any of these `texts`."""
    with open_population(path, "oneline", "mass_per_metallicity") as store:
        layout = store.select("oneline", stop=0)
        numbers = layout.select_dtypes(["number", "bool"])
        require_columns(path, numbers, ["metallicity"])
        layout = layout.filter(dict.fromkeys([*filter(keep, numbers.columns), *texts]))
        storer, chunks = store.get_storer("oneline"), []
        if not storer.is_table:  # Saved again with `to_hdf`.
            return store["oneline"][layout.columns]
        # Raw records, since `select` would first decode all the text columns.
        for start in range(0, storer.nrows, _CHUNK_ROWS):
            records = storer.table.read(start, start + _CHUNK_ROWS)
            index = pd.Index(records["index"].copy(), name=layout.index.name)
            columns = record_columns(storer, records)
            chunks.append(pd.DataFrame({name: decoded(columns[name]) for name in layout}, index))
    return pd.concat(chunks or [layout]).astype(layout.dtypes)


def decoded(column: NDArray) -> NDArray:
    """Return a column with strings in place of bytes."""
    if column.dtype.kind != "S":
        return column
    words, codes = np.unique(column, return_inverse=True)
    return np.array([word.decode() for word in words], dtype=object)[codes]


def is_needed_for_weights(column: str) -> bool:
    """Tell whether a binary's weight, or the checks behind it, may read this ``oneline`` column."""
    others = ("metallicity", *INITIAL_MASSES, "orbital_period_i", "time_i", "FAILED")
    return column.startswith(SAMPLING_PREFIX) or column in others


def read_cells(path: PathLike, rows: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Return some rows of ``oneline``, by position, in those of the named columns that it has."""
    with open_population(path, "oneline") as store:
        if store.get_storer("oneline").is_table:
            return store.select("oneline", rows).filter(names)
        return store["oneline"].iloc[rows].filter(names)


def require_unique_index(path: PathLike, oneline: pd.DataFrame) -> None:
    """Raise `InputError` unless each binary has an index of its own."""
    if not oneline.index.is_unique:
        raise InputError(f"Several binaries of {path} share one index.")


def require_columns(path: PathLike, oneline: pd.DataFrame, names: Iterable[str]) -> None:
    """Raise `InputError` unless the ``oneline`` table of `path` has these columns."""
    for name in names:
        if name not in oneline:
            raise InputError(f"The oneline table of {path} has no column {name!r}.")


def read_small_table(path: PathLike, name: str) -> pd.DataFrame:
    """Return a whole table of a population file, such as ``ini_parameters``."""
    with open_population(path, name) as store:
        return store[name]


def record_columns(storer: Any, records: NDArray) -> dict[str, NDArray]:
    """Split the records of a pandas table into its columns, leaving text as bytes."""
    return {
        name: records[axis.cname].reshape(len(records), -1)[:, position]
        for axis in storer.values_axes
        for position, name in enumerate(axis.values)
    }
