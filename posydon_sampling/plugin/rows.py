"""A `BinaryStar`'s history as the rows that targets judge, whichever columns are saved."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from posydon_tracks.analysis.columns import SCALARS, SIMULATED_COLUMNS, TEXT_COLUMNS, split_prefix
from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.physics.columns import swap_stars

_KNOWN = frozenset(SIMULATED_COLUMNS)


def binary_rows(binary: Any) -> Columns:
    """Return ``{column: array}`` for a binary, with the track rows that thinning dropped."""
    return _BinaryRows(binary)


class _BinaryRows(Columns):
    """Converts a column only when a target asks for it."""

    def __init__(self, binary: Any) -> None:
        self._binary = binary
        self._time = np.array(binary.time_history, dtype=float)
        self._phases = [
            self._in_saved_order(phase)
            for phase in getattr(binary, "unthinned_rows", ())
            if phase["time"][-1] > phase["time"][0]
        ]

    def __contains__(self, name: object) -> bool:
        return name in _KNOWN

    def __iter__(self) -> Iterator[str]:
        return iter(SIMULATED_COLUMNS)

    def __len__(self) -> int:
        return len(SIMULATED_COLUMNS)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in _KNOWN:
            raise KeyError(name)
        saved = self._saved(name)
        parts, done = [], 0
        for phase in self._phases:
            time = phase["time"]
            parts.append(saved[done : np.searchsorted(self._time, time[0], side="right")])
            # The phase's last row is the one that POSYDON appended.
            done = int(np.searchsorted(self._time, time[-1]))
            if name in phase:
                parts.append(np.asarray(phase[name][:-1], dtype=saved.dtype))
            elif name == "event":
                parts.append(np.full(len(time) - 1, None))
            else:
                parts.append(saved[np.searchsorted(self._time, time[:-1], side="right") - 1])
        return np.concatenate([*parts, saved[done:]])

    def _in_saved_order(self, phase: Columns) -> Columns:
        """Follow POSYDON's merger step, which may swap the two stars' whole histories."""
        if self._binary.state != "merged":
            return phase
        row = np.searchsorted(self._time, phase["time"][0], side="right") - 1
        first, second = (
            abs(star.mass_history[row] - phase["S1_mass"][0])
            for star in (self._binary.star_1, self._binary.star_2)
        )
        if second < first:
            return {swap_stars(name): column for name, column in phase.items()}
        return phase

    def _saved(self, name: str) -> np.ndarray:
        binary = self._binary
        prefix, quantity = split_prefix(name)
        owner = {"S1": binary.star_1, "S2": binary.star_2, "": binary}[prefix]
        dtype = object if name in TEXT_COLUMNS else float
        if name in SCALARS:
            return np.array([getattr(owner, quantity, None)] * len(self._time), dtype=dtype)
        if name.startswith("V_sys_"):
            axis = "xyz".index(name[-1])
            return np.array([speed[axis] for speed in binary.V_sys_history], dtype=float)
        column = np.array(getattr(owner, f"{quantity}_history"), dtype=dtype)
        if quantity == "log_R" and binary.event_history[0] == "ZAMS":
            column[0] = np.nan  # a placeholder, not a radius
        return column
