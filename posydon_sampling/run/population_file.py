"""Outcomes written as an ordinary POSYDON population file, a part at a time."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.simulator import Outcomes
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.hdf5 import open_hdf5
from posydon_tracks.common.populations.tables import decoded
from posydon_tracks.common.stores import write_store

DESCRIPTION = "sampling_description"
FAILURES = "sampling_failures"
OWN_TABLES = frozenset(
    {"history", "oneline", "ini_parameters", "mass_per_metallicity", "history_lengths"}
    | {DESCRIPTION, FAILURES}
)
VERSION = 1

Part = tuple[Outcomes, Mapping[str, Any]]


def write_population(
    path: PathLike,
    parts: Iterable[Part],
    small_tables: Mapping[str, pd.DataFrame],
    text_widths: Mapping[str, int],
    description: Mapping[str, Any] | None,
) -> None:
    """Write the file atomically.

    Parameters
    ----------
    parts : iterable of (Outcomes, dict)
        Binaries in order, with further oneline columns. All parts have the same fields.
    small_tables : dict of DataFrame
        ``ini_parameters`` and ``mass_per_metallicity``.
    text_widths : dict
        The least width of text columns, so that POSYDON can append to them.
    description : dict or None
        The run's seed, settings and versions.
    """
    with write_store(path, complevel=1, complib="zlib") as store:
        _append_parts(store, parts, text_widths)
        for name, table in small_tables.items():
            store.append(name, table)
        if description is not None:
            text = json.dumps({**description, "format_version": VERSION}).encode()
            store.root._v_file.create_array("/", DESCRIPTION, np.frombuffer(text, np.uint8))


def read_description(path: PathLike) -> dict[str, Any] | None:
    """Return the seed, settings and versions that `run` saved in a file, or None."""
    with open_hdf5(path) as file:
        if DESCRIPTION not in file:
            return None
        description = dict(json.loads(file[DESCRIPTION][()].tobytes()))
    if description["format_version"] > VERSION:
        raise InputError(
            f"{path} describes its run in format version {description['format_version']}, and "
            f"this release reads up to version {VERSION}. Upgrade posydon-plugins."
        )
    return description


def _append_parts(
    store: pd.HDFStore, parts: Iterable[Part], text_widths: Mapping[str, int]
) -> None:
    for outcomes, columns in parts:
        summary = outcomes.summary
        index = summary["index"]
        for name, table, owners, more in (
            ("history", outcomes.history, np.repeat(index, summary["n_rows"]), {}),
            ("oneline", outcomes.oneline, index, columns),
            (
                FAILURES,
                outcomes.errors.view([("error", outcomes.errors.dtype)]),
                index[summary["failed"]],
                {},
            ),
        ):
            frame = pd.DataFrame(
                {field: decoded(table[field]) for field in table.dtype.names or ()} | dict(more),
                index=pd.Index(owners, name="binary_index"),
            )
            widths = {
                field: max(table.dtype[field].itemsize, text_widths.get(field, 0))
                for field in table.dtype.names or ()
                if table.dtype[field].kind == "S"
            }
            store.append(name, frame, min_itemsize=widths, index=False)
    for name in ("history", "oneline"):
        store.create_table_index(name, columns=["index"])


def mass_table(config: RunConfig, points: np.ndarray) -> pd.DataFrame:
    """Return the plain sums of the drawn masses, as POSYDON stores them."""
    single = binaries = 0.0
    for part in np.array_split(points, len(points) // 50_000 + 1):
        initial = config.prior.transform(part)
        single += initial["S1_mass"][np.isnan(initial["S2_mass"])].sum()
        binaries += np.nansum(initial["S1_mass"] + initial["S2_mass"])
    return pd.DataFrame(
        {
            "simulated_mass": single + binaries,
            "simulated_mass_single": single,
            "simulated_mass_binaries": binaries,
            "number_of_systems": len(points),
        },
        index=pd.Index([config.metallicity], name="metallicity"),
    )
