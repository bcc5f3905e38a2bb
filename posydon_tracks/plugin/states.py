"""The states of a track's rows, by POSYDON's own rules.

POSYDON's functions take one row at a time. Their answer can change only where a quantity crosses
one of POSYDON's thresholds, so they are asked only there.
"""

import math
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from posydon.utils.common_functions import get_binary_state_and_event_and_mt_case, infer_star_state
from posydon.utils.limits_thresholds import (
    LG_MTRANSFER_RATE_THRESHOLD,
    LOG10_BURNING_THRESHOLD,
    REL_LOG10_BURNING_THRESHOLD,
    RL_RELATIVE_OVERFLOW_THRESHOLD,
    STATE_NS_STARMASS_LOWER_LIMIT,
    STATE_NS_STARMASS_UPPER_LIMIT,
    THRESHOLD_CENTRAL_ABUNDANCE,
    THRESHOLD_HE_NAKED_ABUNDANCE,
)

from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.physics.columns import OFF, OVERFLOWS
from posydon_tracks.common.physics.states import COMPACT

STATE_INPUTS = (
    *("mass", "surface_h1", "center_h1", "center_he4", "center_c12"),
    *("log_LH", "log_LHe", "log_Lnuc"),
)
"""The columns of a star from which its state follows."""
_ABUNDANCE_DIGITS = 10  # POSYDON compares the surface with the centre after rounding to these.
# POSYDON can infer these states, but its flow chart has no place for them.
_IN_FLOW_CHART = {
    "stripped_He_Core_H_burning": "accreted_He_Core_H_burning",
    "stripped_He_Shell_H_burning": "stripped_He_non_burning",
    "accreted_He_Core_He_depleted": "stripped_He_Core_He_depleted",
    "accreted_He_Core_C_depleted": "stripped_He_Core_C_depleted",
}
# POSYDON has no transfer case for these donors; they take that of their burning stage.
_AS_DONOR = {
    "accreted_He_Core_H_burning": "H-rich_Core_H_burning",
    "accreted_He_Shell_H_burning": "H-rich_Shell_H_burning",
    "accreted_He_Core_He_burning": "stripped_He_Core_He_burning",
}


def star_states(
    rows: Columns, star: int, entry_state: ArrayLike, offsets: np.ndarray | None = None
) -> np.ndarray:
    """Return the state on each row of the star that entered the grid as `entry_state`.

    With `offsets` the rows are those of several tracks, each with its `entry_state`. Either all
    of these are compact objects or none is.
    """
    masses, entries = rows[f"S{star}_mass"], np.array(entry_state, dtype=object, ndmin=1).tolist()
    entered = dict(zip([0] if offsets is None else offsets[:-1].tolist(), entries, strict=True))
    is_compact = entries[0] in COMPACT
    if is_compact:
        table = masses[np.newaxis]
        sides = [masses < STATE_NS_STARMASS_LOWER_LIMIT, masses <= STATE_NS_STARMASS_UPPER_LIMIT]
        changes = _changes(np.array(sides))
    else:
        unknown = np.full(len(masses), np.nan)
        table = np.array([rows.get(f"S{star}_{name}", unknown) for name in STATE_INPUTS])
        changes = _changes(_sides_of_thresholds(table))
    changes[list(entered)] = True
    starts, states, state, entry = changes.nonzero()[0], [], "", ""
    for start, row in zip(starts.tolist(), table.T[starts].tolist(), strict=True):
        if start in entered:
            state = entry = entered[start]
        if is_compact:
            state = entry if entry == "WD" else infer_star_state(*row, star_CO=True)
        elif not math.isnan(sum(row[1:4])):
            state = infer_star_state(*row)
        states.append(_IN_FLOW_CHART.get(state, state))
    return np.array(states, dtype=object)[changes.cumsum() - 1]


def _sides_of_thresholds(table: np.ndarray) -> np.ndarray:
    """Return all comparisons that decide a living star's state, given its `STATE_INPUTS`."""
    surface, centre = table[1:3].round(_ABUNDANCE_DIGITS)
    with np.errstate(invalid="ignore"):
        shares = table[5:7] - table[7]
    return np.concatenate(
        [
            np.isnan(table[1:4]),
            [table[1] > THRESHOLD_HE_NAKED_ABUNDANCE, surface < centre],
            table[2:5] > THRESHOLD_CENTRAL_ABUNDANCE,
            (table[5:7] > LOG10_BURNING_THRESHOLD) & (shares > REL_LOG10_BURNING_THRESHOLD),
        ]
    )


def _changes(table: np.ndarray) -> np.ndarray:
    """Mark the first column of a table, and each that differs from the one before."""
    changes = np.ones(table.shape[1], dtype=bool)
    (table[:, 1:] != table[:, :-1]).any(axis=0, out=changes[1:])
    return changes


def binary_states(rows: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Return the binary's state and transfer case on each row, given its stars' states."""
    rate, overflows = _overflow(rows, (1, 2))
    sides = [
        rate > LG_MTRANSFER_RATE_THRESHOLD,
        *(overflows > RL_RELATIVE_OVERFLOW_THRESHOLD),
        overflows[0] >= overflows[1],
    ]
    deciding = np.array([*sides, rows["S1_state"], rows["S2_state"]], dtype=object)
    changes = _changes(deciding)
    found = [_state_and_case(*key) for key in deciding.T[changes].tolist()]
    table = np.array(found, dtype=object)[changes.cumsum() - 1]
    return table[:, 0], table[:, 1]


@cache
def _state_and_case(
    flows: bool, over_1: bool, over_2: bool, first_is_fuller: bool, *states: str
) -> tuple[str, str]:
    """Ask POSYDON about numbers that lie on these sides of its thresholds and of each other."""
    rate = LG_MTRANSFER_RATE_THRESHOLD + (1 if flows else -1)
    overflows = [
        RL_RELATIVE_OVERFLOW_THRESHOLD + (2 if over else -2) + is_fuller
        for over, is_fuller in ((over_1, first_is_fuller), (over_2, not first_is_fuller))
    ]
    view = _as_binary(rate, overflows, states, (np.nan, np.nan))
    state, _, case = get_binary_state_and_event_and_mt_case(view, i=0)
    return state, case


def final_event(rows: Columns, interpolation_class: str, flipped: bool) -> str | None:
    """Return the event that ends a track. As in POSYDON, the grid's star 1 collapses first."""
    order = (2, 1) if flipped else (1, 2)
    rate, overflows = _overflow(rows, order)
    states, gammas = (
        [rows.get(f"S{star}_{name}", [np.nan])[-1] for star in order]
        for name in ("state", "center_gamma")
    )
    view = _as_binary(rate[-1], overflows[:, -1].tolist(), states, gammas)
    event = get_binary_state_and_event_and_mt_case(view, interpolation_class, i=0)[1]
    return event and f"{event[:-1]}{order[int(event[-1]) - 1]}"


def _overflow(rows: Columns, order: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    rate = rows["lg_mtransfer_rate"]
    overflows = [rows.get(OVERFLOWS[star - 1], np.full(len(rate), -1.0)) for star in order]
    return np.fmax(rate, OFF), np.fmax(overflows, -1.0)


def _as_binary(
    rate: float, overflows: Sequence[float], states: Sequence[Any], gammas: Sequence[Any]
) -> SimpleNamespace:
    """Return what POSYDON reads of a binary whose history is this one row."""
    view = SimpleNamespace(lg_mtransfer_rate_history=[rate])
    for star, overflow, state, gamma in zip((1, 2), overflows, states, gammas, strict=True):
        own = SimpleNamespace(
            state=state, state_history=[_AS_DONOR.get(state, state)], center_gamma_history=[gamma]
        )
        # A compact object is never taken for the donor.
        history = [None if state in COMPACT else overflow]
        vars(view).update({f"star_{star}": own, f"{OVERFLOWS[star - 1]}_history": history})
    return view
