"""The one table of columns that targets, time series, a census and X-ray models can name."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from posydon_tracks.analysis.xray_model import MODES, Emission
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics import observables
from posydon_tracks.common.physics.columns import COLUMNS
from posydon_tracks.common.physics.constants import DAY, log_temperature, separation_from_period
from posydon_tracks.common.physics.states import (
    BINARY_STATES,
    BOUND,
    COMPACT,
    EVENTS,
    FAILED_STATE,
    STAR_STATES,
)
from posydon_tracks.ini.history_columns import missing_column

STARS = ("S1", "S2")
ROLES = ("CO_companion", "CO", "accretor", "donor", "heavier", "lighter")
"""Prefixes that stand for ``S1`` or ``S2``, whichever star has the role at the time."""
IN_TURN = ("star", "companion")
"""Prefixes that stand for each star in turn, and for the other one."""
PREFIXES = (*STARS, *ROLES, *IN_TURN)
CLOCKS = ("age", "inspiral_time")
"""Columns that follow from a binary's whole history, and run on with its time."""
XRAY_COLUMNS = Emission._fields
MASSES = ("S1_mass", "S2_mass")
VELOCITY = ("V_sys_x", "V_sys_y", "V_sys_z")
SN_TYPES = ("WD", "ECSN", "CCSN", "PPISN", "PISN")

_GRIDS = ("HMS_HMS", "CO_HMS_RLO", "CO_HeMS", "CO_HeMS_RLO")
BINARY_SCALARS = tuple(f"{k}_{grid}" for k in ("interp_class", "mt_history") for grid in _GRIDS)
STAR_SCALARS = (
    "SN_type", "natal_kick_velocity", "spin_orbit_tilt_first_SN", "spin_orbit_tilt_second_SN",
    "f_fb", "h1_mass_ej", "he4_mass_ej", "m_disk_accreted", "m_disk_radiated",
    "co_core_mass_at_He_depletion",
)  # fmt: skip
SCALARS = (*BINARY_SCALARS, *(f"{star}_{name}" for star in STARS for name in STAR_SCALARS))
"""What POSYDON keeps once per binary: in ``oneline``, or as an attribute during a run."""
INITIAL = ("S1_mass_i", "S2_mass_i", "orbital_period_i", "eccentricity_i")
"""The values on a binary's first row, under their names in ``oneline``."""
PER_BINARY = (*SCALARS, *INITIAL, "channel")
"""Columns that have one value on all rows of a binary."""


class Derived(NamedTuple):
    """A column that `formula` computes from the columns `inputs`.

    It is NaN unless each text column of `where` has one of its words. It is `linear` if it runs
    straight between two rows when its inputs do.
    """

    inputs: tuple[str, ...]
    formula: Callable[..., np.ndarray]
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()
    linear: bool = False


_IN_ORBIT = (("state", BOUND),)
_COMPACT_PAIR = (*_IN_ORBIT, ("S1_state", COMPACT), ("S2_state", COMPACT))
_SPINS = (*MASSES, "S1_spin", "S2_spin", "S1_spin_orbit_tilt", "S2_spin_orbit_tilt")


def _of_star(star: str, other: str) -> dict[str, Derived]:
    masses = f"{star}_mass", f"{other}_mass"
    orbit = (*masses, "orbital_period", "eccentricity")
    tilts = (f"{star}_spin_orbit_tilt_{which}_SN" for which in ("first", "second"))
    columns = {
        "log_Teff": Derived((f"{star}_log_L", f"{star}_log_R"), log_temperature, linear=True),
        "mass_function": Derived(masses, observables.mass_function, _IN_ORBIT),
        "roche_filling": Derived((f"{star}_log_R", *orbit), observables.roche_filling, _IN_ORBIT),
        "spin_orbit_tilt": Derived(
            ("SN_number", *tilts), lambda n, *after: np.choose(n, (0.0, *after)), _IN_ORBIT
        ),
    }
    return {f"{star}_{name}": column for name, column in columns.items()}


DERIVED = {
    "delay_time": Derived(("age",), lambda age: age, linear=True),
    "total_mass": Derived(MASSES, lambda *masses: np.nansum(masses, axis=0), linear=True),
    "chirp_mass": Derived(MASSES, lambda m1, m2: (m1 * m2) ** 0.6 / (m1 + m2) ** 0.2),
    "mass_ratio": Derived(MASSES, lambda m1, m2: np.minimum(m1, m2) / np.maximum(m1, m2)),
    "separation": Derived(
        (*MASSES, "orbital_period"), lambda m1, m2, period: separation_from_period(m1 + m2, period)
    ),
    "V_sys": Derived(VELOCITY, lambda *components: np.linalg.norm(components, axis=0)),
    "gw_frequency": Derived(("orbital_period",), lambda period: 2 / (period * DAY), _IN_ORBIT),
    "chi_eff": Derived(_SPINS, observables.effective_spin, _COMPACT_PAIR),
    "chi_p": Derived(_SPINS, observables.effective_precession, _COMPACT_PAIR),
    **_of_star("S1", "S2"),
    **_of_star("S2", "S1"),
}
"""A stored column of the same name comes first."""

# POSYDON's history has the columns of a grid, apart from log_Teff, and these others.
BINARY_COLUMNS = (
    *(name for name in COLUMNS if not name.startswith(STARS)),
    *("state", "event", "eccentricity", "mass_transfer_case", *VELOCITY),
)
STAR_COLUMNS = (
    *(name[3:] for name in COLUMNS if name.startswith("S1_") and name not in DERIVED),
    *("state", "metallicity", "avg_c_in_c_core"),
)
HISTORY_COLUMNS = (*BINARY_COLUMNS, *(f"{s}_{name}" for s in STARS for name in STAR_COLUMNS))
SIMULATED_COLUMNS = (*HISTORY_COLUMNS, *SCALARS)
_OWN_COLUMNS = dict.fromkeys((*SIMULATED_COLUMNS, *CLOCKS, *DERIVED, *XRAY_COLUMNS, *PER_BINARY))
_QUANTITIES = tuple(name[3:] for name in _OWN_COLUMNS if name.startswith("S1_"))
ALL_COLUMNS = (*_OWN_COLUMNS, *(f"{role}_{name}" for role in ROLES for name in _QUANTITIES))

TEXT_VALUES = {
    "state": (*BINARY_STATES, FAILED_STATE),
    "event": EVENTS,
    "mode": MODES,
    "SN_type": SN_TYPES,
    **{f"{prefix}_state": STAR_STATES for prefix in PREFIXES},
    **{f"{prefix}_SN_type": SN_TYPES for prefix in PREFIXES},
}
TEXT_COLUMNS = frozenset(
    {*TEXT_VALUES, *BINARY_SCALARS, "channel", "mass_transfer_case", "step_names"}
)
NO_TEXT = ("", "nan", "None", "<NA>")


def split_prefix(name: str) -> tuple[str, str]:
    """Return the star or role of a column and its quantity; a binary's has the prefix ''."""
    prefix = next((one for one in PREFIXES if name.startswith(f"{one}_")), "")
    return prefix, name.removeprefix(f"{prefix}_") if prefix else name


def of_first_star(name: str) -> str:
    """Return the name under which the table lists a column of any star or role."""
    prefix, quantity = split_prefix(name)
    return f"S1_{quantity}" if prefix or quantity == "SN_type" else name


def is_of_whole_life(name: str) -> bool:
    """Say whether a column's value on a row may depend on what happens later."""
    return of_first_star(name) in (*SCALARS, "channel")


def is_linear(name: str) -> bool:
    """Say whether a column runs straight between two rows, as long as no role changes."""
    if name in XRAY_COLUMNS or name.startswith(("heavier_", "lighter_")):
        return False
    return of_first_star(name) not in DERIVED or DERIVED[of_first_star(name)].linear


def unknown_column(name: object, stored: Iterable[str] = ()) -> InputError:
    """Return the error for a column that is misspelt, or is not among those `stored`."""
    if name in (*HISTORY_COLUMNS, "step_names"):
        return missing_column("V_sys" if name in VELOCITY else str(name))
    if name in SCALARS:
        return InputError(
            f"POSYDON saves {name} in oneline, not in the history. Pass the population file, or "
            f"add the column with history.join(oneline[{name!r}])."
        )
    if split_prefix(str(name))[0] in IN_TURN and of_first_star(str(name)) in _OWN_COLUMNS:
        return InputError(
            f"{name} stands for each star in turn, which needs a census of stars or events. Here, "
            "use S1_* and S2_*, or a role such as donor_* or CO_companion_*."
        )
    if name in _QUANTITIES:
        return InputError(f"{name} belongs to a star. Say which, as in S1_{name} or donor_{name}.")
    by_lower_case = {column.lower(): column for column in (*ALL_COLUMNS, *map(str, stored))}
    nearest = [by_lower_case[one] for one in get_close_matches(str(name).lower(), by_lower_case, 1)]
    added = [word for word in (*CLOCKS, *DERIVED) if not word.startswith(STARS)]
    return InputError(
        f"Unknown column: {name!r:.80}. "
        + "".join(f"Did you mean {column!r}? " for column in nearest)
        + f"Use those of POSYDON's history; {', '.join(added)}, luminosity, channel; or a star's "
        f"column after {', '.join(f'{prefix}_' for prefix in STARS + ROLES)}."
    )
