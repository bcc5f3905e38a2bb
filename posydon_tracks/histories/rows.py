"""Columns for some moments of some binaries, computed when they are asked for."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.histories.chunks import Chunk, Column
from posydon_tracks.physics.constants import log_temperature, separation_from_period
from posydon_tracks.physics.states import BOUND, COMPACT, NOT_LIVING


def choose(mask: NDArray[np.bool_], chosen: Column, other: Column) -> Column:
    """`numpy.where`, also for two text columns of one chunk."""
    if isinstance(chosen, pd.Categorical):
        codes = np.where(mask, chosen.codes, other.codes)
        return pd.Categorical.from_codes(codes, dtype=chosen.dtype)
    return np.where(mask, chosen, other)


def blank(column: Column, mask: NDArray[np.bool_]) -> Column:
    """Return `column` with missing values where the mask holds."""
    column = column.copy()
    column[mask] = np.nan
    return column


def to_frame(columns: Mapping[str, Column], index: NDArray) -> pd.DataFrame:
    """Return a frame like POSYDON's: text as plain strings, indexed by ``binary_index``."""
    plain = {name: np.asarray(column) for name, column in columns.items()}
    return pd.DataFrame(plain, index=pd.Index(index, name="binary_index"))


class Rows:
    """Gives ``rows[name]`` for every history column, and for some that follow from them.

    These are ``age``, ``separation``, ``S1_log_Teff`` and ``S2_log_Teff``. In a bound pair of a
    compact object and a star, ``accretor_*`` and ``donor_*`` stand for ``S1_*`` or ``S2_*``;
    elsewhere they are missing. Text comes as a `pandas.Categorical`, numbers as an array.
    """

    def __init__(self, fetch: Callable[[str], Column], stored: Iterable[str]) -> None:
        self._fetch = fetch
        self._stored = set(stored)
        self._columns: dict[str, Column] = {}

    @classmethod
    def of(cls, chunk: Chunk, rows: NDArray | slice = slice(None)) -> "Rows":
        """Return stored rows, as POSYDON wrote them."""
        return cls(lambda name: stored_column(chunk, name)[rows], chunk.names)

    def take(self, rows: NDArray) -> "Rows":
        """Return some of these rows."""
        return Rows(lambda name: self[name][rows], {*self._stored, *self._columns})

    def __setitem__(self, name: str, column: Column) -> None:
        self._columns[name] = column

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._fetch(name) if name in self._stored else self._derive(name)
        return self._columns[name]

    def _derive(self, name: str) -> Column:
        role, _, quantity = name.partition("_")
        if name == "accretor_number":
            return accretor_number(self["state"], self["S1_state"], self["S2_state"])
        if role in ("accretor", "donor"):
            number = self["accretor_number"]
            first = (number == 1) == (role == "accretor")
            return blank(choose(first, self[f"S1_{quantity}"], self[f"S2_{quantity}"]), number == 0)
        if name == "separation":
            total_mass = self["S1_mass"] + self["S2_mass"]
            return separation_from_period(total_mass, self["orbital_period"])
        if quantity == "log_Teff":
            return log_temperature(self[f"{role}_log_L"], self[f"{role}_log_R"])
        return self._fetch(name)


def stored_column(chunk: Chunk, name: str) -> Column:
    """Return a whole column of a chunk, with ``age`` and with every row's step named."""
    if name == "age":
        return chunk.age
    if name == "step_names":
        return chunk.step
    if name in ("S1_log_R", "S2_log_R"):
        # POSYDON writes 0 for the radius that it does not yet know at birth.
        return blank(chunk[name], (chunk[name] == 0) & chunk.is_birth)
    return chunk[name]


def accretor_number(state: Column, first: Column, second: Column) -> NDArray[np.int_]:
    """Return 1 or 2 for the compact object of a bound pair with a star, and otherwise 0."""
    first_accretes = first.isin(COMPACT) & ~second.isin(NOT_LIVING)
    second_accretes = second.isin(COMPACT) & ~first.isin(NOT_LIVING)
    return state.isin(BOUND) * (first_accretes + 2 * second_accretes)
