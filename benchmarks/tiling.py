"""Large population files, made by repeating the histories of a small one."""

import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import tables

from posydon_sampling import Prior
from posydon_tracks.common.populations.tables import record_columns

_INDEX_BYTES = 8


def repeat(source: Path, path: Path, copies: int) -> None:
    """Write a default population's binaries many times over, each time with new indices."""
    with pd.HDFStore(source, "r") as small, pd.HDFStore(path, "w", complevel=1) as large:
        small.root._f_copy_children(large.root, recursive=True)
        fast = tables.Filters(1, "zlib")
        small.root.oneline._f_copy(large.root, overwrite=True, recursive=True, filters=fast)
        storer, prior, mass = large.get_storer("oneline"), Prior(), 0.0
        records, rng = storer.table.read(), np.random.default_rng(0)
        storer.table.truncate(0)
        for _ in range(copies):
            # Repeated initial values would be refused as a list of chosen binaries.
            initial = prior.transform(rng.random((len(records), prior.n_dim)))
            for name in ("S1_mass", "S2_mass", "orbital_period"):
                record_columns(storer, records)[f"{name}_i"][:] = initial[name]
            mass += np.sum([initial["S1_mass"], initial["S2_mass"]])
            storer.table.append(records)
            records["index"] += len(records)
        masses = (small["mass_per_metallicity"] * copies).assign(simulated_mass=mass)
        large.put("mass_per_metallicity", masses, format="table")
    with h5py.File(path, "r+") as file:
        _repeat_chunks(file["history/table"], copies, len(records))


def _repeat_chunks(table: h5py.Dataset, copies: int, n_binaries: int) -> None:
    """Compress the rows once. HDF5 shuffles a chunk so that its indices come first."""
    (size,), rows = table.chunks, table[:]
    rows = np.r_[rows, rows[-1:].repeat(-len(rows) % size)]  # The last row fills the last chunk.
    chunks = rows.view(np.uint8).reshape(-1, size, rows.itemsize)
    rests = [chunk[:, _INDEX_BYTES:].T.tobytes() for chunk in chunks]
    deflated = [zlib.compress(rest, table.compression_opts, wbits=-15) for rest in rests]
    length = _INDEX_BYTES * size
    header = b"\x78\x9c" + struct.pack("<BHH", 0, length, length ^ 0xFFFF)  # A stored block.
    table.resize((copies * len(rows),))
    table.attrs["NROWS"] = np.int64(len(table))
    for copy in range(copies):
        indices = (rows["index"] + copy * n_binaries).view(np.uint8).reshape(-1, size, _INDEX_BYTES)
        for number, own in enumerate(indices):
            start = own.T.tobytes()
            checksum = struct.pack(">I", zlib.adler32(rests[number], zlib.adler32(start)))
            place = copy * len(rows) + number * size
            table.id.write_direct_chunk((place,), header + start + deflated[number] + checksum)
