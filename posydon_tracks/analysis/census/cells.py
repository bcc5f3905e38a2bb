"""The cells of a census: one for each label and each place along its axes.

A *label* is a tuple with a value of each column that the census is split by. Labels are numbered as
they turn up. The axes are known from the start: groups, metallicities, ages and bins. One that is
added up has one more place, its last, for the total.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.rows import Column
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.errors import InputError

Indices = NDArray[np.intp]

TOTAL = object()
"""Stands for all values of a split."""
MISSING = "none"
"""The label where a column has no value."""
MOST_CELLS, MOST_LABELS = 4_000_000, 5000


@dataclass(frozen=True)
class Axis:
    """The `values` along an axis; with `ends`, the starts of ranges. None hides it."""

    name: str
    values: NDArray | None
    ends: Floats | None = None

    def __len__(self) -> int:
        return 1 if self.values is None else len(self.values)

    def place_of(self, value: Any) -> int:
        """Return the place of a value, or of the first range that holds it."""
        assert self.values is not None
        if self.values.dtype.kind != "f" or isinstance(value, str):
            matches = np.array([one == value for one in self.values.tolist()])
        elif self.ends is None:
            matches = np.isclose(self.values, value, rtol=1e-6, atol=0)
        else:
            matches = (self.values <= value) & (value < self.ends)
        if not matches.any():
            raise InputError(f"No row of the census has the {self.name} {value!r}.")
        return int(matches.argmax())


class Cells:
    """Numbers the cells of the columns `by` and the `axes`, with totals for those `summed`."""

    def __init__(self, by: Sequence[str], axes: Sequence[Axis], summed: Collection[str]) -> None:
        self.by, self.axes = list(by), list(axes)
        self.shape = tuple(len(a) + (a.name in summed and a.values is not None) for a in axes)
        self.strides = [prod(self.shape[number + 1 :]) for number in range(len(axes))]
        self.per_label = prod(self.shape)
        self.labels: dict[tuple, int] = {}

    def __len__(self) -> int:
        return len(self.labels) * self.per_label

    def first_cell(self, label: tuple) -> int:
        """Return the first cell of a label, which may be a new one."""
        number = self.labels.setdefault(label, len(self.labels))
        if len(self.labels) > MOST_LABELS:
            raise InputError(
                f"{', '.join(self.by)} has over {MOST_LABELS:,} values. Put a column of numbers "
                "in `bins`, not in `by`."
            )
        if len(self) > MOST_CELLS:
            raise InputError(f"The census would have over {MOST_CELLS:,} rows. Split it less.")
        return number * self.per_label

    def first_cells(self, columns: Sequence[Column], n_rows: int) -> Indices | int:
        """Return the first cell of each row's label, given its values of `by`."""
        if not columns:
            return self.first_cell(())
        key = np.zeros(n_rows, np.intp)
        for column in columns:
            codes, values = pd.factorize(column)
            key, distinct = pd.factorize(key * (len(values) + 1) + codes + 1)
        example = np.empty(len(distinct), np.intp)
        example[key] = np.arange(n_rows)
        labels = zip(*(np.asarray(column[example]).tolist() for column in columns), strict=True)
        cells = [
            self.first_cell(tuple(MISSING if pd.isna(one) or one == "" else one for one in label))
            for label in labels
        ]
        return np.array(cells, np.intp)[key]

    def moved(self, cells: Indices, to: Mapping[str, Any]) -> Indices:
        """Return the cells that differ from these in having the values `to`, or their `TOTAL`."""
        number, place = np.divmod(cells, self.per_label)
        for axis, size, stride in zip(self.axes, self.shape, self.strides, strict=True):
            if axis.name in to and axis.values is not None:
                wanted = len(axis) if to[axis.name] is TOTAL else axis.place_of(to[axis.name])
                place += stride * (wanted - place // stride % size)
        labels, first = list(self.labels), np.zeros(len(self.labels), np.intp)
        for used in np.flatnonzero(np.bincount(number)):
            label = map(to.get, self.by, labels[used])
            first[used] = self.first_cell(tuple(label))
        return first[number] + place
