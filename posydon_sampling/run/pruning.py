"""Which binaries a run cuts short, which histories it saves, and whether X-rays need the rest."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from posydon_sampling.run.config import RunConfig
from posydon_sampling.run.settings import SECTION, SamplingSettings
from posydon_sampling.targets import Targets, Verdict
from posydon_tracks.common.arrays import Columns
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.imports import users_keys

logger = logging.getLogger(__name__)

_ANY_XRB = Targets("XRB")
_TELL_OF_THE_CUT = ("state", "event", "time")


class Decision(NamedTuple):
    """A binary's verdict, and its ``sampling_complete`` and ``sampling_xrb_dropped``."""

    verdict: Verdict
    complete: bool
    xrb_dropped: bool


def prunes(ini: IniFile, settings: SamplingSettings) -> bool:
    """Say whether binaries that can no longer hit a target end early.

    Targets know what POSYDON's own steps can do. A user's step might, say, collapse a white
    dwarf, so with one the ini has to ask for pruning.
    """
    wanted = settings.prune and settings.keep_histories == "hits"
    return wanted and (ini.get(SECTION, "prune") is True or not users_keys(ini.as_dict()))


def explain_pruning(ini: IniFile) -> None:
    """Tell the user if a step or hook of theirs has turned pruning off."""
    if (keys := users_keys(ini.as_dict())) and ini.get(SECTION, "prune") is None:
        logger.info(
            "No binary is cut short, since %s brings in code of your own. If that revives no "
            "merged or disrupted binary, and collapses no white dwarf and no star below 4 Msun, "
            "set prune = True.",
            keys[0],
        )


def decide(config: RunConfig, history: Columns, failed: bool, cut_short: bool) -> Decision:
    """Judge one evolved binary. A failed one keeps its rows, since it lived until it failed."""
    verdict = config.targets.miss() if failed else config.targets.judge(history)
    is_wanted = (
        config.settings.keep_histories == "all" or failed or config.targets.is_wanted(verdict)
    )
    if cut_short:
        return Decision(verdict, False, not _ANY_XRB.is_lost(history))
    return Decision(verdict, is_wanted, not is_wanted and bool(_ANY_XRB.judge(history).hits[0]))


def unknown_end(rows: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Return empty ``_f`` columns for a binary that was given up, whose last row is not its end."""
    return {
        f"{name}_f": "nan" if isinstance(values[-1], str) else None
        for name, values in rows.items()
        if name not in _TELL_OF_THE_CUT and not isinstance(values[-1], bool | np.bool_)
    }
