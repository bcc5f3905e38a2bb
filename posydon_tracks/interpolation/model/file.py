"""The model file: a grid and what a method fitted in HDF5, with the rows mapped from disk."""

import json
import logging
import zlib
from collections.abc import Iterable
from dataclasses import asdict

import h5py
import numpy as np

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.hdf5 import protect_posydon_file, read_versioned, write_versioned
from posydon_tracks.interpolation.grids.assembly import with_rows
from posydon_tracks.interpolation.grids.final_values import FinalValues
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods import method_class
from posydon_tracks.interpolation.methods.base import FittedArrays

logger = logging.getLogger(__name__)

KIND = "track model"
FORMAT_VERSION = 2

_GRID_ARRAYS = ("initial", "starts", "stops", "times", "stored")
_TEXTS = ("method", "columns", "left_out")


def write_model(
    path: PathLike, grid: Grid, space: Space, method: str, fitted: FittedArrays
) -> None:
    """Write a model atomically, but never over a grid or a population."""
    protect_posydon_file(path)
    nodes = {name: getattr(grid, name) for name in _GRID_ARRAYS}
    nodes["classes"] = np.char.encode(grid.classes, "utf-8")
    groups = {"grid": nodes, "final": grid.final._asdict(), "space": asdict(space)}
    texts = method, json.dumps(grid.columns), json.dumps(grid.left_out)
    with write_versioned(path, KIND, FORMAT_VERSION) as file:
        file.attrs.update(zip(_TEXTS, texts, strict=True))
        groups["settings"] = fitted
        file.attrs["checksum"] = _checksum(texts, groups)
        for group, arrays in groups.items():
            for name, array in arrays.items():
                file[f"{group}/{name}"] = array


def read_model(path: PathLike) -> tuple[Grid, Space, str, FittedArrays]:
    """Return what `write_model` was given, having checked every byte of it."""
    with read_versioned(path, KIND, FORMAT_VERSION) as file:
        try:
            groups = {
                group: {name: _mapped(dataset) for name, dataset in datasets.items()}
                for group, datasets in file.items()
            }
            texts, checksum = [file.attrs[name] for name in _TEXTS], file.attrs["checksum"]
            nodes, is_old = groups["grid"], file.attrs["format_version"] == 1
            grid = Grid(
                columns=tuple(json.loads(texts[1])),
                classes=np.char.decode(nodes["classes"], "utf-8"),
                **{name: np.array(nodes[name]) for name in _GRID_ARRAYS[:3]},
                **{name: nodes[name] for name in _GRID_ARRAYS[3:]},
                final=FinalValues.none(len(nodes["starts"]))
                if is_old
                else FinalValues(**groups["final"]),
                left_out=json.loads(texts[2]),
            )
            space = Space(**{name: np.array(array) for name, array in groups["space"].items()})
            found = _old_checksum(grid, groups) if is_old else _checksum(texts, groups)
        except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
            raise InputError(f"The model {path} is damaged: {error}") from error
    if found != checksum:
        raise InputError(f"The model {path} is damaged: its checksum is wrong. Fit it again.")
    if is_old:
        logger.info("%s is of format 1, so it is fitted again from its own rows.", path)
        return _refitted(grid, texts[0])
    return grid, space, texts[0], groups["settings"]


def _mapped(dataset: h5py.Dataset) -> np.ndarray:
    """Map a dataset read-only, so that all processes on a machine share one copy."""
    offset = dataset.id.get_offset()
    if offset is None or dataset.ndim == 0:  # also a file that h5repack has compressed
        array = dataset[...]
        array.setflags(write=False)
        return array
    return np.asarray(np.memmap(dataset.file.filename, dataset.dtype, "r", offset, dataset.shape))


def _checksum(texts: Iterable[str], groups: dict[str, dict[str, np.ndarray]]) -> int:
    arrays = [groups[group][name] for group in sorted(groups) for name in sorted(groups[group])]
    layout = [(array.dtype.str, array.shape) for array in arrays]
    return _crc([np.frombuffer(json.dumps([*texts, layout]).encode(), np.uint8), *arrays])


def _crc(arrays: Iterable[np.ndarray]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, checksum)
    return checksum


def _old_checksum(grid: Grid, groups: dict[str, dict[str, np.ndarray]]) -> int:
    """That of format 1, which covers only the shape of the rows."""
    named = groups["space"] | groups["settings"]
    sizes = np.array([*grid.stored.shape, len(grid.times), len(grid.columns), len(grid.classes)])
    return _crc([sizes, grid.initial, grid.starts, grid.stops, *(named[x] for x in sorted(named))])


def _refitted(old: Grid, method: str) -> tuple[Grid, Space, str, FittedArrays]:
    """Migrate format 1, which has the grid's rows as they were read, and no model numbers."""

    def read(node: int) -> np.ndarray:
        rows = old.rows(np.array([node]), old.columns)[0]
        return np.column_stack([rows, np.full(len(rows), np.nan)])

    grid = with_rows(old, read)
    space = Space.of(grid.initial)
    return grid, space, method, method_class(method).tune(grid, space)
