"""Writing tracks as one table, a batch at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from posydon_tracks.base.checks import require_known
from posydon_tracks.base.files import PathLike, atomic_path
from posydon_tracks.base.hdf5 import protect_posydon_file
from posydon_tracks.physics.columns import BASIC_COLUMNS
from posydon_tracks.tracks.table import Tracks

HDF5_KEY = "history"
_SUFFIXES = (".csv", ".h5", ".hdf5")
_CLASS_WIDTH = 70  # as in POSYDON's grids


def write_tracks(path: PathLike, batches: Iterable[Tracks]) -> None:
    """Write a CSV file or a pandas HDF5 table atomically, by the ending of `path`.

    Each row also carries its track's class, quality figure and flags.
    """
    suffix = Path(path).suffix.lower()
    require_known(suffix, _SUFFIXES, f"ending of {path}")
    protect_posydon_file(path)
    with atomic_path(path) as partial:
        (_write_csv if suffix == ".csv" else _write_hdf5)(partial, _frames(batches))


def _frames(batches: Iterable[Tracks]) -> Iterator[pd.DataFrame]:
    for tracks in batches:
        about = tracks.to_oneline().iloc[np.repeat(np.arange(len(tracks)), tracks.lengths)]
        yield pd.concat([tracks.to_frame(), about], axis=1)


def _write_csv(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    """Most columns get the eight digits that a model stores; numpy writes them fastest."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, indexed in enumerate(frames):
            frame = indexed.reset_index()
            formats = [
                "%.8g" if dtype.kind == "f" and name not in BASIC_COLUMNS else "%s"
                for name, dtype in frame.dtypes.items()
            ]
            header = "" if number else ",".join(frame.columns)
            np.savetxt(file, frame.to_numpy(object), ",".join(formats), header=header, comments="")


def _write_hdf5(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    n_rows = 0
    with pd.HDFStore(path, "w") as store:
        for frame in frames:
            store.append(HDF5_KEY, frame, index=False, min_itemsize={"values": _CLASS_WIDTH})
            n_rows += len(frame)
    # PyTables says nothing when the disk fills up.
    try:
        with pd.HDFStore(path, "r") as store:
            is_whole = len(store.select(HDF5_KEY, start=n_rows - 1)) == 1
    except (KeyError, RuntimeError, TypeError):
        is_whole = False
    if not is_whole:
        raise OSError(f"The tracks could not be written in full to {path.parent}; is it full?")
