"""Columns for some moments of some binaries, computed when they are asked for."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.columns import ALL_COLUMNS, CLOCKS, DERIVED, ROLES, unknown_column
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.physics.states import BOUND, COMPACT, FAILED_STATE, NOT_LIVING, NS_OR_BH

Column = Any  # An array. Text is a pandas.Categorical in a time series.
Fetch = Callable[[str], Column]
_TIME_ROUNDING = 1e-6  # Enough for a time that was kept in single precision, or written as text.


def choose(mask: Mask, chosen: Column, other: Column) -> Column:
    """`numpy.where`, also for two text columns of one chunk."""
    if isinstance(chosen, pd.Categorical):
        codes = np.where(mask, chosen.codes, other.codes)
        return pd.Categorical.from_codes(codes, dtype=chosen.dtype)
    return np.where(mask, chosen, other)


def blank(column: Column, mask: Mask) -> Column:
    """Return `column` with missing values where the mask holds; in an array of text, with ''."""
    if isinstance(column, np.ndarray):
        return np.where(mask, "" if column.dtype.kind in "OU" else np.nan, column)
    column = column.copy()
    column[mask] = np.nan
    return column


def to_frame(columns: Mapping[str, Column], index: NDArray) -> pd.DataFrame:
    """Return a frame like POSYDON's: text as plain strings, indexed by ``binary_index``."""
    plain = {name: np.asarray(column) for name, column in columns.items()}
    return pd.DataFrame(plain, index=pd.Index(index, name="binary_index"))


class Rows(Mapping[str, Column]):
    """Gives ``rows[name]`` for every column of the table; iterating gives the stored `names`.

    `fetch` returns a stored column or a clock, and the others are derived from those. With
    `white_dwarf_donors`, a white dwarf beside a neutron star or black hole counts as its donor.
    """

    def __init__(
        self, fetch: Fetch, names: Collection[str], white_dwarf_donors: bool = False
    ) -> None:
        self._fetch, self.names, self.white_dwarf_donors = fetch, names, white_dwarf_donors
        self._columns: dict[str, Column] = {}
        self._found: dict[Any, Any] = {}  # The runs of each text column, and tests of them.

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            is_stored = name in self.names or name in CLOCKS
            self._columns[name] = self._read(name) if is_stored else self._derive(name)
        return self._columns[name]

    def __setitem__(self, name: str, column: Column) -> None:
        self._columns[name] = column

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: NDArray) -> "Rows":
        """Return some of these rows."""
        return Rows(partial(self.of, rows), {*self.names, *self._columns})

    def of(self, rows: NDArray | slice, name: str) -> Column:
        """Return one column on some rows."""
        return self[name][rows]

    def is_one_of(self, name: str, words: Collection[str]) -> Mask:
        """Test a text column. Comparing strings is slow, so each run of one word is tested once."""
        key = name, *words
        if key not in self._found:
            column = self[name]
            if not isinstance(column, np.ndarray):
                return column.isin(words)
            if name not in self._found:
                edges = np.concatenate([run_starts(column), [True]]).nonzero()[0]
                self._found[name] = column[edges[:-1]].tolist(), edges[1:] - edges[:-1]
            texts, lengths = self._found[name]
            self._found[key] = np.array([text in words for text in texts], bool).repeat(lengths)
        return self._found[key]

    def _read(self, name: str) -> Column:
        return self._fetch(name)

    def _derive(self, name: str) -> Column:
        if name in DERIVED:
            inputs, formula = DERIVED[name]
            with np.errstate(divide="ignore", invalid="ignore"):
                return formula(*(self[one] for one in inputs))
        if name == "CO_number":
            return self._compact_star(beside_white_dwarf=True)
        if name == "accretor_number":
            return self._compact_star(self.white_dwarf_donors) * self.is_one_of("state", BOUND)
        role, _, quantity = name.partition("_")
        if role not in ROLES or not (f"S1_{quantity}" in self or name in ALL_COLUMNS):
            raise unknown_column(name, self.names)
        first, second = self[f"S1_{quantity}"], self[f"S2_{quantity}"]
        if role in ("lighter", "donor"):
            first, second = second, first
        if role in ("heavier", "lighter"):
            return choose(self["S2_mass"] > self["S1_mass"], second, first)
        number = self["CO_number" if role == "CO" else "accretor_number"]
        column, absent = choose(number == 1, first, second), number == 0
        return blank(column, absent) if absent.any() else column

    def _compact_star(self, beside_white_dwarf: bool) -> NDArray[np.int8]:
        """Return 1 or 2 for a compact object whose companion is alive, and otherwise 0."""
        found = []
        for own, other in (("S1_state", "S2_state"), ("S2_state", "S1_state")):
            is_it = self.is_one_of(own, COMPACT) & ~self.is_one_of(other, NOT_LIVING)
            if beside_white_dwarf:
                is_it |= self.is_one_of(own, NS_OR_BH) & self.is_one_of(other, ["WD"])
            found.append(is_it.view(np.int8))
        return found[0] + 2 * found[1]


class Histories(Rows):
    """The stored rows of whole binaries, each binary's together and in order.

    `binary` says whose each row is, in ascending numbers from 0 on, and `index` is the number by
    which the user knows it. `written_steps` is the stored ``step_names``, if the steps are known.
    """

    written_steps: pd.Categorical | None = None

    def __init__(self, fetch: Fetch, names: Collection[str], binary: NDArray[np.intp]) -> None:
        super().__init__(fetch, names)
        self.binary = self.index = binary

    @cached_property
    def is_first(self) -> Mask:
        """Which rows open a history."""
        return run_starts(self.binary)

    @cached_property
    def is_last(self) -> Mask:
        """Which rows close a history."""
        return np.concatenate([self.is_first[1:], self.is_first[:1]])

    @cached_property
    def is_birth(self) -> Mask:
        """Which rows hold initial conditions."""
        marks = {"step_names": "initial_cond", "event": "ZAMS"}
        found = [self[name] == mark for name, mark in marks.items() if name in self]
        return np.any(found, axis=0) & self.is_first

    @cached_property
    def out_of_order(self) -> Mask:
        """Which rows have a time that is NaN or runs backwards; that of a failure is not used."""
        time = np.asarray(self._fetch("time"), dtype=float)
        before = np.where(self.is_first, time, np.concatenate([time[:1], time[:-1]]))
        wrong = ~np.isfinite(time) | (time < before - _TIME_ROUNDING * np.abs(before))
        return wrong & (self["state"] != FAILED_STATE) if wrong.any() and "state" in self else wrong

    def describe_time(self, row: int) -> str:
        """Say what is wrong on a row that is `out_of_order`."""
        time = self._fetch("time")
        if self.is_first[row]:
            return f"starts at a time of {time[row]:.4g} yr"
        return f"goes from a time of {time[row - 1]:.7g} to {time[row]:.7g} yr"

    def _read(self, name: str) -> Column:
        if name == "age":
            return self._time_since(self.is_first)
        if name == "inspiral_time":
            begun = self.is_one_of("S1_state", COMPACT) & self.is_one_of("S2_state", COMPACT)
            return blank(self._time_since(begun), ~begun)
        column = self._fetch(name)
        if name in ("S1_log_R", "S2_log_R") and (column == 0).any():
            # POSYDON writes 0 for the radius that it does not yet know at birth.
            return blank(column, (column == 0) & self.is_birth)
        return column

    def _time_since(self, marked: Mask) -> Floats:
        """Return the years since each binary's first marked row."""
        start = np.full(self.binary.max(initial=0) + 1, np.inf)
        with np.errstate(invalid="ignore"):
            np.minimum.at(start, self.binary[marked], self["time"][marked])
            return self["time"] - start[self.binary]


def run_starts(values: NDArray) -> Mask:
    """Mark each value that differs from the one before it, and the first."""
    starts = np.empty(len(values), dtype=bool)
    starts[:1], starts[1:] = True, values[1:] != values[:-1]
    return starts
