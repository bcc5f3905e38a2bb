"""Finding the grid phases in a finished history, and telling which can be given a track."""

import numpy as np
import pandas as pd

from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.analysis.intervals import INSTANT
from posydon_tracks.analysis.rows import run_starts
from posydon_tracks.common.physics.columns import BASIC_COLUMNS, MASS_1, PERIOD
from posydon_tracks.common.physics.states import (
    COMPACT,
    CUT_SHORT,
    FAILED_STATE,
    NOT_LIVING,
    ROWS_DROPPED,
)
from posydon_tracks.ini.enable import GRID_SECTIONS
from posydon_tracks.interpolation.tracks.cut import SHORTEST

FROM_ZAMS, FROM_OVERFLOW = "step_HMS_HMS", "step_HMS_HMS_RLO"
GRID_STEPS = (*GRID_SECTIONS, FROM_OVERFLOW)
ORBIT = BASIC_COLUMNS[MASS_1 : PERIOD + 1]
NEEDED_COLUMNS = ("time", "state", "event", "S1_state", "S2_state", *ORBIT)

FILLED = "filled"
STOPPED = "filled up to the time limit"
UNPHYSICAL = "filled, but not bent to POSYDON's last masses, which are unphysical"
HAS_ROWS = "kept, since it has a time series"
NO_GRID = "left, since it is in no grid"
NO_NUMBERS = "left, since its time runs backwards, or a mass or the period is missing"
MISFIT = "left, since the row before it does not lead into this grid"
NO_METALLICITY = "left, since oneline lacks the binary and so its metallicity"
NO_TRACK = "left, since it starts too far outside the grid"


def find_phases(chunk: Chunk) -> pd.DataFrame:
    """Return a row for each phase that takes time, but for an inspiral, which needs no rows.

    The columns are ``step`` and ``binary_index``; the row numbers ``entry``, before the phase,
    and ``end``; ``flipped``, if the grid has the stars in the other order; ``is_latest``, if the
    binary never takes this step again; and the ``outcome`` that `add` expects.
    """
    first, end = _bounds(chunk)
    steps = np.asarray(chunk["step_names"][first])
    phases = pd.DataFrame({"step": steps, "binary_index": chunk.index[first], "entry": first - 1})
    phases["is_latest"] = ~phases.duplicated(["step", "binary_index"], keep="last")
    phases["end"] = end
    takes_time = ~(np.abs(chunk["time"][end] - chunk["time"][first - 1]) < SHORTEST)
    phases = phases[takes_time & (chunk["state"][end] != "initial_RLOF") & (steps != "step_dco")]

    step, entry, end = (phases[name].to_numpy() for name in ("step", "entry", "end"))
    orbits = np.array([chunk[name][rows] for name in ORBIT for rows in (entry, end)])
    has_numbers = ((orbits > 0) & (orbits < np.inf)).all(axis=0)
    has_numbers &= _is_time_span(chunk["time"][end] - chunk["time"][end - 1])
    outcomes = {
        HAS_ROWS: (end - entry > 2) | _opens_track(chunk)[entry + 1],
        NO_GRID: ~np.isin(step, GRID_STEPS),
        MISFIT: ~_leads_into(chunk, entry, step),
        NO_NUMBERS: ~has_numbers,
        STOPPED: chunk["event"][end] == "maxtime",
    }
    second_is_heavier = chunk["S2_mass"][entry] > chunk["S1_mass"][entry]
    return phases.assign(
        flipped=np.where(step == FROM_ZAMS, second_is_heavier, _is_compact(chunk, 1, entry)),
        outcome=np.select(list(outcomes.values()), list(outcomes), FILLED).astype(object),
    )


def is_to_fill(phases: pd.DataFrame) -> pd.Series:
    """Tell which phases are waiting for a track."""
    return phases["outcome"].isin([FILLED, STOPPED])


def _bounds(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last row of each phase.

    A stock step names only its first row. That holds the start of the nearest run if the step
    copied one. A track step names every row. A failure or a cut is no part of the phase before it.
    """
    lost = (chunk["state"] == FAILED_STATE) | chunk["event"].isin([CUT_SHORT, ROWS_DROPPED])
    lost = np.maximum.accumulate(np.where(lost, chunk.binary, -1)) == chunk.binary
    changes_step = chunk.is_first | run_starts(chunk["step_names"].codes)
    stay = changes_step.cumsum() - 1
    is_track = np.bincount(stay, _opens_track(chunk))[stay] > 0
    repeats_step = _is_named(chunk) & ~is_track & chunk["step_names"].isin(GRID_STEPS)
    first = np.flatnonzero(changes_step | repeats_step | lost)
    end = np.append(first[1:], len(stay)) - 1
    is_phase = ~(chunk.is_first | lost)[first]
    return first[is_phase], end[is_phase]


def _is_named(chunk: Chunk) -> np.ndarray:
    return np.asarray(pd.notna(chunk.written_steps))


def _opens_track(chunk: Chunk) -> np.ndarray:
    """Mark a named row that takes no time and is followed by another of the same name."""
    named, step = _is_named(chunk), chunk["step_names"].codes
    goes_on = np.append(named[1:] & (step[1:] == step[:-1]), False)
    return named & goes_on & (np.diff(chunk["time"], prepend=np.nan) <= INSTANT)


def _is_time_span(years: np.ndarray) -> np.ndarray:
    return (years >= SHORTEST) & (years < np.inf)


def _is_compact(chunk: Chunk, star: int, rows: np.ndarray) -> np.ndarray:
    return chunk[f"S{star}_state"][rows].isin(COMPACT)


def _leads_into(chunk: Chunk, entry: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Check the steps' names against the rows, from which POSYDON's hook can shift them."""
    n_compact = sum(_is_compact(chunk, star, entry).astype(int) for star in (1, 2))
    n_living = sum((~chunk[f"S{k}_state"][entry].isin(NOT_LIVING)).astype(int) for k in (1, 2))
    stars_fit = np.where(
        np.isin(step, [FROM_ZAMS, FROM_OVERFLOW]), n_living == 2, (n_living == 1) & (n_compact == 1)
    )
    event = chunk["event"][entry]
    starts_in_overflow = np.isin(step, [name for name in GRID_STEPS if name.endswith("_RLO")])
    event_fits = np.select(
        [step == FROM_ZAMS, starts_in_overflow],
        [event == "ZAMS", event.isin(["oRLO1", "oRLO2"])],
        event.isna(),
    )
    return stars_fit & event_fits
