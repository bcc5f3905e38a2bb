"""Copies of grids, downsampled by POSYDON's own code as its released grids are."""

import shutil
from pathlib import Path

import h5py
import numpy as np

from posydon_tracks.interpolation.tracks.constrain import make_increasing

RELEASED_ERROR = 0.1
_TABLES = ("binary_history", "history1", "history2")


def downsample_grid(source: Path, target: Path) -> Path:
    """Write a copy of a grid of binaries with the rows that POSYDON's pipeline would keep."""
    from posydon.grids.psygrid import EXTRA_COLS_DS_EXCLUDE, downsample_history

    settings = {
        "binary": True,
        "history_DS_error": RELEASED_ERROR,
        "history_DS_exclude": EXTRA_COLS_DS_EXCLUDE,
    }
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    with h5py.File(target, "r+") as file:
        for name, run in file["grid"].items():
            if not name.startswith("run") or len(run.get("binary_history", ())) < 3:
                continue
            tables = [run[table][()] if table in run else None for table in _TABLES]
            ages = tables[0]["age"].astype(float)
            make_increasing(ages)  # POSYDON refuses ages that repeat
            tables[0]["age"] = ages
            with np.errstate(all="ignore"):
                kept = downsample_history(*tables, settings)
            for table, rows in zip(_TABLES, kept, strict=True):
                if rows is not None:
                    del run[table]
                    run[table] = rows
    return target


def downsample_data(source: Path, target: Path) -> Path:
    """Copy a ``POSYDON_data`` folder with its binary grids downsampled, and no interpolators."""
    for grid in source.glob("*/*.h5"):
        copy = target / grid.relative_to(source)
        if grid.parent.name.startswith("single"):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(grid, copy)
        else:
            downsample_grid(grid, copy)
    return target
