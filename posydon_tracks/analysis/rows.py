"""Columns for some moments of some binaries, computed when they are asked for."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.channels import channel_name
from posydon_tracks.analysis.columns import (
    ALL_COLUMNS,
    CLOCKS,
    DERIVED,
    IN_TURN,
    INITIAL,
    NO_TEXT,
    PER_BINARY,
    ROLES,
    STARS,
    TEXT_COLUMNS,
    TEXT_VALUES,
    XRAY_COLUMNS,
    split_prefix,
    unknown_column,
)
from posydon_tracks.analysis.xray_model import XrayModel
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.physics.states import BOUND, COMPACT, FAILED_STATE, NOT_LIVING, NS_OR_BH

Column = Any  # An array. Text is a pandas.Categorical in a time series.
Fetch = Callable[[str], Column]
_FETCHED = frozenset({*CLOCKS, *PER_BINARY})
_KNOWN = frozenset(ALL_COLUMNS)
_TIME_ROUNDING = 1e-6  # Enough for a time that was kept in single precision, or written as text.


def choose(mask: Mask, chosen: Column, other: Column) -> Column:
    """`numpy.where`, also for two text columns."""
    if isinstance(chosen, pd.Categorical):
        if not chosen.categories.equals(other.categories):
            words = chosen.categories.union(other.categories)
            chosen, other = chosen.set_categories(words), other.set_categories(words)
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

    `fetch` returns a stored column, a clock or a value per binary, and the others are
    derived from those. With `white_dwarf_donors`, a white dwarf beside a neutron star or black
    hole counts as its donor. `xray_model` gives ``luminosity`` and its kin.
    """

    xray_model = XrayModel()
    _star = 0

    def __init__(
        self, fetch: Fetch, names: Collection[str], white_dwarf_donors: bool = False
    ) -> None:
        self._fetch, self.names, self.white_dwarf_donors = fetch, names, white_dwarf_donors
        self._columns: dict[str, Column] = {}
        self._found: dict[Any, Any] = {}  # The runs of each text column, and tests of them.

    def __getitem__(self, name: str) -> Column:
        name = self.resolve(name)
        if name not in self._columns:
            is_stored = name in self.names or name in _FETCHED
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
        return self.alike(partial(self.of, rows), {*self.names, *self._columns})

    def alike(self, fetch: Fetch, names: Collection[str]) -> "Rows":
        """Return other rows, in which every word means what it means here."""
        rows = Rows(fetch, names, self.white_dwarf_donors)
        rows.xray_model, rows._star = self.xray_model, self._star
        return rows

    def for_star(self, number: int) -> Self:
        """Return a view in which ``star_*`` is star 1 or 2, and ``companion_*`` the other."""
        view = copy.copy(self)
        view._star = number
        return view

    def resolve(self, name: str) -> str:
        """Return the column of star 1 or 2 that a name stands for in a view `for_star`."""
        if not self._star or name in self.names:
            return name
        prefix, quantity = split_prefix("star_SN_type" if name == "SN_type" else name)
        if prefix not in IN_TURN:
            return name
        return f"S{self._star if prefix == 'star' else 3 - self._star}_{quantity}"

    def of(self, rows: NDArray | slice, name: str) -> Column:
        """Return one column on some rows."""
        return self[name][rows]

    def is_one_of(self, name: str, words: Collection[str]) -> Mask:
        """Test a text column. Comparing strings is slow, so each run of one word is tested once."""
        name = self.resolve(name)
        key = name, *words
        if key not in self._found:
            column = self[name]
            if not isinstance(column, np.ndarray):
                # Many times quicker than `isin` on a few rows. A missing word has the code -1.
                fits = [word in words for word in column.categories.tolist()]
                return np.array([*fits, False])[column.codes]
            if name not in self._found:
                edges = np.concatenate([run_starts(column), [True]]).nonzero()[0]
                self._found[name] = column[edges[:-1]].tolist(), edges[1:] - edges[:-1]
            texts, lengths = self._found[name]
            self._found[key] = np.array([text in words for text in texts], bool).repeat(lengths)
        return self._found[key]

    def has_read(self, name: str) -> bool:
        """Say whether a column was asked for, by itself or to derive another."""
        return name in self._columns

    def star_in_role(self, role: str) -> NDArray[np.int8]:
        """Return which star, 1 or 2, has one of the `ROLES` on each row; 0 if neither has."""
        if role in ("heavier", "lighter"):
            number = 1 + (self["S2_mass"] > self["S1_mass"]).view(np.int8)
        else:
            number = self["CO_number" if role.startswith("CO") else "accretor_number"]
        return number if role in ("heavier", "CO", "accretor") else (3 - number) % 3

    def applies(self, name: str) -> Mask:
        """Mark the rows on which a column of `DERIVED` has a meaning."""
        return np.all([self.is_one_of(*test) for test in DERIVED[name].where], axis=0)

    def are_both_living(self) -> Mask:
        """Mark the rows on which neither star is a remnant."""
        return ~(self.is_one_of("S1_state", NOT_LIVING) | self.is_one_of("S2_state", NOT_LIVING))

    def _read(self, name: str) -> Column:
        return self._fetch(name)

    def _derive(self, name: str) -> Column:
        if name in DERIVED:
            derived = DERIVED[name]
            with np.errstate(divide="ignore", invalid="ignore"):
                column = derived.formula(*(self[one] for one in derived.inputs))
            return blank(column, ~self.applies(name)) if derived.where else column
        if name in XRAY_COLUMNS:
            for field, column in self.xray_model.on_any_rows(self)._asdict().items():
                if field not in self.names:
                    self._columns.setdefault(field, column)
            return self._columns[name]
        if name == "CO_number":
            return self._compact_star(beside_white_dwarf=True)
        if name == "accretor_number":
            return self._accretor()
        if name == "SN_number":
            return np.sum([self.is_one_of(f"{star}_state", NS_OR_BH) for star in STARS], axis=0)
        role, quantity = split_prefix(name)
        if role not in ROLES or not (f"S1_{quantity}" in self or name in _KNOWN):
            raise unknown_column(name, self.names)
        first, second = self[f"S1_{quantity}"], self[f"S2_{quantity}"]
        number = self.star_in_role(role)
        column, absent = choose(number == 1, first, second), number == 0
        return blank(column, absent) if absent.any() else column

    def _accretor(self) -> NDArray[np.int8]:
        """Return 1 or 2 for a compact object in orbit with a star, or a star that gains mass."""
        number = self._compact_star(self.white_dwarf_donors) * self.is_one_of("state", BOUND)
        living = self.are_both_living()
        number[living & self.is_one_of("state", ["RLO1"])] = 2
        number[living & self.is_one_of("state", ["RLO2"])] = 1
        if (contact := living & self.is_one_of("state", ["contact"])).any():
            # As in POSYDON, the star that overfills its lobe more is the donor.
            second_donates = self["S2_roche_filling"] > self["S1_roche_filling"]
            number[contact] = 2 - second_donates[contact]
        return number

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
    `oneline` gives a column of that table for these binaries, if there is such a table.
    """

    written_steps: pd.Categorical | None = None
    oneline: Callable[[str], NDArray] | None = None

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
        if name in PER_BINARY and name not in self.names:
            return self._on_every_row(name, self._once_per_binary(name))
        column = self._fetch(name)
        if name in ("S1_log_R", "S2_log_R") and (column == 0).any():
            # POSYDON writes 0 for the radius that it does not yet know at birth.
            return blank(column, (column == 0) & self.is_birth)
        return column

    def _once_per_binary(self, name: str) -> NDArray:
        if name in INITIAL:
            return self[name.removesuffix("_i")][self.is_first]
        if name == "channel":
            return self._channels()
        if self.oneline is None:
            raise unknown_column(name)
        return self.oneline(name)

    def _channels(self) -> NDArray:
        first = np.flatnonzero(self.is_first)
        grid = [np.asarray(self[f"{k}_HMS_HMS"][first]) for k in ("interp_class", "mt_history")]
        rows = np.flatnonzero(~(pd.isna(self["event"]) | self.is_one_of("event", NO_TEXT)))
        events, starts = np.asarray(self["event"][rows]).tolist(), np.searchsorted(rows, first)
        lives = (events[start:stop] for start, stop in pairwise([*starts.tolist(), len(rows)]))
        return np.array(list(map(channel_name, lives, *grid)), dtype=object)

    def _on_every_row(self, name: str, values: NDArray) -> Column:
        """Repeat one value per binary on its rows, with text of the same type as other text."""
        owner = np.cumsum(self.is_first) - 1
        if name not in TEXT_COLUMNS:
            return np.asarray(values, dtype=float)[owner]
        texts = values.astype(str)
        if isinstance(self["state"], np.ndarray):
            return texts.astype(object)[owner]
        words = {*TEXT_VALUES.get(name, ()), *np.unique(texts).tolist()} - {*NO_TEXT}
        dtype = pd.CategoricalDtype(sorted(words))
        return pd.Categorical.from_codes(dtype.categories.get_indexer(texts)[owner], dtype=dtype)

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
