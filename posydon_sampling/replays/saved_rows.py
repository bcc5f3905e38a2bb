"""The rows that a binary has in a population file, in the place of those of its replay."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from posydon_sampling.run.simulator import Outcomes
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.populations.tables import open_population


def with_saved_rows(outcomes: Outcomes, source: PathLike, index: int) -> Outcomes:
    """Return one binary's `outcomes` with the rows that it has in `source`, under `index`.

    Columns that the file lacks are NaN, but for the replay's own flags.
    """
    with open_population(source, "history", "oneline") as store:
        history, oneline = (_select(store, name, index) for name in ("history", "oneline"))
    failed = bool(oneline["FAILED"].item())
    summary = outcomes.summary.copy()
    summary["n_rows"], summary["failed"] = len(history), failed
    summary["complete"] = np.all(oneline.get("sampling_complete", True))
    names = outcomes.oneline.dtype.names or ()
    kept = {name: outcomes.oneline[name] for name in names if name.startswith("sampling_")}
    own = oneline.drop(columns=oneline.filter(like="sampling_replay_").columns)
    return Outcomes(
        summary,
        _like(outcomes.oneline, kept | dict(own.items()), 1),
        _like(outcomes.history, dict(history.items()), len(history)),
        np.array([b"Failed in the run"] * failed, "S"),
    )


def _select(store: pd.HDFStore, name: str, index: int) -> pd.DataFrame:
    if store.get_storer(name).is_table:
        return store.select(name, where=f"index == {int(index)}")
    return store[name].loc[[index]]


def _like(table: np.ndarray, columns: Mapping[str, Any], n_rows: int) -> np.ndarray:
    """Return `columns` as a structured array with the fields of `table`."""
    names, arrays = table.dtype.names or (), []
    for name in names:
        kind = table.dtype[name].kind
        values = columns.get(name, np.full(n_rows, np.nan if kind in "fS" else 0))
        if kind == "S":
            arrays.append(np.array([str(value).encode() for value in values]))
        else:
            arrays.append(np.asarray(values, table.dtype[name]))
    return np.asarray(np.rec.fromarrays(arrays, names=list(names)))  # type: ignore[call-overload]
