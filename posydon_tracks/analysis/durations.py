"""How long conditions hold and what moves meanwhile, per binary or per episode."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.analysis.conditions import Logic
from posydon_tracks.analysis.crossings import split
from posydon_tracks.analysis.intervals import INSTANT, INSTANT_STEPS, Intervals, Pieces
from posydon_tracks.analysis.rows import Column, blank, to_frame
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.physics.columns import ON_ABOVE
from posydon_tracks.common.physics.states import ENVELOPE_EVENTS
from posydon_tracks.interpolation.tracks.between_rows import mean_rate

_AT_BOTH_ENDS = ("age", "S1_mass", "S2_mass", "orbital_period")


def totals(chunk: Chunk, condition: Logic) -> pd.DataFrame:
    """Return the table of `TimeSeries.time_spent` for one chunk."""
    intervals = Intervals(chunk)
    pieces, holds = split(intervals, condition)
    binary, count = intervals.binary[pieces.which[holds]], len(chunk.first_rows)
    sums = {
        name: np.bincount(binary, values, count).astype(float)
        for name, values in _amounts(intervals, pieces[holds]).items()
    }
    return to_frame(sums, chunk.index[chunk.first_rows])


def episodes(chunk: Chunk, condition: Logic) -> pd.DataFrame:
    """Return the table of `TimeSeries.episodes` for one chunk."""
    intervals = Intervals(chunk)
    pieces, holds = split(intervals, condition)
    counts = holds | (intervals.duration[pieces.which] > INSTANT)
    pieces, holds = pieces[counts], holds[counts]
    era = np.cumsum(chunk.is_first | chunk["step_names"].isin(INSTANT_STEPS))
    run = (era[intervals.row[pieces.which]] + np.cumsum(~holds))[holds]
    pieces = pieces[holds]
    first, last = (np.flatnonzero(np.diff(run, **{side: -1})) for side in ("prepend", "append"))

    opening = intervals.at(pieces.which[first], pieces.start[first])
    closing = intervals.at(pieces.which[last], pieces.end[last])
    middle = intervals.at(pieces.which, (pieces.start + pieces.end) / 2)
    table = {name: opening[name] for name in ("step_names", "S1_state", "S2_state")}
    one, two = (np.add.reduceat(middle["state"] == f"RLO{k}", first) for k in "12")
    contact = np.add.reduceat(middle["state"] == "contact", first)
    amounts = {name: np.add.reduceat(v, first) for name, v in _amounts(intervals, pieces).items()}
    first_loses_more = amounts["S1_mass_change"] <= amounts["S2_mass_change"]
    first_donates = np.where((one > 0) != (two > 0), one > 0, first_loses_more)
    table["donor"] = np.where(one + two + contact > 0, 2 - first_donates, 0)
    table |= amounts
    for name in _AT_BOTH_ENDS:
        known = intervals.known(name)[pieces.which]
        table[f"{name}_start"] = blank(opening[name], (~known & (pieces.start > 0))[first])
        table[f"{name}_end"] = blank(closing[name], (~known & (pieces.end < 1))[last])
    rates = (
        intervals.at(pieces.which, at)["lg_mtransfer_rate"] for at in (pieces.start, pieces.end)
    )
    table["peak_lg_mtransfer_rate"] = np.maximum.reduceat(np.maximum(*rates), first)
    last_row = intervals.row[pieces.which[last]]
    table["event"] = blank(_closing_event(intervals, pieces[last]), pieces.end[last] < 1)
    return to_frame(table, chunk.index[last_row])


def _amounts(intervals: Intervals, pieces: Pieces) -> dict[str, NDArray]:
    without_rate = pieces.which[(intervals.in_grid & ~intervals.resolved)[pieces.which]]
    if len(without_rate):
        raise intervals.unresolved_error(without_rate[0], "tell how much mass was transferred")
    share = pieces.end - pieces.start
    amounts = {
        "duration": share * intervals.duration[pieces.which],
        "transferred_mass": _transferred_mass(intervals, pieces),
    }
    for star in ("S1", "S2"):
        start, end = intervals.ends(f"{star}_mass")
        # Part of a phase without rows holds an unknown part of its change.
        known = intervals.known(f"{star}_mass")[pieces.which] | (share == 1)
        amounts[f"{star}_mass_change"] = blank(share * (end - start)[pieces.which], ~known)
    return amounts


def _closing_event(intervals: Intervals, pieces: Pieces) -> Column:
    """Return the event, if any, at the instant that each piece's interval ends."""
    chunk, rows = intervals.histories, intervals.row[pieces.which]
    with_event = np.r_[np.flatnonzero(~chunk["event"].isna()), len(chunk.index) - 1]
    found = with_event[np.searchsorted(with_event, rows)]
    later = chunk["time"][found] > chunk["time"][rows] + INSTANT
    return blank(chunk["event"][found], later | (chunk.index[found] != chunk.index[rows]))


def _transferred_mass(intervals: Intervals, pieces: Pieces) -> Floats:
    """Return the Msun that the transfer rate moves in each piece."""
    which = pieces.which
    low, high = (side[which] for side in intervals.ends("lg_mtransfer_rate"))

    def integral(start: Floats | float, end: Floats | float) -> Floats:
        rate = mean_rate(low + start * (high - low), low + end * (high - low))
        return np.where(low > ON_ABOVE, rate, 0.0) * intervals.duration[which] * (end - start)

    # The runaway into a common envelope is far steeper than any curve through two rows, so
    # there the mass that the donor lost sets the scale.
    runaway = _closing_event(intervals, pieces).isin(ENVELOPE_EVENTS)
    lost = np.maximum(*(np.subtract(*intervals.ends(f"S{k}_mass"))[which] for k in "12")).clip(0)
    whole = integral(0.0, 1.0)
    scale = np.divide(lost, whole, out=np.ones_like(whole), where=runaway & (whole > lost))
    return scale * integral(pieces.start, pieces.end)
