"""What `add` did with each phase of a population, counted and put in words."""

import logging

import pandas as pd

from posydon_tracks.filling.phases import NO_GRID

logger = logging.getLogger(__name__)

_KEYS = ["step", "outcome"]


def counted(phases: pd.DataFrame, so_far: pd.DataFrame | None) -> pd.DataFrame:
    """Return the number of phases and the first binary for each step and outcome."""
    new = phases[_KEYS].assign(phases=1, first_binary=phases["binary_index"])
    groups = pd.concat([so_far, new]).groupby(_KEYS, as_index=False)
    return groups.agg({"phases": "sum", "first_binary": "first"})


def log_outcomes(counts: pd.DataFrame) -> None:
    """Say what was filled, and warn of each kind of phase that still has no time series."""
    for outcome, rows in counts.groupby("outcome"):
        steps = ", ".join(f"{row.phases:,} of {row.step}" for row in rows.itertuples())
        if outcome == NO_GRID:
            logger.warning(
                "Other phases still have only their last row: %s. "
                "posydon-sampling replay evolves chosen binaries again with rows for those.",
                steps,
            )
        elif str(outcome).startswith("left"):
            example = rows["first_binary"].min()
            logger.warning("Phases %s: %s, such as that of binary %d.", outcome, steps, example)
        else:
            logger.info("Phases %s: %s.", outcome, steps)
    if not counts["outcome"].str.startswith("filled").any():
        logger.warning("No phase was filled, so the copy has the same rows.")
