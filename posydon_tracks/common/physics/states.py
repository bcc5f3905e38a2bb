"""The words in the ``state`` and ``event`` columns of POSYDON's history table."""

NS_OR_BH = ("NS", "BH")
COMPACT = ("WD", *NS_OR_BH)
NOT_LIVING = (*COMPACT, "massless_remnant")
_SURFACES = ("H-rich", "accreted_He", "stripped_He")
_STAGES = (
    "Core_H_burning", "Shell_H_burning", "Core_He_burning", "Shell_He_burning", "Core_He_depleted",
    "Core_C_burning", "Core_C_depleted", "non_burning",
)  # fmt: skip
STAR_STATES = (*NOT_LIVING, *(f"{surface}_{stage}" for surface in _SURFACES for stage in _STAGES))

TRANSFERRING = ("RLO1", "RLO2", "contact")
BOUND = ("detached", *TRANSFERRING)
NO_BINARY = ("merged", "disrupted", "initial_RLOF", "initially_single_star")
BINARY_STATES = (*BOUND, *NO_BINARY)
FAILED_STATE = "ERR"

ENVELOPE_EVENTS = ("oCE1", "oCE2", "oDoubleCE1", "oDoubleCE2")
TIME_LIMIT_EVENTS = ("maxtime", "MaxTime_exceeded")
EVENTS = (
    "ZAMS", "oRLO1", "oRLO2", *ENVELOPE_EVENTS, "oMerging1", "oMerging2", "CC1", "CC2",
    "CO_contact", *TIME_LIMIT_EVENTS, "END",
)  # fmt: skip

# Our own last events, for a history that `posydon-sampling run` did not finish or did not keep.
CUT_SHORT = "CUT_SHORT"
ROWS_DROPPED = "ROWS_DROPPED_END"
