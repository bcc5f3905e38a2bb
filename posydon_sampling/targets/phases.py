"""Which phases could decide a target, and the refusal of runs and files that give them no rows."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from posydon_tracks.analysis.columns import PER_BINARY, of_first_star
from posydon_tracks.analysis.conditions import Comparison
from posydon_tracks.analysis.intervals import Intervals
from posydon_tracks.analysis.rows import Histories
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.states import NO_BINARY, NOT_LIVING
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.phases import DETACHED_SECTIONS, GRID_SECTIONS, phases_without_rows

if TYPE_CHECKING:
    from posydon_sampling.targets.target import Target

logger = logging.getLogger(__name__)

XRB_PHASES = ("step_detached", *(name for name in GRID_SECTIONS if "_CO_" in name))
ALL_PHASES = (*GRID_SECTIONS, "step_HMS_HMS_RLO", *DETACHED_SECTIONS)
_REMEDY = (
    "Give them rows with `posydon-tracks enable PARAMS.ini`; with `--end-state posydon` that "
    "changes no binary's fate."
)


def changes_within_a_phase(comparison: Comparison) -> list[str]:
    """Return the columns through which it may hold in the middle of a phase, and at neither end."""
    if comparison.words and set(comparison.words) <= {*NOT_LIVING, *NO_BINARY}:
        return []
    settled = (*PER_BINARY, "event")
    return [name for name in comparison.columns if of_first_star(name) not in settled]


def require_rows(targets: Iterable["Target"], sections: Sections) -> None:
    """Refuse steps that write only the end of a phase which could decide one of the `targets`.

    What a user's function reads cannot be told, so that gets a warning.
    """
    without_rows = phases_without_rows(sections)
    for target in targets:
        blind = ", ".join(f"[{name}]" for name in without_rows if name in target.phases)
        if blind and target.changing:
            raise InputError(
                f"The target {target.name} reads {', '.join(target.changing)}, and would miss "
                f"hits inside the phases of which only the end is written: {blind}. {_REMEDY}"
            )
        if blind:
            logger.warning(
                "The function of the target %s sees only the ends of these phases: %s. %s",
                *(target.name, blind, _REMEDY),
            )


def require_saved_rows(target: "Target", histories: Histories) -> None:
    """Refuse `histories` with only the end of a phase in which a binary may have been a hit."""
    if not (target.phases and target.changing):
        return
    steps, intervals = histories["step_names"], Intervals(histories)
    may_hide = ~intervals.resolved & steps[intervals.row].isin(target.phases)
    for clause in target.of_kind.parts:
        may_hide &= clause.holds(histories)[intervals.row - 1]
    for interval in np.flatnonzero(may_hide).tolist():
        raise intervals.unresolved_error(
            interval,
            f"tell which binaries meet {target.name}, which reads {', '.join(target.changing)}",
            ". A replay can choose its binaries by a plain kind, as with --target XRB",
        )
