"""The states of a track's rows, by POSYDON's own rules."""

from types import SimpleNamespace

import numpy as np
from posydon.utils.common_functions import get_binary_state_and_event_and_mt_case, infer_star_state
from posydon.utils.limits_thresholds import (
    LG_MTRANSFER_RATE_THRESHOLD,
    RL_RELATIVE_OVERFLOW_THRESHOLD,
)

from posydon_tracks.common.arrays import Columns
from posydon_tracks.common.physics.columns import OFF, OVERFLOWS
from posydon_tracks.common.physics.states import COMPACT

_STATE_COLUMNS = (
    *("mass", "surface_h1", "center_h1", "center_he4", "center_c12"),
    *("log_LH", "log_LHe", "log_Lnuc"),
)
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


def star_states(rows: Columns, star: int, entry_state: str) -> np.ndarray:
    """Return the state on each row of the star that entered the grid as `entry_state`."""
    masses = rows[f"S{star}_mass"]
    if entry_state in COMPACT:
        # Its mass never falls, so equal states at both ends hold in between.
        ends = {entry_state} if entry_state == "WD" else set(map(_compact_state, masses[[0, -1]]))
        states = [*ends] * len(masses) if len(ends) == 1 else [*map(_compact_state, masses)]
        return np.array(states, dtype=object)
    unknown = np.full(len(masses), np.nan)
    table = np.array([rows.get(f"S{star}_{name}", unknown) for name in _STATE_COLUMNS])
    states, state = [], entry_state
    for row, is_unknown in zip(table.T.tolist(), np.isnan(table[1:4]).any(axis=0), strict=True):
        state = state if is_unknown else infer_star_state(*row)
        states.append(_IN_FLOW_CHART.get(state, state))
    return np.array(states, dtype=object)


def _compact_state(mass: float) -> str:
    return infer_star_state(mass, star_CO=True)


def binary_states(rows: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Return the binary's state and transfer case on each row, given its stars' states."""
    rate, overflows = _overflow(rows, (1, 2))
    # POSYDON's answer can change only where one of these does.
    deciding = np.array(
        [
            rate > LG_MTRANSFER_RATE_THRESHOLD,
            *(overflows > RL_RELATIVE_OVERFLOW_THRESHOLD),
            overflows[0] >= overflows[1],
            rows["S1_state"],
            rows["S2_state"],
        ],
        dtype=object,
    )
    changes = np.append(True, (deciding[:, 1:] != deciding[:, :-1]).any(axis=0))
    view = _as_binary(rows, (1, 2), rate, overflows)
    found = [get_binary_state_and_event_and_mt_case(view, i=at) for at in np.flatnonzero(changes)]
    table = np.array(found, dtype=object)[np.cumsum(changes) - 1]
    return table[:, 0], table[:, 2]


def final_event(rows: Columns, interpolation_class: str, flipped: bool) -> str | None:
    """Return the event that ends a track. As in POSYDON, the grid's star 1 collapses first."""
    order = (2, 1) if flipped else (1, 2)
    view = _as_binary(rows, order, *_overflow(rows, order))
    event = get_binary_state_and_event_and_mt_case(view, interpolation_class, i=-1)[1]
    return event and f"{event[:-1]}{order[int(event[-1]) - 1]}"


def _overflow(rows: Columns, order: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    rate = rows["lg_mtransfer_rate"]
    overflows = [rows.get(OVERFLOWS[star - 1], np.full(len(rate), -1.0)) for star in order]
    return np.fmax(rate, OFF), np.fmax(overflows, -1.0)


def _as_binary(
    rows: Columns, order: tuple[int, int], rate: np.ndarray, overflows: np.ndarray
) -> SimpleNamespace:
    """Return what POSYDON reads of a binary, with these stars as its first and second."""
    view = SimpleNamespace(lg_mtransfer_rate_history=rate)
    for place, star in enumerate(order, 1):
        states = rows[f"S{star}_state"]
        # A compact object is never taken for the donor.
        overflow = [None] * len(states) if states[0] in COMPACT else overflows[place - 1]
        own = SimpleNamespace(
            state=states[-1],
            state_history=[_AS_DONOR.get(state, state) for state in states],
            center_gamma_history=rows.get(f"S{star}_center_gamma", []),
        )
        vars(view).update({f"star_{place}": own, f"{OVERFLOWS[place - 1]}_history": overflow})
    return view
