"""What a binary does between two rows of its history.

A row is the state at the end of the time that leads up to it, and belongs to the step that
covered that time. A supernova or a common envelope takes no time, so it has no interval, and
nothing is interpolated across it. A step that wrote only its end state leaves one *unresolved*
interval, in which most quantities are unknown.
"""

import copy

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.base.arrays import Floats
from posydon_tracks.base.errors import InputError
from posydon_tracks.histories.chunks import Chunk, Column
from posydon_tracks.histories.rows import Rows, blank, choose, stored_column
from posydon_tracks.physics.columns import LG_OVERFLOW, OFF, ON_ABOVE
from posydon_tracks.physics.states import (
    COMPACT,
    ENVELOPE_EVENTS,
    FAILED_STATE,
    NOT_LIVING,
    TRANSFERRING,
)
from posydon_tracks.tracks.between_rows import mean_rate

INSTANT = 1e-3  # yr
INSTANT_STEPS = ("step_SN", "step_CE")
_DETACHED_STEPS = ("step_detached", "step_dco")
_ISOLATED_STEPS = ("step_disrupted", "step_merged", "step_initially_single", "step_isolated")
_STEPS_WITHOUT_TRANSFER = (*_DETACHED_STEPS, *_ISOLATED_STEPS, *INSTANT_STEPS, "step_end")
_ALWAYS_KNOWN = ("time", "age", "step_names", "event", "accretor_number")


class Intervals:
    """The stretches between consecutive rows of a chunk, in order.

    Attributes
    ----------
    row : ndarray of int
        The row of the chunk that ends each interval.
    duration : ndarray
        Years.
    resolved : ndarray of bool
        False where the step wrote only the end of its phase.
    """

    def __init__(self, chunk: Chunk) -> None:
        step = chunk.step
        opens_phase = chunk.is_first | np.r_[True, step.codes[1:] != step.codes[:-1]]
        phase = np.cumsum(opens_phase) - 1
        in_grid = ~step.isin(_STEPS_WITHOUT_TRANSFER)
        alive = chunk["state"] != FAILED_STATE
        # A stock step writes one row, or two with its start; it names only the first.
        named = np.bincount(phase, alive & ~chunk["step_names"].isna())[phase]
        resolved = (np.bincount(phase, alive)[phase] >= 3) | (in_grid & (named >= 2))
        elapsed = np.diff(chunk["time"], prepend=np.nan)
        # A track is joined to the rows of POSYDON before and after it by jumps that take no time.
        inside_track = in_grid & resolved & ~opens_phase & ~np.roll(opens_phase, -1)
        lasts = (elapsed > INSTANT) | (inside_track & (elapsed >= 0))

        self.chunk = chunk
        self.row = np.flatnonzero(alive & ~chunk.is_first & lasts)
        self.duration = elapsed[self.row]
        self.binary = chunk.binary[self.row]
        self.resolved = resolved[self.row]
        self.in_grid = in_grid[self.row]
        self._after_merger = (opens_phase & (step == "step_merged"))[self.row]
        self._ends: dict[str, tuple[Column, Column]] = {}
        self._either_accretor: int | None = None
        self._direction_known = self.resolved

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: NDArray[np.intp]) -> "Intervals":
        """Return some of the intervals, whose columns then cost only as much as they are many."""
        part = copy.copy(self)
        for name in (
            "row",
            "duration",
            "binary",
            "resolved",
            "in_grid",
            "_after_merger",
            "_direction_known",
        ):
            setattr(part, name, getattr(self, name)[which])
        part._ends = {}
        return part

    def at(self, which: NDArray[np.intp], fraction: Floats | float) -> Rows:
        """Return the binaries a `fraction` of the way through the intervals `which`."""
        rows = Rows(lambda name: self._interpolate(name, which, fraction), self.chunk.names)
        if self._either_accretor is not None:
            state, either = rows["state"], self._either_accretor
            by_state = 2 * (state == "RLO1") + (state == "RLO2") + either * (state == "contact")
            rows["accretor_number"] = np.where(self._direction_known[which], by_state, either)
        return rows

    def transfer_between_stars(self) -> list["Intervals"]:
        """Return the intervals in which two living stars may exchange mass, read in three ways.

        In the first neither star is an accretor, as everywhere else. In the other two the star
        that gains mass is, and where the rows do not tell which that is, star 1 or star 2.
        """
        living = ~(
            self.ends("S1_state")[0].isin(NOT_LIVING) | self.ends("S2_state")[0].isin(NOT_LIVING)
        )
        overflows = np.logical_or(*(side.isin(TRANSFERRING) for side in self.ends("state")))
        which = np.flatnonzero(living & (overflows | (self.in_grid & ~self.resolved)))
        part = self[which]
        readings = [copy.copy(part) for _ in range(3)]
        for reading, either in zip(readings, (None, 1, 2), strict=True):
            reading._either_accretor, reading.resolved = either, np.ones(len(which), dtype=bool)
        return readings

    def ends(self, name: str) -> tuple[Column, Column]:
        """Return a stored column just after the start and just before the end of each interval."""
        if name not in self._ends:
            column = stored_column(self.chunk, name)
            start, end = column[self.row - 1], column[self.row]
            start = choose(self._after_merger & (name not in ("time", "age")), end, start)
            find = self._text_ends if isinstance(column, pd.Categorical) else self._number_ends
            self._ends[name] = find(name, start, end)
        return self._ends[name]

    def _text_ends(self, name: str, start: Column, end: Column) -> tuple[Column, Column]:
        if name == "state":
            # The last row of a detached phase already has the state that ends it.
            end = end.copy()
            detached = self.chunk.step[self.row].isin(_DETACHED_STEPS)
            if detached.any():
                end[detached] = "detached"
            return choose(self.in_grid, start, end), end
        if name == "event":
            end = blank(end, np.ones(len(self), dtype=bool))
        held = end if name in ("event", "step_names") else choose(start.isna(), end, start)
        return held, held

    def _number_ends(self, name: str, start: Floats, end: Floats) -> tuple[Floats, Floats]:
        if name == "lg_mtransfer_rate":
            # While both rows overflow, an absent rate is a gap in the record.
            throughout = np.logical_and(*(side.isin(TRANSFERRING) for side in self.ends("state")))
            start, end = (
                np.where(throughout & ~(start > ON_ABOVE), end, start),
                np.where(throughout & ~(end > ON_ABOVE), start, end),
            )
            off = ~((start > ON_ABOVE) & (end > ON_ABOVE) & self.in_grid)
        else:
            start = np.where(np.isnan(start) | (np.isnan(end) & ~self.in_grid), end, start)
            end = np.where(np.isnan(end), start, end)
            off = (np.minimum(start, end) <= ON_ABOVE) & ("lg_" in name or "log_" in name)
        return np.where(off, OFF, start), np.where(off, OFF, end)

    def _interpolate(self, name: str, which: NDArray[np.intp], fraction: Floats | float) -> Column:
        start, end = (side[which] for side in self.ends(name))
        if name == "state":
            # Overflow starts or stops where the transfer rate crosses POSYDON's threshold.
            overflows = self._interpolate("lg_mtransfer_rate", which, fraction) > LG_OVERFLOW
            before, after = start.isin(TRANSFERRING), end.isin(TRANSFERRING)
            return choose((before != after) & (after == overflows), end, start)
        if isinstance(start, pd.Categorical):
            return start
        return start + fraction * (end - start)

    def known(self, name: str) -> NDArray[np.bool_]:
        """Return in which intervals the history tells the value of a column."""
        star, _, quantity = name.partition("_")
        if self.resolved.all() or name in _ALWAYS_KNOWN:
            return np.ones(len(self), dtype=bool)
        whole = self.at(np.arange(len(self)), 0.5)
        if name in ("state", "lg_mtransfer_rate"):
            constant = ~self.in_grid
        elif star in ("S1", "S2"):
            constant = self._is_inert(whole[f"{star}_state"], quantity)
        elif star in ("accretor", "donor"):
            absent = whole["accretor_number"] == 0
            constant = absent | self._is_inert(whole[f"{star}_state"], quantity)
        else:
            constant = ~self.in_grid & pd.isna(whole[name])
        return self.resolved | constant

    def _is_inert(self, state: Column, quantity: str) -> NDArray[np.bool_]:
        if quantity == "state":
            return np.where(self.in_grid, state.isin(COMPACT), state.isin(NOT_LIVING))
        return state.isin(NOT_LIVING) & ~self.in_grid & (quantity != "lg_mdot")

    def unresolved_error(self, interval: int, task: str, other_remedy: str = "") -> InputError:
        """Return the error for a `task` that needs the inside of an unresolved interval."""
        row = self.row[interval]
        step = self.chunk.step[row]
        if self.in_grid[interval]:
            remedy = "Run the population with the track steps (posydon-tracks enable)"
        elif step == "step_detached":
            remedy = "Run the population after posydon-tracks enable --detached-rows 100"
        else:
            remedy = f"Run the population with n_o_steps_history = 100 in [{step}]"
        return InputError(
            f"Cannot {task}: for binary {self.chunk.index[row]}, {step} wrote only the end of its "
            f"{self.duration[interval]:.3g} yr, with no time series. {remedy}{other_remedy}."
        )

    def closing_event(self, which: NDArray[np.intp]) -> Column:
        """Return the event, if any, at the instant that each of these intervals ends."""
        chunk, rows = self.chunk, self.row[which]
        with_event = np.r_[np.flatnonzero(~chunk["event"].isna()), len(chunk.index) - 1]
        found = with_event[np.searchsorted(with_event, rows)]
        later = chunk["time"][found] > chunk["time"][rows] + INSTANT
        return blank(chunk["event"][found], later | (chunk.index[found] != chunk.index[rows]))

    def transferred_mass(self, which: NDArray[np.intp], start: Floats, end: Floats) -> Floats:
        """Return the Msun that the transfer rate moves between two fractions of each interval."""
        low, high = (side[which] for side in self.ends("lg_mtransfer_rate"))

        def integral(start: Floats | float, end: Floats | float) -> Floats:
            rate = mean_rate(low + start * (high - low), low + end * (high - low))
            return np.where(low > ON_ABOVE, rate, 0.0) * self.duration[which] * (end - start)

        # The runaway into a common envelope is far steeper than any curve through two rows, so
        # there the mass that the donor lost sets the scale.
        runaway = self.closing_event(which).isin(ENVELOPE_EVENTS)
        lost = np.maximum(*(np.subtract(*self.ends(f"S{k}_mass"))[which] for k in "12")).clip(0)
        whole = integral(0.0, 1.0)
        scale = np.divide(lost, whole, out=np.ones_like(whole), where=runaway & (whole > lost))
        return scale * integral(start, end)
