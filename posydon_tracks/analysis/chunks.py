"""Reading POSYDON's ``history`` table a few whole binaries at a time."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from posydon_tracks.analysis.columns import NO_TEXT, unknown_column
from posydon_tracks.analysis.oneline import Oneline
from posydon_tracks.analysis.rows import Column, Histories, run_starts
from posydon_tracks.common.errors import InputError, TimeOrderError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.states import (
    CUT_SHORT,
    FAILED_STATE,
    ROWS_DROPPED,
    TIME_LIMIT_EVENTS,
)
from posydon_tracks.common.populations.contents import binaries_without_rows
from posydon_tracks.common.populations.tables import open_population, record_columns

Source: TypeAlias = PathLike | pd.DataFrame

CHUNK_ROWS = 100_000
_TEXT_SUFFIXES = ("state", "event", "step_names", "mass_transfer_case")


class Chunk(Histories):
    """The consecutive rows of some whole binaries of a population, with every row's step named.

    Numbers are converted on first use. All text columns share one set of categories.
    """

    def __init__(self, index: NDArray[np.int64], raw: Mapping[str, NDArray]) -> None:
        text = _categorise({name: values for name, values in raw.items() if _is_text(name, values)})

        def fetch(name: str) -> Column:
            return text[name] if name in text else np.asarray(pd.to_numeric(raw[name]), np.float64)

        super().__init__(fetch, list(raw), np.cumsum(run_starts(index)) - 1)
        self.index, self._raw, self.written_steps = index, raw, text.get("step_names")
        self.first_rows = np.flatnonzero(self.is_first)
        self.last_rows = np.flatnonzero(self.is_last)

    def _read(self, name: str) -> Column:
        column = super()._read(name)
        if name != "step_names":
            return column
        named = ~column.isna() | self.is_first
        return column[np.maximum.accumulate(np.where(named, np.arange(len(named)), 0))]

    def select(self, binaries: NDArray[np.bool_]) -> "Chunk":
        """Return the rows of the binaries that the mask selects."""
        rows = np.flatnonzero(binaries[self.binary])
        part = Chunk(self.index[rows], {name: values[rows] for name, values in self._raw.items()})
        part.is_partial, part.xray_model = self.is_partial[binaries], self.xray_model
        if oneline := self.oneline:
            part.oneline = lambda name: oneline(name)[binaries]
        return part

    def any_row(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return, for each binary, whether the mask holds on any of its rows."""
        return np.logical_or.reduceat(rows, self.first_rows)

    @cached_property
    def reached_time_limit(self) -> NDArray[np.bool_]:
        """Which binaries were stopped by ``max_simulation_time``."""
        return self.any_row(self["event"].isin(TIME_LIMIT_EVENTS))

    @cached_property
    def is_partial(self) -> NDArray[np.bool_]:
        """Which binaries had their rows dropped, or their evolution cut, by the sampler."""
        return self["event"][self.last_rows].isin((CUT_SHORT, ROWS_DROPPED)) | self.leaps_to_failure

    @cached_property
    def leaps_to_failure(self) -> NDArray[np.bool_]:
        """Which binaries have just a birth and a later failure, as release 0.1.0 left them."""
        first, last = self.first_rows, self.last_rows
        failed = (last == first + 1) & (self["state"][last] == FAILED_STATE)
        return failed & (self["time"][last] > self["time"][first])

    def require_time_order(self, remedy: str, rows: NDArray[np.bool_] | bool = True) -> None:
        """Refuse a binary if any of these `rows` is `out_of_order`."""
        for row in np.flatnonzero(self.out_of_order & rows).tolist():
            raise TimeOrderError(
                f"Binary {self.index[row]} {self.describe_time(row)}, so "
                f"its durations are unknown. Correct that row, or {remedy}."
            )


def _is_text(name: str, values: NDArray) -> bool:
    if values.dtype.kind == "O" and not name.endswith(_TEXT_SUFFIXES):
        return pd.api.types.infer_dtype(values) == "string"
    return values.dtype.kind in "SU" or name.endswith(_TEXT_SUFFIXES)


def _factorise(values: NDArray) -> tuple[NDArray[np.intp], list[str]]:
    if values.dtype.kind != "S":
        codes, words = pd.factorize(values, use_na_sentinel=False)
        return codes, [str(word) for word in words]
    starts = run_starts(values)
    words, codes = np.unique(values[starts], return_inverse=True)
    return codes[np.cumsum(starts) - 1], [word.decode() for word in words]


def _categorise(texts: Mapping[str, NDArray]) -> dict[str, Column]:
    coded = {name: _factorise(values) for name, values in texts.items()}
    vocabulary = {word for _, words in coded.values() for word in words} - set(NO_TEXT)
    dtype = pd.CategoricalDtype(sorted(vocabulary))
    return {
        name: pd.Categorical.from_codes(dtype.categories.get_indexer(words)[codes], dtype=dtype)
        for name, (codes, words) in coded.items()
    }


def read_chunks(
    source: Source, binary: int | None = None, whole: bool = True, n_parts: int = 1
) -> Iterator[Chunk]:
    """Yield the history of every binary, or of the one with index `binary`, in file order.

    With `whole`, each binary must have its rows together, from its birth on. With `n_parts`,
    the chunks are that many times smaller.
    """
    seen, n_rows = [], -(-CHUNK_ROWS // n_parts)
    oneline = None if isinstance(source, pd.DataFrame) else Oneline(source)
    without_rows = cache(partial(binaries_without_rows, source))
    for index, raw in _read_pieces(source if whole else _labelled(source), binary, n_rows):
        chunk = Chunk(index, raw)
        chunk.oneline = oneline.of(index[chunk.first_rows]) if oneline else None
        if whole:
            require_births(chunk)
            if isinstance(source, pd.DataFrame):
                _require_ends(chunk)
            elif chunk.leaps_to_failure.any():
                # A step can also fail after it has moved the clock, and a file tells which it was.
                whole_failure = ~np.isin(index[chunk.first_rows], without_rows())
                chunk.is_partial = chunk.is_partial & ~(chunk.leaps_to_failure & whole_failure)
        seen.append(index[chunk.first_rows])
        yield chunk
    if not seen:
        raise InputError(
            "The history is empty." if binary is None else f"There is no binary {binary}."
        )
    if whole and not pd.Index(np.concatenate(seen)).is_unique:
        raise InputError("Several binaries of the history share one index. Renumber them.")


def _labelled(source: Source) -> Source:
    """Number rows that have any other label, each as a binary of its own."""
    if isinstance(source, pd.DataFrame):
        try:
            binary_indices(source)
        except InputError:
            return source.assign(binary_index=np.arange(len(source)))
    return source


def require_births(chunk: Chunk) -> None:
    """Refuse rows that are not whole histories, each from its birth on."""
    if "interpolation_class" in chunk.names and "state" not in chunk.names:
        raise InputError("These are tracks from predict, not the histories of a population.")
    if chunk.written_steps is None:
        raise unknown_column("step_names")
    begins_again = (chunk.written_steps == "initial_cond") & ~chunk.is_first
    for index in chunk.index[chunk.is_first & ~chunk.is_birth]:
        raise InputError(
            f"The rows of binary {index} do not start at its birth. Pass whole histories, in "
            "POSYDON's order and indexed by binary_index; select rows with a condition instead."
        )
    if begins_again.any():
        raise InputError("Several binaries of the history share one index. Renumber them.")


def _require_ends(chunk: Chunk) -> None:
    """Refuse a table that was cut by row number or by time. Binaries made by hand have no END."""
    last_events = chunk["event"][chunk.last_rows]
    if (last_events == "END").any():
        for index in chunk.index[chunk.last_rows][last_events.isna()]:
            raise InputError(
                f"The rows of binary {index} stop before its end. Pass whole histories or the "
                "population file; select rows with a condition instead."
            )


def _read_pieces(source: Source, binary: int | None, n_rows: int) -> Iterator[tuple[NDArray, dict]]:
    if isinstance(source, pd.DataFrame):
        yield from _frame_pieces(source, binary, n_rows)
        return
    with open_population(source, "history") as store:
        storer = store.get_storer("history")
        if not storer.is_table or any(axis.meta for axis in storer.values_axes):
            yield from _frame_pieces(store["history"], binary, n_rows)
        elif binary is not None:
            yield from _frame_pieces(store.select("history", f"index == {binary}"), binary, n_rows)
        else:
            yield from table_pieces(storer, n_rows)


def binary_indices(frame: pd.DataFrame) -> NDArray[np.int64]:
    """Return whose each row is; 0 for a binary made by hand, whose ``to_df`` has no index."""
    labels = frame["binary_index"] if "binary_index" in frame.columns else frame.index
    if pd.api.types.is_integer_dtype(labels):
        return labels.to_numpy(dtype=np.int64)
    if not isinstance(labels, pd.MultiIndex):
        if labels.isna().all():
            return np.zeros(len(frame), dtype=np.int64)
        numbers = np.asarray(pd.to_numeric(labels, errors="coerce"), dtype=float)
        if (numbers % 1 == 0).all():
            return numbers.astype(np.int64)
    raise InputError("The history must be indexed by binary_index, a whole number.")


def _frame_pieces(
    frame: pd.DataFrame, binary: int | None, n_rows: int
) -> Iterator[tuple[NDArray, dict]]:
    index, names = binary_indices(frame), frame.columns.drop("binary_index", errors="ignore")
    if binary is not None:
        index, frame = index[index == binary], frame[index == binary]
    if frame.empty:
        return
    starts = np.flatnonzero(run_starts(index))
    cuts = np.r_[starts[run_starts(starts // n_rows)], len(index)]
    for start, stop in pairwise(cuts):
        piece = frame.iloc[start:stop]
        yield index[start:stop], {name: piece[name].to_numpy() for name in names}


def table_pieces(storer: Any, n_rows: int = CHUNK_ROWS) -> Iterator[tuple[NDArray, dict]]:
    """Yield the binary indices and the raw columns of whole binaries, about `n_rows` at a time."""
    # Records straight from PyTables: pandas would spend most of the time making Python strings.
    start, size = 0, n_rows
    while start < storer.nrows:
        records = storer.table.read(start, start + size)
        if start + len(records) < storer.nrows:
            records = records[: np.flatnonzero(run_starts(records["index"]))[-1]]
        if not len(records):
            size *= 2
            continue
        start += len(records)
        yield np.array(records["index"], dtype=np.int64), record_columns(storer, records)
