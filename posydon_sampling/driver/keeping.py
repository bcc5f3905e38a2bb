"""Which histories a run keeps whole, and whether those it drops could matter for X-rays."""

from typing import NamedTuple

from posydon_sampling.studies.study import Study
from posydon_sampling.targets import Targets, Verdict
from posydon_tracks.base.arrays import Columns

_ANY_XRB = Targets("XRB")


class Decision(NamedTuple):
    """A binary's verdict, and its ``sampling_complete`` and ``sampling_xrb_dropped``."""

    verdict: Verdict
    complete: bool
    xrb_dropped: bool


def decide(study: Study, history: Columns, failed: bool, cut_short: bool) -> Decision:
    """Judge one evolved binary."""
    verdict = study.targets.miss() if failed else study.targets.judge(history)
    is_wanted = study.settings.keep_histories == "all" or bool(verdict.hits.any())
    complete = is_wanted and not cut_short
    if complete or failed:
        return Decision(verdict, complete, False)
    if cut_short:
        return Decision(verdict, False, not _ANY_XRB.is_lost(history))
    return Decision(verdict, False, bool(_ANY_XRB.judge(history).hits[0]))
