"""The model file: a grid and a method's settings in HDF5, with the rows mapped from disk."""

import json
import zlib
from dataclasses import asdict

import h5py
import numpy as np

from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.base.hdf5 import protect_posydon_file, read_versioned, write_versioned
from posydon_tracks.grids.grid import Grid
from posydon_tracks.grids.space import Space
from posydon_tracks.methods.base import Settings

KIND = "track model"
FORMAT_VERSION = 1


def write_model(path: PathLike, grid: Grid, space: Space, method: str, settings: Settings) -> None:
    """Write a model atomically, but never over a grid or a population."""
    protect_posydon_file(path)
    with write_versioned(path, KIND, FORMAT_VERSION) as file:
        file.attrs["method"] = method
        file.attrs["checksum"] = _checksum(grid, space, settings)
        file.attrs["columns"] = json.dumps(grid.columns)
        file.attrs["left_out"] = json.dumps(grid.left_out)
        file["grid/classes"] = np.char.encode(grid.classes, "utf-8")
        for name in ("initial", "starts", "stops", "times", "stored"):
            file[f"grid/{name}"] = getattr(grid, name)
        for group, arrays in [("space", asdict(space)), ("settings", settings)]:
            for name, array in arrays.items():
                file[f"{group}/{name}"] = array


def read_model(path: PathLike) -> tuple[Grid, Space, str, Settings]:
    """Return what `write_model` was given."""
    with read_versioned(path, KIND, FORMAT_VERSION) as file:
        try:
            grid = Grid(
                tuple(json.loads(file.attrs["columns"])),
                file["grid/initial"][()],
                np.char.decode(file["grid/classes"][()], "utf-8"),
                file["grid/starts"][()],
                file["grid/stops"][()],
                _mapped(file["grid/times"]),
                _mapped(file["grid/stored"]),
                json.loads(file.attrs["left_out"]),
            )
            space = Space(**{name: array[...] for name, array in file["space"].items()})
            settings = {name: _mapped(array) for name, array in file["settings"].items()}
            method, checksum = file.attrs["method"], file.attrs["checksum"]
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise InputError(f"The model {path} is damaged: {error}") from error
    if checksum != _checksum(grid, space, settings):
        raise InputError(f"The model {path} is damaged: its tables do not fit together.")
    return grid, space, method, settings


def _mapped(dataset: h5py.Dataset) -> np.ndarray:
    """Map a dataset read-only, so that all processes on a machine share one copy."""
    offset = dataset.id.get_offset()
    if offset is None or dataset.ndim == 0:  # also a file that h5repack has compressed
        array = dataset[...]
        array.setflags(write=False)
        return array
    return np.asarray(np.memmap(dataset.file.filename, dataset.dtype, "r", offset, dataset.shape))


def _checksum(grid: Grid, space: Space, settings: Settings) -> int:
    """Cover all that compiled code trusts; of the rows, which stay on disk, only the shape."""
    named = asdict(space) | settings
    sizes = [*grid.stored.shape, len(grid.times), len(grid.columns), len(grid.classes)]
    checksum = 0
    for array in (sizes, grid.initial, grid.starts, grid.stops, *map(named.get, sorted(named))):
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
