"""Telling whether a selection comes from whole runs, from the mass that those runs drew.

``export_selection`` copies POSYDON's ``simulated_mass``, the sum of the masses that were evolved,
and adds it up when it appends. Each sampled row has a tally of what its run had drawn by then.
The two differ if tasks were lost, or if a run was appended of which no row was selected.
"""

from typing import Any

import numpy as np
import pandas as pd

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.populations.tables import INITIAL_MASSES

TALLY_DRAWS, TALLY_MASS = "sampling_tally_draws", "sampling_tally_mass"
# Initial masses scatter by about their mean, and a sum stays within this many of its scatters.
_SCATTERS = 4
_ROUNDING = 1e-9
_EXPORT_AGAIN = (
    "Export each run in one call, together with its binary of the highest sampling_index; or "
    "use the whole files, which is the only way for runs without sampling_tally_mass."
)


def tally_columns(n_drawn: Any, drawn_mass: Any) -> dict[str, Any]:
    """Return the ``oneline`` columns which say that a run's first draws have this mass in Msun."""
    return {TALLY_DRAWS: n_drawn, TALLY_MASS: drawn_mass}


def drawn_mass_range(rows: pd.DataFrame) -> tuple[float, float]:
    """Return the least and the most mass that one run can have drawn in all, given some `rows`.

    The two are equal if a row comes from the run's last generation.
    """
    n_known, known_mass = 0, 0.0
    if TALLY_DRAWS in rows:  # Release 0.1.0 kept no tally.
        n_known, known_mass = rows[TALLY_DRAWS].max(), rows[TALLY_MASS].max()
    n_unknown = rows["sampling_draws"].iloc[0] - n_known
    if not n_unknown:
        return known_mass, known_mass
    # The sampler moves from the prior towards the hits, so later draws lie between them.
    hits = rows[INITIAL_MASSES].sum(axis=1)[rows["sampling_hit"]]
    means = [rows["sampling_mean_mass"].iloc[0], hits.mean(), known_mass / (n_known or np.nan)]
    scatter = _SCATTERS * np.sqrt(n_unknown)
    return (
        known_mass + max(n_unknown - scatter, 0) * np.nanmin(means),
        known_mass + (n_unknown + scatter + _SCATTERS) * np.nanmax(means),
    )


def require_whole_runs(path: PathLike, rows: pd.DataFrame, evolved_mass: float) -> None:
    """Refuse a selection unless `evolved_mass` is that of all draws of the runs that it shows."""
    low, high = np.sum([drawn_mass_range(run) for _, run in rows.groupby("sampling_run")], axis=0)
    n_exports = max(round(evolved_mass / low), 1) if low == high else 1
    if evolved_mass < low * (1 - _ROUNDING):
        raise InputError(
            f"{path} was selected from a merge that lacked some tasks, so the number of draws "
            "that it stands for is lost. Rescue the tasks and merge again, or use the merged file."
        )
    if not low * (1 - _ROUNDING) <= evolved_mass / n_exports <= high * (1 + _ROUNDING):
        raise InputError(
            f"{path} counts more simulated mass than its runs drew: a run was appended without "
            f"a row, or more often than the others. {_EXPORT_AGAIN}"
        )
    if evolved_mass >= 2 * low * n_exports or 2 * evolved_mass <= high:
        raise InputError(
            f"The rows of {path} do not tell whether it was selected from whole runs. "
            f"{_EXPORT_AGAIN}"
        )
