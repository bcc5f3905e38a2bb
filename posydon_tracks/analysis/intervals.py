"""What a binary does between two rows of its history.

A row is the state at the end of the time that leads up to it, and belongs to the step that
covered that time. A supernova or a common envelope takes no time, so it has no interval, and
nothing is interpolated across it. A step that wrote only its end state leaves one *unresolved*
interval, in which most quantities are unknown. Where the steps have no names, as in the rows that
a target judges, that can be told only of an interval in which a star collapses or the two merge.
Quantities are linear in time within an interval, except in an inspiral, which needs no rows: there
the orbit follows Peters (1964) from one end to the other.
"""

import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis import inspirals
from posydon_tracks.analysis.columns import (
    CLOCKS,
    DERIVED,
    MASSES,
    PER_BINARY,
    ROLES,
    STARS,
    XRAY_COLUMNS,
    split_prefix,
)
from posydon_tracks.analysis.rows import Column, Histories, Rows, blank, choose, run_starts
from posydon_tracks.common.arrays import Floats, Mask, row_ranges
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.columns import LG_OVERFLOW, OFF, ON_ABOVE
from posydon_tracks.common.physics.states import (
    COMPACT,
    FAILED_STATE,
    NOT_LIVING,
    NS_OR_BH,
    TRANSFERRING,
)

INSTANT = 1e-3  # yr
INSTANT_STEPS = ("step_SN", "step_CE")
_DETACHED_STEPS = ("step_detached", "step_dco")
_ISOLATED_STEPS = ("step_disrupted", "step_merged", "step_initially_single", "step_isolated")
_STEPS_WITHOUT_TRANSFER = (*_DETACHED_STEPS, *_ISOLATED_STEPS, *INSTANT_STEPS, "step_end")
_TIMES = ("time", *CLOCKS)
_PER_INTERVAL = ("row", "duration", "binary", "resolved", "in_grid", "is_inspiral", "_after_merger")
_LN_PERIOD_STEP = 0.03  # Over this much of an inspiral, a straight line is off by under 3e-4.


@dataclass(frozen=True)
class Pieces:
    """Parts of intervals, in order, from fraction `start` to fraction `end` of interval `which`."""

    which: NDArray[np.intp]
    start: Floats
    end: Floats

    def __getitem__(self, chosen: NDArray) -> "Pieces":
        return Pieces(self.which[chosen], self.start[chosen], self.end[chosen])


class Intervals:
    """The stretches between consecutive rows of `histories`, in order.

    Attributes
    ----------
    row : ndarray of int
        The row that ends each interval.
    duration : ndarray
        Years.
    resolved : ndarray of bool
        False where the step wrote only the end of its phase.
    is_inspiral : ndarray of bool
        Where `at` follows Peters' equations, and not the straight line between the `ends`.
    """

    def __init__(self, histories: Histories) -> None:
        time = histories["time"]
        elapsed = time - np.concatenate([time[:1], time[:-1]])
        alive = ~histories.is_one_of("state", [FAILED_STATE])
        if histories.written_steps is None:
            # A merger's first row still holds both stars.
            marks = [histories.is_one_of(f"{star}_state", NOT_LIVING) for star in STARS]
            merged = histories.is_one_of("state", ["merged"])
            resolved = ~(run_starts(marks[0]) | run_starts(marks[1]) | run_starts(merged))
            in_grid, after_merger, lasts = alive, ~alive, elapsed > 0
        else:
            step = histories["step_names"]
            opens_phase = histories.is_first | run_starts(step.codes)
            phase = np.cumsum(opens_phase) - 1
            in_grid = ~step.isin(_STEPS_WITHOUT_TRANSFER)
            after_merger = opens_phase & (step == "step_merged")
            # A stock step writes one row, or two with its start; it names only the first.
            named = np.bincount(phase, alive & ~histories.written_steps.isna())[phase]
            resolved = (np.bincount(phase, alive)[phase] >= 3) | (in_grid & (named >= 2))
            # A track is joined to POSYDON's rows before and after it by jumps that take no time.
            inside_track = in_grid & resolved & ~opens_phase & ~np.roll(opens_phase, -1)
            lasts = (elapsed > INSTANT) | (inside_track & (elapsed >= 0))

        self.histories = histories
        self.row = np.flatnonzero(alive & ~histories.is_first & lasts)
        self.duration, self.binary = elapsed[self.row], histories.binary[self.row]
        self.is_inspiral = inspirals.is_compact_pair(histories, self.row)
        pairs = np.flatnonzero(self.is_inspiral)
        self.is_inspiral[pairs] = inspirals.follows_peters(
            histories, self.row[pairs], self.duration[pairs]
        )
        self.resolved = resolved[self.row] | self.is_inspiral
        if not all(name in histories for name in inspirals.NEEDED):
            self.resolved[pairs] = False
        self.in_grid, self._after_merger = in_grid[self.row], after_merger[self.row]
        self._ends: dict[str, tuple[Column, Column]] = {}

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: NDArray) -> "Intervals":
        """Return some of the intervals, whose columns then cost only as much as they are many."""
        part = copy.copy(self)
        vars(part).update({name: vars(self)[name][which] for name in _PER_INTERVAL}, _ends={})
        return part

    def at(self, which: NDArray[np.intp], fraction: Floats | float) -> Rows:
        """Return the binaries a `fraction` of the way through the intervals `which`."""
        fetch = partial(self._interpolate, which=which, fraction=fraction)
        return self.histories.alike(fetch, self.histories.names)

    def for_star(self, number: int) -> "Intervals":
        """Return a view in which ``star_*`` is star 1 or 2, and ``companion_*`` the other."""
        view = copy.copy(self)
        view.histories = self.histories.for_star(number)
        return view

    def straight_pieces(self) -> Pieces:
        """Return every interval, with each inspiral cut into pieces that are nearly straight."""
        counts = np.ones(len(self), dtype=np.intp)
        if self.is_inspiral.any():
            start, end = (side[self.is_inspiral] for side in self.ends("orbital_period"))
            counts[self.is_inspiral] = np.ceil(np.log(start / end) / _LN_PERIOD_STEP).clip(1)
        step, _ = row_ranges(np.zeros_like(counts), counts)
        which, start = np.repeat(np.arange(len(self)), counts), np.zeros(len(step))
        if (inner := step > 0).any():
            ratio = np.exp(-_LN_PERIOD_STEP * step[inner])
            start[inner] = inspirals.fraction_at(self.histories, self.row[which[inner]], ratio)
        end = np.where(np.roll(inner, -1), np.roll(start, -1), 1.0)
        return Pieces(which, start, end)[end > start]

    def may_change_donor(self) -> Mask:
        """Return in which intervals one of two living stars may become the donor, or stop."""
        start, end = self.ends("state")
        changes = (start.codes != end.codes) | (start == "contact")
        return changes & self.histories.are_both_living()[self.row - 1]

    def ends(self, name: str) -> tuple[Column, Column]:
        """Return a column just after the start and just before the end of each interval."""
        name = self.histories.resolve(name)
        if name not in self._ends:
            column = self.histories[name]
            start, end = column[self.row - 1], column[self.row]
            if name not in _TIMES and self._after_merger.any():
                start = choose(self._after_merger, end, start)
            find = self._text_ends if isinstance(column, pd.Categorical) else self._number_ends
            self._ends[name] = find(name, start, end)
        return self._ends[name]

    def _text_ends(self, name: str, start: Column, end: Column) -> tuple[Column, Column]:
        if name == "state":
            # The last row of a detached phase already has the state that ends it.
            end = end.copy()
            detached = self.histories["step_names"][self.row].isin(_DETACHED_STEPS)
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
            overflows = self.histories.is_one_of("state", TRANSFERRING)
            throughout = overflows[self.row - 1] & overflows[self.row]
            start, end = (
                np.where(throughout & ~(start > ON_ABOVE), end, start),
                np.where(throughout & ~(end > ON_ABOVE), start, end),
            )
            off = ~((start > ON_ABOVE) & (end > ON_ABOVE) & self.in_grid)
        else:
            if name not in _TIMES and np.isnan(start + end).any():
                start = np.where(np.isnan(start) | (np.isnan(end) & ~self.in_grid), end, start)
                end = np.where(np.isnan(end), start, end)
            if "lg_" not in name and "log_" not in name:
                return start, end
            off = np.minimum(start, end) <= ON_ABOVE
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
        values = start + fraction * (end - start)
        if name in inspirals.ORBIT and (bent := self.is_inspiral[which]).any():
            row, fraction = self.row[which][bent], np.broadcast_to(fraction, bent.shape)[bent]
            values[bent] = inspirals.orbit_within(self.histories, name, row, fraction)
        return values

    def known(self, name: str) -> Mask:
        """Return in which intervals the history tells the value of a column."""
        name = self.histories.resolve(name)
        always = name in (*_TIMES, *PER_BINARY, "step_names", "event")
        if self.resolved.all() or always or name.endswith("_number"):
            return np.ones(len(self), dtype=bool)
        whole, (prefix, quantity) = self.at(np.arange(len(self)), 0.5), split_prefix(name)
        is_stored = name in self.histories
        if name in ("state", "lg_mtransfer_rate"):
            constant = ~self.in_grid
        elif prefix in ROLES:
            constant = self._known_in_role(whole, prefix, quantity)
        elif name in XRAY_COLUMNS and not is_stored:
            constant = ~whole.is_one_of("accretor_state", NS_OR_BH)
        elif prefix in STARS and (is_stored or name not in DERIVED):
            constant = self._is_inert(whole[f"{prefix}_state"], quantity)
        else:
            constant = ~self.in_grid & pd.isna(whole[name]) & (prefix not in STARS)
            if name in DERIVED and not is_stored:
                constant |= self._all_known(*DERIVED[name].inputs) | ~whole.applies(name)
        return self.resolved | constant

    def _known_in_role(self, whole: Rows, role: str, quantity: str) -> Mask:
        of_stars = [self.known(f"{star}_{quantity}") for star in STARS]
        constant = np.choose(whole.star_in_role(role), [True, *of_stars])
        if role in ("heavier", "lighter"):
            return constant & self._all_known(*MASSES)
        if role in ("accretor", "donor"):
            return constant & ~(self.in_grid & whole.are_both_living())
        return constant

    def _all_known(self, *names: str) -> Mask:
        return np.all([self.known(name) for name in names], axis=0)

    def _is_inert(self, state: Column, quantity: str) -> Mask:
        if quantity == "state":
            return np.where(self.in_grid, state.isin(COMPACT), state.isin(NOT_LIVING))
        return state.isin(NOT_LIVING) & ~self.in_grid & (quantity != "lg_mdot")

    def unresolved_error(self, interval: int, task: str, other_remedy: str = "") -> InputError:
        """Return the error for a `task` that needs the inside of an unresolved interval."""
        row = self.row[interval]
        step = self.histories["step_names"][row]
        missing = [name for name in inspirals.NEEDED if name not in self.histories]
        if step == "step_dco" and missing:
            remedy = f"An inspiral follows from its ends once the history has {missing[0]}"
        elif step == "step_dco":
            remedy = "Its ends do not fit Peters (1964), so set n_o_steps_history in [step_dco]"
        else:
            other = "posydon-tracks add" if self.in_grid[interval] else "posydon-sampling replay"
            remedy = f"Run the population after posydon-tracks enable, or fill it in with {other}"
        return InputError(
            f"Cannot {task}: for binary {self.histories.index[row]}, {step} wrote only the end of "
            f"its {self.duration[interval]:.3g} yr, with no time series. {remedy}{other_remedy}."
        )
