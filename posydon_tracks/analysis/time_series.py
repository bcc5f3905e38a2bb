"""The time series of a population: lives, snapshots, durations and episodes."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.chunks import Chunk, Source, read_chunks
from posydon_tracks.analysis.conditions import Condition, parse
from posydon_tracks.analysis.durations import episodes, totals
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import blank, choose, to_frame
from posydon_tracks.common.checks import require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import FAILED_STATE, TRANSFERRING
from posydon_tracks.common.populations.tables import open_population

logger = logging.getLogger(__name__)


class TimeSeries:
    """The histories of a POSYDON population as functions of time.

    A file is read anew, in chunks, by each call. Columns and units are POSYDON's; ``age`` is
    the time in years since the binary's birth.

    Parameters
    ----------
    history : path or DataFrame
        A population file, or its ``history`` table with all rows of each binary.
    binaries : sequence of int or ``'kept'``, optional
        Use only these binaries, each as often as it is listed. ``'kept'`` means those whose whole
        history ``posydon-sampling run`` kept: the hits, and the binaries that failed.
    """

    def __init__(self, history: Source, binaries: Iterable[int] | str | None = None) -> None:
        if not isinstance(history, pd.DataFrame):
            with open_population(history, "history"):
                pass
        self._history = history
        self._kept_only = isinstance(binaries, str) and binaries == "kept"
        self._binaries = None if binaries is None or self._kept_only else _indices(binaries)

    def life(self, index: int) -> pd.DataFrame:
        """Return every row of one binary.

        Parameters
        ----------
        index : int
            Its ``binary_index``.

        Returns
        -------
        DataFrame
            The history, with each row's step named, and with ``age``, both ``log_Teff`` and
            ``resolved``, which is False on a row that ends a phase without a time series.
        """
        (chunk,) = read_chunks(self._history, int(_indices([index])[0]))
        _require_whole(chunk, f"posydon-sampling replay POPULATION.h5 {index} evolves it again")
        chunk.require_time_order("read the history table itself")
        intervals = Intervals(chunk)
        names = ["age", *chunk.names]
        for star in ("S1", "S2"):
            if {f"{star}_log_R", f"{star}_log_L"} <= set(names):
                names.append(f"{star}_log_Teff")
        resolved = np.ones(len(chunk.index), dtype=bool)
        resolved[intervals.row] = intervals.resolved
        return to_frame({name: chunk[name] for name in names} | {"resolved": resolved}, chunk.index)

    def at_age(self, age: float, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return each binary `age` years after its birth.

        Parameters
        ----------
        age : float
            Years.
        columns : sequence of str, optional
            By default, all of the history.

        Returns
        -------
        DataFrame
            One row per binary. ``status`` is ``'evolving'``; ``'ended'`` or ``'failed'``, with
            the last row; ``'unresolved'`` in a phase without rows, with NaN for what is
            unknown; or ``'not_reached'``, all NaN, past ``max_simulation_time``.
        """
        return self._at("age", age, columns)

    def at_time(self, time: float, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the binaries that are born by `time`, in years on the population's clock.

        `columns` and the result are as for `at_age`.
        """
        return self._at("time", time, columns)

    def time_spent(self, *conditions: Condition) -> pd.DataFrame:
        """Return how long each binary meets all the conditions, and the mass moved meanwhile.

        Parameters
        ----------
        *conditions : str or callable
            A condition, such as ``"accretor_state == 'BH' and lg_mtransfer_rate > -8"``, or
            a function that takes a mapping of columns and returns one boolean per row.

        Returns
        -------
        DataFrame
            One row per binary: ``duration`` (yr), ``transferred_mass`` (the integral of the
            transfer rate), ``S1_mass_change`` and ``S2_mass_change`` (Msun).

        Raises
        ------
        InputError
            If the answer depends on a phase that has no time series.
        """
        if not conditions:
            raise InputError("Give at least one condition.")
        parsed = parse(conditions)
        return self._collect(lambda chunk: totals(chunk, parsed))

    def episodes(self, *conditions: Condition) -> pd.DataFrame:
        """Return each unbroken stretch of mass transfer, or of the conditions given.

        A supernova or a common envelope always ends an episode.

        Parameters
        ----------
        *conditions : str or callable
            As for `time_spent`.

        Returns
        -------
        DataFrame
            One row per episode, indexed by binary: the columns of `time_spent`; ``age``, both
            masses and ``orbital_period`` at its ``_start`` and ``_end``; ``step_names`` and the
            stars' states at its start; ``donor`` (1 or 2, or 0 with no overflow);
            ``peak_lg_mtransfer_rate``; and the ``event`` that ended it, if any.
        """
        parsed = parse(conditions or [f"state in {list(TRANSFERRING)}"])
        return self._collect(lambda chunk: episodes(chunk, parsed))

    def _at(self, clock: str, moment: float, columns: Sequence[str] | None) -> pd.DataFrame:
        require_number(moment, f"The {clock}, in years,", at_least=0)
        names = [columns] if isinstance(columns, str) else columns
        frame = self._collect(lambda chunk: _snapshot(chunk, clock, moment, names))
        for status in ("unresolved", "not_reached"):
            if count := (frame["status"] == status).sum():
                logger.warning("%d binaries have the status %r and NaN values.", count, status)
        return frame

    def _collect(self, analyse: Callable[[Chunk], pd.DataFrame]) -> pd.DataFrame:
        frames = [analyse(chunk) for chunk in self._chunks()]
        if not frames:
            raise InputError("No binary is selected.")
        table = pd.concat([frame for frame in frames if len(frame)] or frames[:1])
        if self._binaries is None:
            return table
        listed = pd.Series(self._binaries).value_counts()[table.index]
        return table.iloc[np.repeat(np.arange(len(table)), listed)]

    def _chunks(self) -> Iterator[Chunk]:
        found = []
        for chunk in read_chunks(self._history):
            wanted = ~chunk.is_partial | (not self._kept_only)
            if self._binaries is not None:
                wanted = np.isin(chunk.index[chunk.first_rows], self._binaries)
                found.append(chunk.index[chunk.first_rows][wanted])
            if wanted.any():
                chunk = chunk if wanted.all() else chunk.select(wanted)
                _require_whole(chunk, "binaries='kept' selects the whole histories")
                chunk.require_time_order("leave the binary out with binaries=[...]")
                yield chunk
        if self._binaries is not None:
            for index in np.setdiff1d(self._binaries, np.concatenate(found)):
                raise InputError(f"There is no binary {index}.")


def _snapshot(chunk: Chunk, clock: str, moment: float, names: Sequence[str] | None) -> pd.DataFrame:
    """Return the table of `TimeSeries.at_age` for one chunk; `clock` is ``age`` or ``time``."""
    intervals, times = Intervals(chunk), chunk[clock]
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

    stored = chunk.take(row)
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


def _indices(binaries: Iterable[int] | str) -> NDArray[np.int64]:
    indices = np.array(list(binaries) if isinstance(binaries, Iterable) else [binaries])
    if indices.size and indices.dtype.kind not in "iu":
        raise InputError("Binaries are selected by their indices, which are whole numbers.")
    return indices.astype(np.int64)


def _require_whole(chunk: Chunk, remedy: str) -> None:
    if chunk.is_partial.any():
        index = chunk.index[chunk.first_rows][chunk.is_partial][0]
        raise InputError(f"The sampler did not keep the history of binary {index}; {remedy}.")
