"""The one table of columns that targets, time series and X-ray models can name."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

import numpy as np

from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.columns import COLUMNS
from posydon_tracks.common.physics.constants import log_temperature, separation_from_period
from posydon_tracks.common.physics.states import BINARY_STATES, EVENTS, FAILED_STATE, STAR_STATES
from posydon_tracks.ini.history_columns import missing_column

STARS = ("S1", "S2")
ROLES = ("CO", "accretor", "donor", "heavier", "lighter")
"""Prefixes that stand for ``S1`` or ``S2``, whichever star has the role at the time."""
CLOCKS = ("age", "inspiral_time")
"""Columns that follow from a binary's whole history, and run on with its time."""
MASSES = ("S1_mass", "S2_mass")
VELOCITY = ("V_sys_x", "V_sys_y", "V_sys_z")

DERIVED: dict[str, tuple[tuple[str, ...], Callable[..., np.ndarray]]] = {
    "delay_time": (("age",), lambda age: age),
    "total_mass": (MASSES, lambda *masses: np.nansum(masses, axis=0)),
    "chirp_mass": (MASSES, lambda m1, m2: (m1 * m2) ** 0.6 / (m1 + m2) ** 0.2),
    "mass_ratio": (MASSES, lambda m1, m2: np.minimum(m1, m2) / np.maximum(m1, m2)),
    "separation": ((*MASSES, "orbital_period"), lambda a, b, P: separation_from_period(a + b, P)),
    "V_sys": (VELOCITY, lambda *components: np.linalg.norm(components, axis=0)),
    "S1_log_Teff": (("S1_log_L", "S1_log_R"), log_temperature),
    "S2_log_Teff": (("S2_log_L", "S2_log_R"), log_temperature),
}
"""The columns that each is computed from, and how. A stored column of the same name comes first."""

# POSYDON's history has the columns of a grid, apart from log_Teff, and these others.
BINARY_COLUMNS = (
    *(name for name in COLUMNS if not name.startswith(STARS)),
    *("state", "event", "eccentricity", "mass_transfer_case", *VELOCITY),
)
STAR_COLUMNS = (
    *(name[3:] for name in COLUMNS if name.startswith("S1_") and name not in DERIVED),
    *("state", "metallicity", "avg_c_in_c_core", "m_disk_radiated"),
)
SIMULATED_COLUMNS = (*BINARY_COLUMNS, *(f"{s}_{name}" for s in STARS for name in STAR_COLUMNS))
ALL_COLUMNS = (
    *dict.fromkeys((*SIMULATED_COLUMNS, *CLOCKS, *DERIVED)),
    *(f"{role}_{name}" for role in ROLES for name in (*STAR_COLUMNS, "log_Teff")),
)

TEXT_VALUES = {
    "state": (*BINARY_STATES, FAILED_STATE),
    "event": EVENTS,
    **{f"{prefix}_state": STAR_STATES for prefix in STARS + ROLES},
}
TEXT_COLUMNS = frozenset({*TEXT_VALUES, "mass_transfer_case", "step_names"})
NO_TEXT = ("", "nan", "None", "<NA>")


def unknown_column(name: object, stored: Iterable[str] = ()) -> InputError:
    """Return the error for a column that is misspelt, or is not among those `stored`."""
    if name in ("S1_m_disk_radiated", "S2_m_disk_radiated"):
        return InputError(f"POSYDON saves {name} in oneline, so only a run's target can read it.")
    if name in (*SIMULATED_COLUMNS, "step_names"):
        return missing_column("V_sys" if name in VELOCITY else str(name))
    by_lower_case = {column.lower(): column for column in (*ALL_COLUMNS, *map(str, stored))}
    nearest = [by_lower_case[one] for one in get_close_matches(str(name).lower(), by_lower_case, 1)]
    added = [word for word in (*CLOCKS, *DERIVED) if not word.startswith(STARS)]
    return InputError(
        f"Unknown column: {name!r:.80}. "
        + "".join(f"Did you mean {column!r}? " for column in nearest)
        + f"Use those of POSYDON's history; {', '.join(added)}; or a star's column after "
        f"{', '.join(f'{prefix}_' for prefix in STARS + ROLES)}."
    )
