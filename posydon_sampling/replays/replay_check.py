"""How a replay knows that it repeated a binary."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.physics.columns import swap_stars
from posydon_tracks.common.physics.states import CUT_SHORT

COMPARED_NUMBERS = ("time", "S1_mass", "S2_mass", "orbital_period", "eccentricity")
_COMPARED_STATES = ("S1_state", "S2_state")
_END_STATES = ("state", *_COMPARED_STATES)
FINAL_WORDS = [f"{name}_f" for name in (*_END_STATES, "event")]
KICKS = ("S1_natal_kick_velocity", "S2_natal_kick_velocity")
_TOLERANCE = 1e-4  # Another kind of processor rounds differently.

DIFFERS, DENSE, STOPPED = FLAGS = tuple(
    f"sampling_replay_{name}" for name in ("differs", "dense", "stopped_in_grid")
)
"""The ``oneline`` columns that hold `Flags`."""
IS_STOCK, KEEPS_STATES = "is_stock", "keeps_states"
"""Further columns of the rows to replay. The second marks a binary that its fate has chosen."""


class Flags(NamedTuple):
    """How a binary's replay went. One that is not `dense` gets the rows that it has in the file."""

    differs: bool
    dense: bool
    stopped: bool


def flags_of(
    history: Columns, kicks: Sequence[float | None], failed: bool, stopped: bool, row: pd.Series
) -> Flags:
    """Compare a binary with its `row`; `stopped` says that time ran out in a stock grid step."""
    if stopped and not row.get("time_f", 0.0) > history["time"][-1] * (1 + _TOLERANCE):
        # That step had ended on the grid's nearest run, and a sampled run's verdict rests on this.
        return Flags(False, row[IS_STOCK] or not row[KEEPS_STATES], True)
    differs = not (failed if row["FAILED"] else repeats(history, kicks, row))
    # Other digits make as good a binary; other states would change what the file counts.
    same_states = all(
        row.get(f"{name}_f", history[name][-1]) == history[name][-1] for name in _END_STATES
    )
    return Flags(differs, not differs or same_states or not row[KEEPS_STATES], False)


def repeats(history: Columns, kicks: Sequence[float | None], row: pd.Series) -> bool:
    """Say whether a binary has the kicks and the last row that its ``oneline`` `row` gives it."""
    # Without the event, a binary whose rows were dropped cannot be told from one cut short.
    finished = row.get("event_f", "END" if row["sampling_complete"] else CUT_SHORT) != CUT_SHORT
    last = {name.removesuffix("_f"): value for name, value in row.items() if name.endswith("_f")}
    if not finished:
        last = {name: value for name, value in last.items() if pd.notna(value)}
    same_kicks = all(
        is_close(kick, row[name])
        for kick, name in zip(kicks, KICKS, strict=True)
        if pd.notna(row.get(name))
    )
    if same_kicks and _has_row(history, last, at_end=finished):
        return True
    # A merger after the cut may have swapped the two stars' whole histories.
    swapped = {swap_stars(name): value for name, value in last.items()}
    return not finished and _has_row(history, swapped, at_end=False)


def is_close(values: Any, others: Any) -> np.ndarray:
    """Compare numbers, of which None and NaN are alike."""
    pair = np.asarray(values, dtype=float), np.asarray(others, dtype=float)
    return np.isclose(*pair, rtol=_TOLERANCE, atol=1e-8, equal_nan=True)


def _has_row(history: Columns, row: Mapping[str, Any], at_end: bool) -> bool:
    """Say whether a history has a row, or ends on one, with the values that `row` holds."""
    same = np.ones(len(history["time"]), dtype=bool)
    for name in row.keys() & COMPARED_NUMBERS:
        same &= is_close(history[name], row[name])
    for name in row.keys() & _COMPARED_STATES:
        same &= history[name] == row[name]
    return bool(same[-1] if at_end else same.any())
