"""Telling whether a selection comes from whole runs, from the mass that those runs drew.

``export_selection`` copies POSYDON's ``simulated_mass``, the sum of the masses that were evolved,
and adds it up when it appends. Each sampled row has a tally of what its run had drawn by then.
The two differ if tasks were lost, or if a run was appended of which no row was selected.
"""

from typing import Any

TALLY_DRAWS, TALLY_MASS = "sampling_tally_draws", "sampling_tally_mass"


def tally_columns(n_drawn: Any, drawn_mass: Any) -> dict[str, Any]:
    """Return the ``oneline`` columns which say that a run's first draws have this mass in Msun."""
    return {TALLY_DRAWS: n_drawn, TALLY_MASS: drawn_mass}
