"""Which histories a run keeps whole, and whether those it drops could matter for X-rays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from posydon_sampling.studies.study import Study
from posydon_sampling.targets import Targets, Verdict
from posydon_tracks.base.arrays import Columns

_ANY_XRB = Targets("XRB")
_TELL_OF_THE_CUT = ("state", "event", "time")


class Decision(NamedTuple):
    """A binary's verdict, and its ``sampling_complete`` and ``sampling_xrb_dropped``."""

    verdict: Verdict
    complete: bool
    xrb_dropped: bool


def decide(study: Study, history: Columns, failed: bool, cut_short: bool) -> Decision:
    """Judge one evolved binary. A failed one keeps its rows, since it lived until it failed."""
    verdict = study.targets.miss() if failed else study.targets.judge(history)
    is_wanted = study.settings.keep_histories == "all" or failed or bool(verdict.hits.any())
    complete = is_wanted and not cut_short
    if complete:
        return Decision(verdict, complete, False)
    if cut_short:
        return Decision(verdict, False, not _ANY_XRB.is_lost(history))
    return Decision(verdict, False, bool(_ANY_XRB.judge(history).hits[0]))


def unknown_fate(rows: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Return empty ``_f`` columns for a binary that was given up, whose last row is not its end."""
    return {
        f"{name}_f": "nan" if isinstance(values[-1], str) else None
        for name, values in rows.items()
        if name not in _TELL_OF_THE_CUT and not isinstance(values[-1], bool | np.bool_)
    }
