"""The states of a track's rows, by POSYDON's own rules."""

from types import SimpleNamespace

import numpy as np
from posydon.utils.common_functions import get_binary_state_and_event_and_mt_case, infer_star_state

from posydon_tracks.base.arrays import Columns
from posydon_tracks.physics.states import COMPACT

_STATE_COLUMNS = (
    *("mass", "surface_h1", "center_h1", "center_he4", "center_c12"),
    *("log_LH", "log_LHe", "log_Lnuc"),
)
# POSYDON can infer these states, but its flow chart has no place for them.
IN_FLOW_CHART = {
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
    if entry_state == "WD":
        return np.full(len(masses), "WD", dtype=object)
    if entry_state in COMPACT:
        return np.array([infer_star_state(mass, star_CO=True) for mass in masses], dtype=object)
    unknown = np.full(len(masses), np.nan)
    table = np.column_stack([rows.get(f"S{star}_{name}", unknown) for name in _STATE_COLUMNS])
    states, state = [], entry_state
    for row, is_known in zip(table.tolist(), ~np.isnan(table[:, 1:4]).any(axis=1), strict=True):
        state = infer_star_state(*row) if is_known else state
        states.append(IN_FLOW_CHART.get(state, state))
    return np.array(states, dtype=object)


def binary_states(rows: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Return the binary's state and transfer case on each row, given its stars' states."""
    n_rows = len(rows["time"])
    view = SimpleNamespace(
        lg_mtransfer_rate_history=np.nan_to_num(rows["lg_mtransfer_rate"], nan=-99)
    )
    for star in (1, 2):
        states = [_AS_DONOR.get(state, state) for state in rows[f"S{star}_state"]]
        overflow = rows.get(f"rl_relative_overflow_{star}", np.full(n_rows, np.nan))
        overflow = np.nan_to_num(overflow, nan=-1).astype(object)
        overflow[np.isin(states, COMPACT)] = None  # never taken for the donor
        setattr(view, f"rl_relative_overflow_{star}_history", overflow.tolist())
        setattr(
            view, f"star_{star}", SimpleNamespace(state_history=states, center_gamma_history=[])
        )
    found = [get_binary_state_and_event_and_mt_case(view, i=row) for row in range(n_rows)]
    table = np.array(found, dtype=object).reshape(n_rows, 3)
    return table[:, 0], table[:, 2]
