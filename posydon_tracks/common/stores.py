"""Pandas HDF5 stores that are checked after writing, since PyTables hides a full disk."""

import ctypes
import platform
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd
import tables

from posydon_tracks.common.files import PathLike, atomic_path
from posydon_tracks.common.hdf5 import require_locks


@contextmanager
def write_store(path: PathLike, **options: Any) -> Iterator[pd.HDFStore]:
    """Yield a store, made with `options`, that replaces `path` if all of it reads back."""
    with atomic_path(path) as partial, warnings.catch_warnings():
        # Both are about how pandas lays out a table: many columns, and their names in a pickle.
        warnings.simplefilter("ignore", tables.PerformanceWarning)
        warnings.filterwarnings("ignore", "serializing objects with pickle")
        try:
            with pd.HDFStore(partial, "w", **options) as store:
                yield store
                written = _inventory(store.root._v_file)
            is_whole = _reads_back(partial, written)
        except tables.HDF5ExtError as error:
            require_locks(path, error)
            is_whole = False
        if not is_whole:
            _skip_hdf5_at_exit()
            raise OSError(f"Could not write {path}. Is the disk or your quota full?")


def _skip_hdf5_at_exit() -> None:
    """End the process, with its own exit status, once Python has shut down.

    HDF5 1.14 keeps a file that it failed to close, and its exit handler then crashes on it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.on_exit(libc._exit, None)


def _inventory(file: tables.File) -> dict[str, tuple[int, list[str]]]:
    """Return the length and attribute names of each node."""
    return {
        node._v_pathname: (getattr(node, "nrows", 0), node._v_attrs._f_list())
        for node in file.walk_nodes("/")
    }


def _reads_back(path: PathLike, written: Mapping[str, Any]) -> bool:
    with warnings.catch_warnings(action="ignore"), tables.open_file(str(path)) as file:
        if _inventory(file) != written:
            return False
        for leaf in file.walk_nodes("/", "Leaf"):
            for start in range(0, leaf.nrows, 10_000):
                leaf.read(start, start + 10_000)
    return True
