"""The supernovae, common envelopes and mergers in a history, each found once."""

import ast
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.analysis.conditions import Clause, Logic, comparisons, parse
from posydon_tracks.analysis.rows import Column, Rows, blank, run_starts
from posydon_tracks.common.arrays import Mask
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import ENVELOPE_EVENTS, FAILED_STATE, NOT_LIVING

EVENT_TYPES = ("supernova", "white_dwarf", "common_envelope", "stellar_merger", "compact_merger")
_COLLAPSES, _STELLAR_MERGERS = ("CC1", "CC2"), ("oMerging1", "oMerging2")
_COUNTED = (*_COLLAPSES, *ENVELOPE_EVENTS, *_STELLAR_MERGERS, "CO_contact")
_WORDS = {"event": _COUNTED, "event_type": EVENT_TYPES, "remnant_state": NOT_LIVING}
EVENT_COLUMNS = (*_WORDS, "remnant_mass")
"""Columns that describe the event, even where all others are read at a time before it."""
_AT_EVENT = {*EVENT_COLUMNS, "SN_type"}
_ONLY_COLLAPSES = parse([f"event in {list(_COLLAPSES)}"])


@dataclass(frozen=True)
class Events:
    """The events of one `star` of each binary, on the rows `row` of a chunk."""

    chunk: Chunk
    star: int
    row: NDArray[np.intp]
    columns: dict[str, Column]

    def __getitem__(self, chosen: NDArray) -> "Events":
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return Events(self.chunk, self.star, self.row[chosen], columns)

    def rows(self) -> Rows:
        """Return the binaries as each event finds them."""
        rows = self.chunk.take(self.row).for_star(self.star)
        for name, column in self.columns.items():
            rows[name] = column
        return rows


def find_events(chunk: Chunk, counted: Mask, star: int) -> Events:
    """Return the events in which this star collapses, overflows or merges, of `counted` binaries.

    A merger of compact objects is star 1's.
    """
    event = chunk["event"]
    own = [name for name in _COUNTED if name.endswith("2") == (star == 2)]
    # POSYDON repeats a merger on later rows, and a collapse on a track's rows before it.
    once = np.roll(run_starts(event.codes) | chunk.is_first, -1)
    mergers = np.flatnonzero(event.isin(_STELLAR_MERGERS))
    once[mergers] = run_starts(chunk.binary[mergers])
    row = np.flatnonzero(event.isin(own) & once & counted[chunk.binary])
    after = np.where(chunk.is_last[row], row, row + 1)
    # Nobody knows how a collapse ends on which POSYDON failed.
    kept = ~(event[row].isin(_COLLAPSES) & (chunk["state"][after] == FAILED_STATE))
    row, after = row[kept], after[kept]

    event, remnant = event[row], chunk[f"S{star}_state"][after]
    collapses = event.isin(_COLLAPSES)
    is_type = [
        collapses & (remnant != "WD"),
        collapses,
        event.isin(ENVELOPE_EVENTS),
        event.isin(_STELLAR_MERGERS),
    ]
    types = np.select(is_type, list(range(len(is_type))), len(is_type))
    no_remnant = ~(collapses & remnant.isin(NOT_LIVING))
    columns = {
        "event": event,
        "event_type": pd.Categorical.from_codes(types, EVENT_TYPES),
        "remnant_state": blank(remnant, no_remnant),
        "remnant_mass": blank(chunk[f"S{star}_mass"][after], no_remnant),
    }
    return Events(chunk, star, row, columns)


def of_named_events(condition: Logic, splits: Collection[str]) -> Logic | None:
    """Return the condition, if it or the `splits` say which events are meant.

    A supernova's type or remnant implies a collapse: a star has its ``SN_type`` all its life.
    """
    _require_counted_events(condition)
    read = {*splits, *(name for one in comparisons(condition) for name in one.columns)}
    if read & {"event", "event_type"}:
        return condition
    return Logic(ast.And, [*condition.parts, *_ONLY_COLLAPSES.parts]) if read & _AT_EVENT else None


def _require_counted_events(condition: Logic) -> None:
    """Refuse a word that no counted event has, such as a misspelt type or ``'oRLO1'``."""
    for one in comparisons(condition):
        if isinstance(one.test, ast.Compare) and len(one.columns) == 1:
            for node in ast.walk(one.test) if one.columns[0] in _WORDS else ():
                if isinstance(node, ast.Constant):
                    what = f"{one.columns[0]} among the events that are counted"
                    require_known(node.value, _WORDS[one.columns[0]], what)


def split_by_moment(condition: Logic) -> tuple[Logic, Logic]:
    """Return the parts of a condition that describe the event, and those for a time before it."""
    at_event: list[Clause] = []
    earlier: list[Clause] = []
    for part in condition.parts:
        read = {name for one in comparisons(part) for name in one.columns}
        (at_event if read & _AT_EVENT else earlier).append(part)
        for name in read - _AT_EVENT if read & _AT_EVENT else ():
            raise InputError(
                f"With `before`, {name} is read before the event. Give it a condition of its own, "
                "or join it to the one on the event by 'and'."
            )
    return Logic(ast.And, at_event), Logic(ast.And, earlier)
