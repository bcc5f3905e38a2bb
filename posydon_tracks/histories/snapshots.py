"""Every binary of a chunk at one moment."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from posydon_tracks.histories.intervals import Intervals
from posydon_tracks.histories.rows import Rows, blank, choose, to_frame
from posydon_tracks.physics.states import FAILED_STATE


def snapshot(
    intervals: Intervals, clock: str, moment: float, names: Sequence[str] | None
) -> pd.DataFrame:
    """Return the table of `TimeSeries.at_age` for one chunk; `clock` is ``age`` or ``time``."""
    chunk = intervals.chunk
    times = Rows.of(chunk)[clock]
    passed = np.where(times <= moment, np.arange(len(times)), -1)
    row = np.maximum.reduceat(passed, chunk.first_rows)
    born = row >= 0
    row, last_row = row[born], chunk.last_rows[born]

    interval_ending_at = np.full(len(times) + 1, -1)
    interval_ending_at[intervals.row] = np.arange(len(intervals))
    which = interval_ending_at[row + 1]
    between = (which >= 0) & (times[row] < moment)
    which = which[between]
    for interval in which[(intervals.in_grid & ~intervals.resolved)[which]]:
        raise intervals.unresolved_error(interval, f"give the population at {moment:.3g} yr")

    status = np.full(len(row), "evolving", dtype=object)
    over = ~between & (row == last_row)
    failed = ~between & (chunk["state"][np.minimum(row + 1, last_row)] == FAILED_STATE)
    out_of_time = chunk.reached_time_limit[born]
    status[over & ~out_of_time] = "ended"
    status[over & out_of_time & (times[row] < moment)] = "not_reached"
    status[failed] = "failed"
    status[np.flatnonzero(between)[~intervals.resolved[which]]] = "unresolved"

    stored = Rows.of(chunk, row)
    inside = intervals.at(which, (moment - times[row][between]) / intervals.duration[which])
    position = (np.cumsum(between) - 1).clip(0)
    table = {"status": status}
    for name in names or ["age", *(name for name in chunk.names if name != "step_times")]:
        column = blank(stored[name], status == "not_reached")
        if len(which):
            values = blank(inside[name], ~intervals.known(name)[which])
            column = choose(between, values[position], column)
        table[name] = column
    return to_frame(table, chunk.index[row])
