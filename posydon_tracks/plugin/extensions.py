"""What the plugin adds to POSYDON's classes, where POSYDON has no extension point."""

from typing import Any

import numpy as np
from posydon.binary_evol.binarystar import BinaryStar
from posydon.binary_evol.singlestar import SingleStar
from posydon.popsyn.io import SCALAR_NAMES_DTYPES

from posydon_tracks.common.physics.constants import log_temperature
from posydon_tracks.common.physics.states import COMPACT
from posydon_tracks.ini.output_columns import STAR_SCALARS

# Every binary needs these `oneline` columns, also one that fails or never enters a grid.
ONELINE_DEFAULTS = {
    "track_quality": np.nan,
    "track_single_neighbour": False,
    "track_outside_grid": False,
    "track_unphysical_end": False,
}


def _temperature_history(star: Any) -> list[float]:
    """Derive the column when it is read, so that it spans the rows of every step."""
    # A step that fails half-way can leave lists of unequal length.
    rows = zip(star.state_history, star.log_L_history, star.log_R_history, strict=False)
    table = [(state in COMPACT, log_l, log_r) for state, log_l, log_r in rows]
    is_compact, log_l, log_r = np.array(table, dtype=float).T
    return np.where(is_compact, np.nan, log_temperature(log_l, log_r)).tolist()


def extend_posydon() -> None:
    """Add the temperature and `oneline` columns, and the types that POSYDON's own lack."""
    # A star read from a file brings this column along; kept, it would go stale.
    SingleStar.log_Teff_history = property(_temperature_history, lambda star, saved: None)
    for name, default in ONELINE_DEFAULTS.items():
        setattr(BinaryStar, name, default)
    # Without a type, a batch in which no star has the value gets a text column, and POSYDON's
    # merge then drops that batch's binaries.
    for name in set(STAR_SCALARS) - {"natal_kick_array"}:
        SCALAR_NAMES_DTYPES.setdefault(name, "float64")
