"""Writing tracks as one table, a batch at a time."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from posydon_tracks.common.checks import require_known
from posydon_tracks.common.files import PathLike, atomic_path
from posydon_tracks.common.hdf5 import protect_posydon_file
from posydon_tracks.common.stores import write_store
from posydon_tracks.interpolation.tracks.table import Tracks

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
    (_write_csv if suffix == ".csv" else _write_hdf5)(path, batches)


def _write_hdf5(path: PathLike, batches: Iterable[Tracks]) -> None:
    with write_store(path) as store:
        for tracks in batches:
            about = tracks.to_oneline().iloc[np.repeat(np.arange(len(tracks)), tracks.lengths)]
            frame = pd.concat([tracks.to_frame(), about], axis=1)
            store.append(HDF5_KEY, frame, index=False, min_itemsize={"values": _CLASS_WIDTH})


def _write_csv(path: PathLike, batches: Iterable[Tracks]) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        for number, tracks in enumerate(batches):
            about = tracks.to_oneline()
            if number == 0:
                file.write(f"{','.join([about.index.name, *tracks.columns, *about])}\n".encode())
            notes = about.to_csv(header=False, na_rep="nan").encode().splitlines()
            for note, (start, stop) in zip(notes, pairwise(tracks.offsets), strict=True):
                index, _, rest = note.partition(b",")
                file.write(_csv_lines(index + b",", tracks.values[start:stop], b"," + rest + b"\n"))


def _csv_lines(before: bytes, rows: np.ndarray, after: bytes) -> bytes:
    """A JSON matrix is CSV but for its brackets, and orjson is many times faster than pandas."""
    # It writes NaN as null, and would an infinity, which no track holds.
    matrix = orjson.dumps(np.ascontiguousarray(rows), option=orjson.OPT_SERIALIZE_NUMPY)
    return before + matrix[2:-2].replace(b"null", b"nan").replace(b"],[", after + before) + after
