"""What the binaries of one chunk add to the cells of a census."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from posydon_tracks.analysis.census.binning import (
    CELL,
    FIRST_COLUMN,
    WEIGHT,
    Entries,
    Grid,
    Indices,
)
from posydon_tracks.analysis.census.cells import Cells
from posydon_tracks.analysis.census.events import Events, find_events, split_by_moment
from posydon_tracks.analysis.census.question import Question
from posydon_tracks.analysis.census.weighting import Weighting
from posydon_tracks.analysis.census.windows import Windows
from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.analysis.conditions import Logic, comparisons, require_possible
from posydon_tracks.analysis.crossings import holds_in, split
from posydon_tracks.analysis.intervals import INSTANT, Intervals, Pieces
from posydon_tracks.analysis.rows import Column, Histories, Rows
from posydon_tracks.common.arrays import Floats, Mask, row_ranges
from posydon_tracks.common.errors import InputError

GROUP, METALLICITY, AGE, BEFORE, FIRST_BIN = range(5)
"""The order of the cells' axes."""
_HUGE = 1e300  # Stands for infinity, between which and itself nothing can be interpolated.


@dataclass(frozen=True)
class _Stretches:
    """Intervals that start at a time `clock`, on which `windows` lie along the cells' `axis`.

    Before an event, each also has the `cell`, the `amount` and the `columns` of that event.
    """

    intervals: Intervals
    clock: Floats
    windows: Windows
    axis: int
    cell: Indices | None = None
    amount: Floats | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)


class Counter:
    """Turns histories of one population into entries, for stars formed at these `ages`.

    `place` is the population's along the axis of metallicity.
    """

    def __init__(
        self, question: Question, cells: Cells, weighting: Weighting, ages: Windows, place: int
    ) -> None:
        self._question, self._cells, self._weighting = question, cells, weighting
        self._ages, self._first_cell = ages.as_ages(), place * cells.strides[METALLICITY]
        binned = [question.bins[axis.name] for axis in cells.axes[FIRST_BIN:]]
        self._grid = Grid(binned, cells.strides[FIRST_BIN:])
        self.largest_weight = 0.0

    def entries(self, chunk: Chunk, intervals: Intervals | None, counted: Mask) -> list[Entries]:
        """Return what the `counted` binaries add. Only events themselves need no `intervals`."""
        if self._question.of == "events":
            each = (find_events(chunk, counted, star) for star in (1, 2))
            return [one for events in each for one in self._of_events(events, intervals)]
        assert intervals is not None
        return list(self._of_lives(intervals, counted))

    def _groups(self) -> Iterator[tuple[int, Logic]]:
        for number, condition in enumerate(self._question.groups.values()):
            yield self._first_cell + number * self._cells.strides[GROUP], condition

    def _of_lives(self, intervals: Intervals, counted: Mask) -> Iterator[Entries]:
        age = intervals.histories["age"]
        in_sight = self._ages.are_met(age[intervals.row - 1], age[intervals.row])
        in_sight &= counted[intervals.binary] & (intervals.duration > 0)
        views = [self._question.scope.select(intervals[np.flatnonzero(in_sight)])]
        if self._question.of == "stars":
            gone = (views[0].ends(f"S{star}_state")[0] == "massless_remnant" for star in (1, 2))
            views = [views[0][np.flatnonzero(~mask)].for_star(k) for k, mask in enumerate(gone, 1)]
        for view in views:
            stretches = _Stretches(view, age[view.row - 1], self._ages, AGE)
            for cell, condition in self._groups():
                yield from self._of_stretches(stretches, condition, cell)

    def _of_events(self, found: Events, intervals: Intervals | None) -> Iterator[Entries]:
        age = np.maximum(found.chunk["age"][found.row], INSTANT)
        which, window = self._ages.overlaps(age, age)
        found, age = found[which], age[which]
        amount = self._ages.rate(window, age) / self._weighting.share_followed(age)
        cells = self._ages.row[window] * self._cells.strides[AGE]
        for cell, condition in self._groups():
            at_event, earlier = (
                (condition, None) if intervals is None else split_by_moment(condition)
            )
            own = np.flatnonzero(_holds(at_event, found))
            events, binary = found[own], found.chunk.binary[found.row[own]]
            if intervals is None or earlier is None:
                samples = self._sample(events.rows(), found.chunk, binary, cell + cells[own])
                samples[WEIGHT] *= amount[own]
                yield self._grid.place(binary, samples)
            else:
                stretches = self._leading_up_to(events, intervals, cells[own], amount[own])
                yield from self._of_stretches(stretches, earlier, cell)

    def _leading_up_to(
        self, events: Events, intervals: Intervals, cell: Indices, amount: Floats
    ) -> _Stretches:
        """Return the intervals in the windows before each event, on a clock that ends there."""
        assert self._question.before is not None
        chunk, windows = events.chunk, self._question.before.as_countdown()
        first = np.searchsorted(intervals.binary, chunk.binary[events.row])
        which, offsets = row_ranges(first, np.searchsorted(intervals.row, events.row, "right"))
        event = np.repeat(np.arange(len(first)), np.diff(offsets))
        clock = chunk["time"][intervals.row[which] - 1] - chunk["time"][events.row[event]]
        duration = intervals.duration[which]
        kept = np.flatnonzero(windows.are_met(clock, clock + duration) & (duration > 0))
        view, event = intervals[which[kept]].for_star(events.star), event[kept]
        columns = events[event].columns
        return _Stretches(view, clock[kept], windows, BEFORE, cell[event], amount[event], columns)

    def _of_stretches(self, own: _Stretches, condition: Logic, cell: int) -> Iterator[Entries]:
        intervals, windows = own.intervals, own.windows
        pieces, window = _pieces(own, condition)
        which = pieces.which
        self._require_known(own, which)
        binary, clock, years = intervals.binary[which], own.clock[which], intervals.duration[which]
        cells = cell + windows.row[window] * self._cells.strides[own.axis]
        amount = np.ones(len(which)) if windows.are_instants else years
        if own.cell is not None and own.amount is not None:
            cells, amount = cells + own.cell[which], amount * own.amount[which]
        if is_steady := windows.are_flat and self._weighting.birth_span is None:
            amount = amount * windows.start_rate[window]

        def sample(piece: Indices, fraction: Floats) -> Floats:
            rows = intervals.at(which[piece], fraction)
            for name, column in own.columns.items():
                rows[name] = column[which[piece]]
            samples = self._sample(rows, intervals.histories, binary[piece], cells[piece])
            samples[WEIGHT] *= amount[piece]
            if not is_steady:
                time = clock[piece] + fraction * years[piece]
                samples[WEIGHT] *= windows.rate(window[piece], time)
                samples[WEIGHT] /= self._weighting.share_followed(time) if own.axis == AGE else 1
            return samples

        if windows.are_instants:
            yield self._grid.place(binary, sample(np.arange(len(which)), pieces.start))
        else:
            bent = intervals.is_inspiral[which]
            yield from self._grid.share(binary, pieces.start, pieces.end, bent, sample)

    def _sample(self, rows: Rows, histories: Histories, binary: Indices, cells: Indices) -> Floats:
        """Return the samples of `binning` for some rows, with only `weight_by` as their weight."""
        question, n = self._question, len(binary)
        samples = np.empty((FIRST_COLUMN + len(question.bins), n))
        labels = [question.read(rows, name, n) for name in question.by]
        samples[CELL], samples[WEIGHT] = cells + self._cells.first_cells(labels, n), 1.0
        for row, axis in enumerate(self._cells.axes[FIRST_BIN:], FIRST_COLUMN):
            samples[row] = question.read_numbers(rows, axis.name, n)
        np.clip(samples[FIRST_COLUMN:], -_HUGE, _HUGE, out=samples[FIRST_COLUMN:])
        if question.weight_by:
            samples[WEIGHT] = question.read_numbers(rows, question.weight_by, n)
            for bad in np.flatnonzero(~((samples[WEIGHT] >= 0) & (samples[WEIGHT] < np.inf))):
                raise InputError(
                    f"Binary {histories.index[histories.is_first][binary[bad]]} cannot be "
                    f"counted: its {question.weight_by} is {samples[WEIGHT, bad]:g} on some rows, "
                    "and has to be 0 or more. If a mass, radius or orbit is NaN there, correct it; "
                    "or give the binary a weight of 0 in `weights`."
                )
        self.largest_weight = samples[WEIGHT].max(initial=self.largest_weight)
        return samples

    def _require_known(self, own: _Stretches, which: Indices) -> None:
        """Refuse to split or weight by a column in a phase whose rows do not tell its value."""
        doubtful = own.intervals[np.unique(which[~own.intervals.resolved[which]])]
        for name in self._question.read_names if len(doubtful) else ():
            if name not in own.columns:
                is_own = name in self._question.columns
                known = doubtful.resolved if is_own else doubtful.known(name)
                for interval in np.flatnonzero(~known).tolist():
                    step = doubtful.histories["step_names"][doubtful.row[interval]]
                    remedy = f', or leave that step out with the condition "step_names != {step!r}"'
                    raise doubtful.unresolved_error(interval, f"tell {name}", remedy)


def _holds(condition: Logic, events: Events) -> Mask:
    if not condition.parts:
        return np.ones(len(events.row), dtype=bool)
    rows = events.rows()
    require_possible(condition, rows, {n for one in comparisons(condition) for n in one.columns})
    return condition.holds(rows)


def _pieces(own: _Stretches, condition: Logic) -> tuple[Pieces, Indices]:
    """Return the pieces in which the condition holds within a window, and that window."""
    intervals, windows = own.intervals, own.windows
    pieces = Pieces(np.arange(len(intervals)), np.zeros(len(intervals)), np.ones(len(intervals)))
    if condition.parts and not windows.are_instants:
        pieces, holds = split(intervals, condition)
        pieces = pieces[holds]
    clock, years = own.clock[pieces.which], intervals.duration[pieces.which]
    piece, window = windows.overlaps(clock + pieces.start * years, clock + pieces.end * years)
    pieces, clock, years = pieces[piece], clock[piece], years[piece]
    start = np.maximum(pieces.start, (windows.start[window] - clock) / years)
    end = np.minimum(pieces.end, (windows.end[window] - clock) / years)
    if not windows.are_instants:
        return Pieces(pieces.which, start, end)[end > start], window[end > start]
    pieces = Pieces(pieces.which, end, end)
    if not condition.parts:
        return pieces, window
    holds = holds_in(intervals, pieces, condition)
    return pieces[holds], window[holds]
