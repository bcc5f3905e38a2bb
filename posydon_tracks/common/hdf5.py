"""HDF5 files: opened with a clear error, and ours written whole and with a format version."""

import errno
import io
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike, atomic_path, require_file

_GRID_TABLE = "grid/initial_values"
# What file systems without locks answer. HDF5 itself passes over ENOSYS; 524 is Cray's.
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS, 524)


class NewerFormatError(InputError):
    """A file comes from a later release."""


def open_hdf5(path: PathLike) -> h5py.File:
    """Open an HDF5 file for reading, or say why it cannot be."""
    require_file(path)
    try:
        return _open_where_locks_may_fail(path)
    except (PermissionError, BlockingIOError) as error:
        reason = "may not be read" if isinstance(error, PermissionError) else "is being written"
        raise InputError(f"{path} {reason}: {error}") from error
    except OSError as error:
        raise InputError(f"{path} is no HDF5 file, or not a whole one: {error}") from error


def _open_where_locks_may_fail(path: PathLike) -> h5py.File:
    try:
        return h5py.File(path, "r")
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    return h5py.File(path, "r", locking=False)


def require_locks(path: PathLike, error: Exception) -> None:
    """Name the remedy if PyTables, which cannot be told to do without, failed for want of locks."""
    if any(f"unable to lock file, errno = {number}," in str(error) for number in _NO_LOCKS):
        raise InputError(
            f"The file system of {path} has no locks. Set the environment variable "
            "HDF5_USE_FILE_LOCKING=FALSE, which POSYDON needs there too, and start again."
        ) from error


@contextmanager
def naming_damage(path: PathLike) -> Iterator[None]:
    """Turn what h5py and PyTables raise on reading a damaged file into one message."""
    try:
        yield
    except (AttributeError, KeyError, OSError, RuntimeError) as error:
        require_locks(path, error)
        reason = str(error).strip().rpartition("\n")[2]
        raise InputError(f"{path} is damaged, or lacks a part: {reason}") from error


def protect_posydon_file(path: PathLike) -> None:
    """Refuse to replace a grid or a population, which take days to make, by a lesser file."""
    if not Path(path).is_file():
        return
    # As a stream, a file opens whether or not another program has locked it.
    with suppress(OSError), Path(path).open("rb") as stream, h5py.File(stream, "r") as old:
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
            raise NewerFormatError(
                f"{path} has {kind} format version {found}, and this release reads up to "
                f"version {version}. Upgrade posydon-plugins."
            )
        yield file


def write_arrays(path: PathLike, kind: str, version: int, arrays: Mapping[str, np.ndarray]) -> None:
    """Write a versioned file of arrays, each with a checksum."""
    with write_versioned(path, kind, version) as file:
        for name, array in arrays.items():
            dataset = file.create_dataset(name, data=array, compression="lzf", fletcher32=True)
            dataset.attrs["checksum"] = _checksum(array)


def read_arrays(path: PathLike, kind: str, version: int, names: Iterable[str]) -> list[np.ndarray]:
    """Return arrays from `write_arrays`, and refuse damaged ones. Version 1 had no checksums."""
    with read_versioned(path, kind, version) as file:
        arrays = []
        for name in names:
            if not isinstance(file[name], h5py.Dataset):
                raise InputError(f"{path} is damaged: {name!r} is no array.")
            arrays.append(array := file[name][()])
            if file.attrs["format_version"] > 1 and file[name].attrs["checksum"] != _checksum(
                array
            ):
                raise InputError(f"{path} is damaged: {name!r} does not match its checksum.")
        return arrays


def _checksum(array: np.ndarray) -> int:
    """HDF5's own checksums pass a chunk that was zeroed whole, and one that was lost."""
    return zlib.crc32(array.tobytes(), zlib.crc32(repr((array.shape, array.dtype.names)).encode()))
