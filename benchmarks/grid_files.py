"""Writing tracks as a grid file in POSYDON's layout, for the generated grids."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from posydon_tracks.common.files import atomic_path
from posydon_tracks.common.physics.columns import COLUMNS


class Run(NamedTuple):
    """Initial (M1, M2, P), the class, and the rows by POSYDON's history names."""

    initial: tuple[float, float, float]
    interpolation_class: str
    rows: dict[str, np.ndarray]


def write_grid(
    path: Path, runs: Iterable[Run], single_precision: bool = False, compression: str | None = None
) -> Path:
    """Write the runs, and return `path`."""
    initial, classes = [], []
    with atomic_path(path) as partial, h5py.File(partial, "w", libver=("v110", "v110")) as file:
        for number, run in enumerate(runs):
            initial.append(tuple(run.initial))
            classes.append((run.interpolation_class,))
            group = file.create_group(f"grid/run{number}")
            for table in {COLUMNS[name].table for name in run.rows}:
                names = [name for name in run.rows if COLUMNS[name].table == table]
                dtype = [
                    (COLUMNS[name].source, "f4" if single_precision and name != "time" else "f8")
                    for name in names
                ]
                rows = np.rec.fromarrays([run.rows[name] for name in names], dtype=dtype)
                group.create_dataset(table, data=rows, compression=compression)
        axes = [(name, "f8") for name in ("star_1_mass", "star_2_mass", "period_days")]
        file["grid/initial_values"] = np.array(initial, dtype=axes)
        file["grid/final_values"] = np.array(classes, dtype=[("interpolation_class", "S70")])
    return path
