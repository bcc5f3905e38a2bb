"""History rows of a batch of binaries, with derived columns computed on first use."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from posydon_sampling.targets.names import ROLES, STARS, TEXT_COLUMNS
from posydon_tracks.base.arrays import Columns, Mask
from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.constants import log_temperature
from posydon_tracks.physics.states import COMPACT, FAILED_STATE, NS_OR_BH
from posydon_tracks.physics.time_order import TimeOrderError, describe_time, out_of_order


def _as_array(column: Any) -> np.ndarray:
    """Take an array or a Series, whose missing text (`pandas.NA`) cannot be compared."""
    if hasattr(column, "to_numpy") and column.dtype.kind == "O":
        return column.to_numpy(dtype=object, na_value=None)
    return np.asarray(column)


class Histories(Columns):
    """Rows of one or more binaries, each binary's together and in order of time.

    Parameters
    ----------
    rows : mapping of str to ndarray, shape (n_rows,)
        History columns under POSYDON's names.
    binary : ndarray of int, shape (n_rows,)
        The binary that each row belongs to, ascending.
    part : slice
        The rows to use, of which `binary` speaks.
    """

    def __init__(self, rows: Columns, binary: np.ndarray, part: slice = slice(None)) -> None:
        self._rows, self._part = rows, part
        self._columns: dict[str, np.ndarray] = {}
        self._matches: dict[tuple[str, str], Mask] = {}
        self.binary = binary

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._columns:
            if name in self._rows:
                self._columns[name] = _as_array(self._rows[name])[self._part]
                if name == "time":
                    self._require_time_order()
            else:
                with np.errstate(divide="ignore", invalid="ignore"):
                    self._columns[name] = self._derive(name)
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def is_one_of(self, name: str, words: Collection[str]) -> Mask:
        """Test a text column. Comparing text is slow, so each word is looked for only once."""
        found = np.zeros(len(self.binary), dtype=bool)
        for word in words:
            if (name, word) not in self._matches:
                self._matches[name, word] = self[name] == word
            found |= self._matches[name, word]
        return found

    def is_last(self) -> np.ndarray:
        """Mark each binary's last row."""
        return np.diff(self.binary, append=-1) != 0

    def split(self) -> Iterator[tuple[slice, "Histories"]]:
        """Yield each binary's place among the rows, and its own history."""
        stops = np.flatnonzero(self.is_last()) + 1
        if len(stops) == 1:
            yield slice(None), self
            return
        for start, stop in zip(np.r_[0, stops[:-1]], stops, strict=False):
            part = slice(start, stop)
            yield part, Histories(self, self.binary[part], part)

    def _require_time_order(self) -> None:
        time = np.asarray(self._columns["time"], dtype=float)
        is_first = np.diff(self.binary, prepend=-1) != 0
        for row in np.flatnonzero(out_of_order(time, is_first)).tolist():
            if "state" not in self or self["state"][row] != FAILED_STATE:
                del self._columns["time"]
                raise TimeOrderError(
                    f"A history {describe_time(time, is_first, row)}, so a target that reads the "
                    "time cannot judge it."
                )

    def _derive(self, name: str) -> np.ndarray:
        prefix, _, quantity = name.partition("_")
        if prefix in ROLES:
            return self._by_role(prefix, quantity)
        if prefix in STARS and quantity == "log_Teff":
            return log_temperature(self[f"{prefix}_log_L"], self[f"{prefix}_log_R"])
        match name:
            case "total_mass":
                return np.nansum([self["S1_mass"], self["S2_mass"]], axis=0)
            case "chirp_mass":
                return (self["S1_mass"] * self["S2_mass"]) ** 0.6 / self["total_mass"] ** 0.2
            case "mass_ratio":
                return self["lighter_mass"] / self["heavier_mass"]
            case "V_sys":
                return np.linalg.norm([self[f"V_sys_{axis}"] for axis in "xyz"], axis=0)
            case "delay_time":
                return self._time_since(np.ones(len(self.binary), dtype=bool))
            case "inspiral_time":
                first, second = (self.is_one_of(f"{star}_state", COMPACT) for star in STARS)
                return self._time_since(first & second)
        raise InputError(f"The target needs the column {name!r}, which the histories do not have.")

    def _by_role(self, role: str, quantity: str) -> np.ndarray:
        """Take a star's column from whichever star has this role on each row."""
        if role in ("heavier", "lighter"):
            is_second = self["S2_mass"] > self["S1_mass"]
            is_first = ~is_second
        else:
            first, second = (self._compactness(star) for star in STARS)
            is_first, is_second = first > second, second > first
        if role in ("lighter", "donor"):
            is_first, is_second = is_second, is_first
        missing = "" if f"S1_{quantity}" in TEXT_COLUMNS else np.nan
        otherwise = np.where(is_second, self[f"S2_{quantity}"], missing)
        return np.where(is_first, self[f"S1_{quantity}"], otherwise)

    def _compactness(self, star: str) -> np.ndarray:
        """Return 0 for a living star, 1 for a white dwarf, 2 for a neutron star or black hole."""
        has_state = partial(self.is_one_of, f"{star}_state")
        compactness = has_state(["WD"]) + 2.0 * has_state(NS_OR_BH)
        return np.where(has_state(["massless_remnant"]), np.nan, compactness)

    def _time_since(self, begun: np.ndarray) -> np.ndarray:
        """Return the time since each binary's first row in `begun`, and NaN off those rows."""
        time = self["time"]
        start = np.full(self.binary.max(initial=0) + 1, np.inf)
        np.minimum.at(start, self.binary[begun], time[begun])
        return np.where(begun, time - start[self.binary], np.nan)
