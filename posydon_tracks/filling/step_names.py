"""The steps of a history that was saved without ``step_names``, from POSYDON's flow chart."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from posydon_tracks.analysis.chunks import Chunk
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import CUT_SHORT, FAILED_STATE, ROWS_DROPPED
from posydon_tracks.filling.phases import GRID_STEPS

FlowChart = Mapping[tuple[str | None, ...], str]
"""The next step, by both stars' states and the binary's state and event."""

OLD_SPELLINGS = {
    "Central_C_depletion": "Core_C_depleted",
    "Central_He_depleted": "Core_He_depleted",
}
"""The burning stages that POSYDON 2.0.0 to 2.0.2 name differently."""


def step_names(chunk: Chunk, flow: FlowChart) -> np.ndarray:
    """Return the name of the step that wrote each row; as in POSYDON, a failure has none.

    Only a grid gives a row that takes time a transfer rate. That tells a binary that went through
    a grid from one that the grid's step passed on to the detached step.
    """
    columns = [_words(chunk[name]) for name in ("S1_state", "S2_state", "state", "event")]
    has_rate = ~np.isnan(chunk["lg_mtransfer_rate"])
    takes_time = np.diff(chunk["time"], prepend=np.nan) > 0
    names, before, step = [], (None,) * 4, ""
    for number, row in enumerate(zip(*columns, strict=True)):
        # A merger can swap the two stars' whole histories.
        name = flow.get(before) or flow.get((before[1], before[0], *before[2:]))
        if chunk.is_first[number]:
            name = "initial_cond" if row[3] == "ZAMS" else ""
        elif row[2] in (FAILED_STATE, None) or row[3] in (CUT_SHORT, ROWS_DROPPED):
            name = ""
        elif row[3] == "END":
            name = "step_end"
        elif name in GRID_STEPS and takes_time[number] and not has_rate[number]:
            name = "step_detached"
        elif before[3] is None and _goes_on(step, name, has_rate[number]):
            name = ""
        elif name is None:
            raise InputError(
                f"The history has no step_names, and POSYDON's flow chart has no step for binary "
                f"{chunk.index[number]} in the states {before}, so its grid phases are unknown."
            )
        names.append(name)
        before, step = row, name or step
    return np.array(names, dtype="S")


def _goes_on(step: str, in_flow: str | None, has_rate: bool) -> bool:
    """Tell whether a row that follows no event is one more row of the same `step`."""
    is_same_grid = step in GRID_STEPS and has_rate and in_flow in (step, "step_detached")
    return is_same_grid or in_flow in (None, "step_end")


def _words(column: pd.Categorical) -> list[str | None]:
    words = column.categories
    for old, new in OLD_SPELLINGS.items():
        words = words.str.replace(old, new)
    return np.array([*words, None], dtype=object)[column.codes].tolist()
