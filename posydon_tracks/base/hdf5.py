"""HDF5 files: opened with a clear error, and ours written whole and with a format version."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import h5py

from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike, atomic_path, require_file

_GRID_TABLE = "grid/initial_values"


def open_hdf5(path: PathLike) -> h5py.File:
    """Open an HDF5 file for reading, or say why it cannot be."""
    require_file(path)
    try:
        return h5py.File(path, "r")
    except (PermissionError, BlockingIOError) as error:
        reason = "may not be read" if isinstance(error, PermissionError) else "is being written"
        raise InputError(f"{path} {reason}: {error}") from error
    except OSError as error:
        raise InputError(f"{path} is no HDF5 file, or not a whole one: {error}") from error


@contextmanager
def naming_damage(path: PathLike) -> Iterator[None]:
    """Turn what h5py and PyTables raise on reading a damaged file into one message."""
    try:
        yield
    except (AttributeError, KeyError, OSError, RuntimeError) as error:
        reason = str(error).strip().rpartition("\n")[2]
        raise InputError(f"{path} is damaged, or lacks a part: {reason}") from error


def protect_posydon_file(path: PathLike) -> None:
    """Refuse to replace a grid or a population, which take days to make, by a lesser file."""
    with suppress(OSError), h5py.File(path, "r") as old:
        for table, kind in [(_GRID_TABLE, "grid"), ("oneline", "population")]:
            if table in old:
                raise InputError(f"{path} is a {kind}; give the output another name.")


class _PatientFile(io.FileIO):
    """Holds back a full disk's error, since HDF5 crashes the process after a failed write."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        left = memoryview(content).cast("B")
        size = len(left)
        try:
            while left and self.error is None:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0


@contextmanager
def write_versioned(path: PathLike, kind: str, version: int) -> Iterator[h5py.File]:
    """Write an HDF5 file atomically, marked with its kind and format version."""
    with atomic_path(path) as partial, _PatientFile(partial, "w+") as stream:
        try:
            with h5py.File(stream, "w") as file:
                file.attrs["format"] = kind
                file.attrs["format_version"] = version
                yield file
        finally:
            if stream.error is not None:
                raise OSError(stream.error.errno, stream.error.strerror, os.fspath(path))


@contextmanager
def read_versioned(path: PathLike, kind: str, version: int) -> Iterator[h5py.File]:
    """Open a file from `write_versioned`, refusing another kind or a newer version."""
    with open_hdf5(path) as file, naming_damage(path):
        if file.attrs.get("format") != kind or "format_version" not in file.attrs:
            hint = " It is a grid: run posydon-tracks fit on it." * (_GRID_TABLE in file)
            raise InputError(f"{path} is not a {kind} file.{hint}")
        found = int(file.attrs["format_version"])
        if found > version:
            raise InputError(
                f"{path} has {kind} format version {found}, and this release reads up to "
                f"version {version}. Upgrade posydon-plugins."
            )
        yield file
