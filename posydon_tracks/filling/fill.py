"""From a finished population to its copy with tracks, in two passes over the file."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from tqdm import tqdm

from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.stores import write_store
from posydon_tracks.filling.bending import bent_tracks
from posydon_tracks.filling.output import COMPRESSION, Output
from posydon_tracks.filling.phases import HAS_ROWS, NO_TRACK, is_to_fill
from posydon_tracks.filling.report import counted
from posydon_tracks.filling.source import Source
from posydon_tracks.filling.step_names import OLD_SPELLINGS
from posydon_tracks.ini.history_columns import SELECTED_BINARY_COLUMNS, SELECTED_STAR_COLUMNS
from posydon_tracks.interpolation.model.cache import cached_model
from posydon_tracks.interpolation.model.interpolator import TrackInterpolator

logger = logging.getLogger(__name__)

BATCH_PHASES = 128  # Enough to hide the cost of a call, and some tens of MB of unthinned rows.
_SECONDS_IN_LOG = 30  # between two lines of progress that go to a file
# Those that time series read. A compact object's spin needs the one that it was born with.
_WANTED_COLUMNS = (
    *(name for name in SELECTED_BINARY_COLUMNS if name != "eccentricity"),
    *(f"S{star}_{name}" for star in (1, 2) for name in SELECTED_STAR_COLUMNS if name != "spin"),
)

Models = Mapping[tuple[str, float], TrackInterpolator]


class Translator(Protocol):
    """Turns the tracks of one grid into history rows, as the track steps do."""

    def __call__(
        self,
        values: np.ndarray,
        offsets: np.ndarray,
        columns: tuple[str, ...],
        entry: Columns,
        flipped: bool,
    ) -> tuple[Columns, np.ndarray, tuple[str, ...]]:
        """Return the rows to save, each one's track, and how the names of carried columns begin."""


class Survey(NamedTuple):
    """What has to be known of the whole file before any of it is written."""

    n_binaries: int
    grids: set[tuple[str, float]]  # the step and the metallicity
    has_time_series: bool
    has_old_spelling: bool


def fill(
    source: Source,
    path: PathLike,
    grid_file: Callable[[str, float], Path],
    method: str,
    translate: Translator,
    progress: bool,
) -> pd.DataFrame:
    """Write `source` with tracks to `path`, and return the outcomes of its phases, `counted`."""
    survey = _survey(source)
    files = {key: grid_file(*key) for key in sorted(survey.grids)}
    if missing := [str(file) for file in files.values() if not file.is_file()]:
        raise InputError(
            f"{source.path} needs grids that are not here: {', '.join(missing)}. Check "
            "PATH_TO_POSYDON_DATA, name an ini file with [grid_paths], or run get-posydon-data."
        )
    for file in files.values():
        logger.info("Using the grid %s.", file)
    models = {key: cached_model(file, method) for key, file in files.items()}
    new_columns, counts = _new_columns(source, survey), None
    every = 0.1 if sys.stderr.isatty() else _SECONDS_IN_LOG
    with (
        write_store(path, **COMPRESSION) as store,
        tqdm(
            total=survey.n_binaries,
            unit=" binaries",
            disable=not progress,
            mininterval=every,
            maxinterval=_SECONDS_IN_LOG,
        ) as bar,
    ):
        output = Output(store, source, new_columns)
        for raw, chunk, phases in source:
            new = list(_new_records(output, raw, chunk, phases, models, translate))
            output.append(output.records(chunk.index, raw), new)
            counts = counted(phases, counts)
            bar.update(len(chunk.first_rows))
        output.finish()
    return counts


def _survey(source: Source) -> Survey:
    n_binaries, grids, has_time_series, has_old_spelling = 0, set(), False, False
    for _, chunk, phases in source:
        n_binaries += len(chunk.first_rows)
        waiting = phases[is_to_fill(phases)]
        grids |= set(zip(waiting["step"], waiting["metallicity"], strict=True))
        has_time_series |= (phases["outcome"] == HAS_ROWS).any()
        has_old_spelling |= chunk["S1_state"].categories.str.endswith(tuple(OLD_SPELLINGS)).any()
    return Survey(n_binaries, grids, has_time_series, has_old_spelling)


def _new_columns(source: Source, survey: Survey) -> list[str]:
    """Return the numeric columns to add, and say how the copy's columns will differ."""
    if "step_names" not in source.columns:
        logger.warning("The history has no step_names. They are taken from POSYDON's flow chart.")
    if survey.has_old_spelling:
        pairs = " and ".join(f"{new} for {old}" for old, new in OLD_SPELLINGS.items())
        logger.warning("The new rows spell states as POSYDON does now: %s.", pairs)
    absent = [name for name in _WANTED_COLUMNS if name not in source.columns]
    if not (absent and survey.grids):
        return []
    if survey.has_time_series:
        # A sum over those phases would read the missing values as zeros or pass over them.
        logger.warning(
            "%s cannot be added, since the phases that already have rows would lack them.",
            ", ".join(absent),
        )
        return []
    logger.info("The new rows also have %s, which are NaN on the old rows.", ", ".join(absent))
    return absent


def _new_records(
    output: Output,
    raw: Columns,
    chunk: Chunk,
    phases: pd.DataFrame,
    models: Models,
    translate: Translator,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of new rows with the old row that each precedes; note the phases' outcomes."""
    waiting = phases[is_to_fill(phases)]
    for (step, metallicity, flipped), group in waiting.groupby(["step", "metallicity", "flipped"]):
        model = models[step, metallicity]
        for start in range(0, len(group), BATCH_PHASES):
            batch = group.iloc[start : start + BATCH_PHASES]
            values, offsets, outcomes = bent_tracks(model, chunk, batch)
            phases.loc[batch.index, "outcome"] = outcomes
            entry, end = (batch[name].to_numpy()[outcomes != NO_TRACK] for name in ("entry", "end"))
            if not len(entry):
                continue
            rows, owner, carried = translate(
                values, offsets, model.columns, _entry(chunk, entry, end), flipped
            )
            kept = {name: raw[name][entry[owner]] for name in raw if name.startswith(carried)}
            columns = {**kept, **rows, "step_names": step, "step_times": 0.0}
            yield output.records(chunk.index[end[owner]], columns), end[owner]


def _entry(chunk: Chunk, entry: np.ndarray, end: np.ndarray) -> Columns:
    """Return what the rows of a track take from the binary that enters the grid."""
    values = {"eccentricity": np.zeros(len(entry))}
    values |= dict.fromkeys(("S1_spin", "S2_spin"), np.full(len(entry), np.nan))
    for name in (*values, "S1_state", "S2_state"):
        if name in chunk:
            values[name] = np.asarray(chunk[name][entry])
    # The track follows the start of the nearest run, where POSYDON wrote one.
    return values | {"time": chunk["time"][end - 1]}
