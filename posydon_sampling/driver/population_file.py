"""Outcomes written as an ordinary POSYDON population file, a part at a time."""

import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import tables

from posydon_sampling.driver.simulator import Outcomes
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike, atomic_path, open_hdf5

DESCRIPTION = "sampling_description"
FAILURES = "sampling_failures"
OWN_TABLES = frozenset(
    {"history", "oneline", "ini_parameters", "mass_per_metallicity", "history_lengths"}
    | {DESCRIPTION, FAILURES}
)
VERSION = 1

Part = tuple[Outcomes, Mapping[str, Any]]


def write_population(
    path: PathLike,
    parts: Iterable[Part],
    small_tables: Mapping[str, pd.DataFrame],
    text_widths: Mapping[str, int],
    description: Mapping[str, Any] | None,
) -> None:
    """Write the file atomically.

    Parameters
    ----------
    parts : iterable of (Outcomes, dict)
        Binaries in order, with further oneline columns. All parts have the same fields.
    small_tables : dict of DataFrame
        ``ini_parameters`` and ``mass_per_metallicity``.
    text_widths : dict
        The least width of text columns, so that POSYDON can append to them.
    description : dict or None
        The run's seed, settings and versions.
    """
    with atomic_path(path) as partial:
        try:
            with pd.HDFStore(partial, "w", complevel=1, complib="zlib") as store:
                _append_parts(store, parts, text_widths)
                for name, table in small_tables.items():
                    store.append(name, table)
                if description is not None:
                    text = json.dumps({**description, "format_version": VERSION}).encode()
                    store.root._v_file.create_array("/", DESCRIPTION, np.frombuffer(text, np.uint8))
                written = _inventory(store.root._v_file)
            is_whole = _reads_back(partial, written)
        except tables.HDF5ExtError:
            is_whole = False
        if not is_whole:
            raise OSError(f"Could not write {path}. Is the disk or your quota full?")


def read_description(path: PathLike) -> dict[str, Any] | None:
    """Return the seed, settings and versions that `run` saved in a file, or None."""
    with open_hdf5(path) as file:
        if DESCRIPTION not in file:
            return None
        description = dict(json.loads(file[DESCRIPTION][()].tobytes()))
    if description["format_version"] > VERSION:
        raise InputError(
            f"{path} describes its run in format version {description['format_version']}, and "
            f"this release reads up to version {VERSION}. Upgrade posydon-plugins."
        )
    return description


def _append_parts(
    store: pd.HDFStore, parts: Iterable[Part], text_widths: Mapping[str, int]
) -> None:
    for outcomes, columns in parts:
        summary = outcomes.summary
        index = summary["index"]
        for name, table, owners, more in (
            ("history", outcomes.history, np.repeat(index, summary["n_rows"]), {}),
            ("oneline", outcomes.oneline, index, columns),
            (
                FAILURES,
                outcomes.errors.view([("error", outcomes.errors.dtype)]),
                index[summary["failed"]],
                {},
            ),
        ):
            frame = pd.DataFrame(
                {field: _decoded(table[field]) for field in table.dtype.names or ()} | dict(more),
                index=pd.Index(owners, name="binary_index"),
            )
            widths = {
                field: max(table.dtype[field].itemsize, text_widths.get(field, 0))
                for field in table.dtype.names or ()
                if table.dtype[field].kind == "S"
            }
            with warnings.catch_warnings(action="ignore", category=tables.PerformanceWarning):
                store.append(name, frame, min_itemsize=widths, index=False)
    for name in ("history", "oneline"):
        store.create_table_index(name, columns=["index"])


def _decoded(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind != "S":
        return column
    words, codes = np.unique(column, return_inverse=True)
    return np.array([word.decode() for word in words], dtype=object)[codes]


def _inventory(file: tables.File) -> dict[str, tuple[int, list[str]]]:
    """Return the length and attribute names of each node."""
    return {
        node._v_pathname: (getattr(node, "nrows", 0), node._v_attrs._f_list())
        for node in file.walk_nodes("/")
    }


def _reads_back(path: PathLike, written: Mapping[str, Any]) -> bool:
    """Read all of a file again, since PyTables keeps quiet about writes that fail."""
    with warnings.catch_warnings(action="ignore"), tables.open_file(str(path)) as file:
        if _inventory(file) != written:
            return False
        for leaf in file.walk_nodes("/", "Leaf"):
            for start in range(0, leaf.nrows, 10_000):
                leaf.read(start, start + 10_000)
    return True
