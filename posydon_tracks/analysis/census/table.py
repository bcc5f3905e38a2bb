"""The table that a census returns."""

from typing import Any

import numpy as np
import pandas as pd

from posydon_tracks.analysis.census.cells import TOTAL, Axis, Cells
from posydon_tracks.analysis.census.question import ALL, Question
from posydon_tracks.analysis.census.sums import Sums
from posydon_tracks.common.arrays import Floats

_PARTS = ("error", "low", "high")
RESULT_COLUMNS = (
    *("is_total", "number", *_PARTS, "effective_binaries", "binaries"),
    *(name + part for name in ("fraction", "ratio") for part in ("", *(f"_{p}" for p in _PARTS))),
)


def to_table(question: Question, cells: Cells, sums: Sums, most: Floats) -> pd.DataFrame:
    """Return a row for each wanted cell of the labels that were seen, listed, or are all totals."""
    always = [*question.labels, (TOTAL,) * len(cells.by)]
    listed = [cells.first_cell(label) // cells.per_label for label in always]
    found, binaries = sums.estimates(most)
    labels = list(cells.labels)
    shown = sorted({*listed, *np.flatnonzero(sums.is_seen())}, key=lambda k: _order(labels[k]))
    label, *places = np.indices((len(shown), *cells.shape)).reshape(len(cells.shape) + 1, -1)

    columns: dict[str, Any] = {}
    summed = {}
    for position, name in enumerate(cells.by):
        values = [labels[number][position] for number in shown]
        summed[name] = np.array([value is TOTAL for value in values])[label]
        columns[name] = np.array([ALL if one is TOTAL else one for one in values], object)[label]
    for axis, place in zip(cells.axes, places, strict=True):
        if axis.values is not None:
            summed[axis.name] = place == len(axis)
            columns |= {name: values[place] for name, values in _columns(axis).items()}
    wanted = np.zeros(len(label), dtype=bool)
    for names in question.totals:
        is_kind = [is_summed == (name in names) for name, is_summed in summed.items()]
        wanted |= np.all(is_kind, axis=0)
    if any(question.totals):
        columns["is_total"] = np.any(list(summed.values()), axis=0)

    cell = np.ravel_multi_index([np.array(shown)[label], *places], (len(labels), *cells.shape))
    for name, estimate in found.items():
        columns[name] = estimate.value.ravel()[cell]
        for part in _PARTS:
            key = part if name == "number" else f"{name}_{part}"
            columns[key] = getattr(estimate, part).ravel()[cell]
        if name == "number":
            columns["effective_binaries"] = estimate.effective_binaries.ravel()[cell]
            columns["binaries"] = binaries[cell].astype(np.int64)
    return pd.DataFrame({name: values[wanted] for name, values in columns.items()}).infer_objects()


def _order(label: tuple) -> list[tuple]:
    """Sort numbers before text, and totals last."""
    return [
        (2, "") if one is TOTAL else (1, one) if isinstance(one, str) else (0, one) for one in label
    ]


def _columns(axis: Axis) -> dict[str, np.ndarray]:
    """Return what describes each place along an axis, and then its total."""
    assert axis.values is not None
    if axis.ends is not None:
        return {
            f"{axis.name}_min": np.r_[axis.values, axis.values.min()],
            f"{axis.name}_max": np.r_[axis.ends, axis.ends.max()],
        }
    return {axis.name: np.append(axis.values, np.nan if axis.values.dtype.kind == "f" else ALL)}
