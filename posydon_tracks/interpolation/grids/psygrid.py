"""Reading POSYDON's grid files, with h5py alone."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator

import h5py
import numpy as np

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import DISK_FULL, PathLike
from posydon_tracks.common.hdf5 import open_hdf5
from posydon_tracks.common.physics.columns import BASIC_COLUMNS, COLUMNS, MASS_1, PERIOD
from posydon_tracks.interpolation.grids.assembly import with_rows
from posydon_tracks.interpolation.grids.final_values import read_final_values
from posydon_tracks.interpolation.grids.grid import NO_TRACK_CLASS, Grid
from posydon_tracks.interpolation.grids.runs import RunReader, find_columns

logger = logging.getLogger(__name__)

MAX_RUNS = 1_000_000

_INITIAL = [COLUMNS[name].source for name in BASIC_COLUMNS[MASS_1 : PERIOD + 1]]
_FAILED_CLASSES = ("not_converged", "unknown", "None", "nan", "")


def read_grid(path: PathLike) -> Grid:
    """Read a binary grid in POSYDON's PSyGrid layout.

    Parameters
    ----------
    path : path

    Returns
    -------
    Grid
        The usable runs. The others are counted in `Grid.left_out`, and logged.
    """
    try:
        with open_hdf5(path) as file:
            grid = _read(file, path)
    except (OSError, RuntimeError, KeyError, TypeError) as error:
        if getattr(error, "errno", None) in DISK_FULL:
            raise InputError(
                f"There is no room in {tempfile.gettempdir()} for the rows of {path}. "
                "Point TMPDIR at a folder with more."
            ) from error
        raise InputError(f"Cannot read the grid {path}: {error}") from error
    if grid.left_out:
        n_runs = len(grid) + sum(grid.left_out.values())
        logger.info("Of the %d runs in %s, left out: %s.", n_runs, path, _listed(grid.left_out))
    return grid


def _listed(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count} ({reason})" for reason, count in left_out.items())


def _read(file: h5py.File, path: PathLike) -> Grid:
    initial, classes = _read_nodes(file, path)
    left_out: Counter[str] = Counter()
    runs = np.fromiter(_distinct_runs(initial, classes, left_out), dtype=np.int64)
    columns = find_columns(file["grid"], runs[classes[runs] != NO_TRACK_CLASS], path)
    no_rows = np.zeros(len(runs), dtype=np.int64)
    nodes = Grid(
        columns,
        initial[runs],
        classes[runs],
        starts=no_rows,
        stops=no_rows,
        times=np.empty(0),
        stored=np.empty((0, len(columns)), dtype=np.float32),
        final=read_final_values(file["grid"]).subset(runs),
        left_out=left_out,
    )
    reader = RunReader(file["grid"], columns)
    grid = with_rows(nodes, lambda node: reader.read(runs[node]))
    if not grid.has_track.any():
        raise InputError(
            f"{path} has no usable track. Runs left out: {_listed(grid.left_out) or 0}."
        )
    return grid


def _read_nodes(file: h5py.File, path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the initial values, (n, 3), and the classes of all runs."""
    for name, fields in [("initial_values", _INITIAL), ("final_values", ["interpolation_class"])]:
        table = file.get(f"grid/{name}")
        if not isinstance(table, h5py.Dataset):
            raise InputError(f"{path} is not a POSYDON grid: it has no /grid/{name}.")
        if missing := [field for field in fields if field not in (table.dtype.names or ())]:
            raise InputError(
                f"{path} is not a grid of binaries: {name} lacks {', '.join(missing)}."
            )
        if len(table) > MAX_RUNS:
            raise InputError(f"{path} has {len(table):,} runs; the limit is {MAX_RUNS:,}.")
    table = file["grid/initial_values"].fields(_INITIAL)[()]
    initial = np.column_stack([table[name] for name in _INITIAL]).astype(float)
    classes = np.array(
        [name.decode().strip() for name in file["grid/final_values"]["interpolation_class"]]
    )
    if len(classes) != len(initial):
        raise InputError(f"{path} has {len(initial)} initial and {len(classes)} final values.")
    return initial, classes


def _distinct_runs(initial: np.ndarray, classes: np.ndarray, left_out: Counter) -> Iterator[int]:
    """Yield the runs that have a class and a place in the grid."""
    placed = np.all((initial > 0) & (initial < 1e98), axis=1)
    failed = np.isin(classes, _FAILED_CLASSES)
    # As when POSYDON joins a grid with its reruns, the later of two runs counts.
    latest = {tuple(initial[run]): run for run in np.flatnonzero(placed & ~failed)}
    for run in range(len(initial)):
        if failed[run]:
            left_out[f"class {classes[run] or 'empty'}"] += 1
        elif not placed[run]:
            left_out["no initial values"] += 1
        elif latest[tuple(initial[run])] != run:
            left_out["repeated by a later run"] += 1
        else:
            yield run
