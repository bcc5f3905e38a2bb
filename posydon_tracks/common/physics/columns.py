"""The columns of a track: POSYDON's name, the place in a grid file, and the kind of quantity."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

OFF = -99.0
"""The value of a logarithmic rate or luminosity that is switched off."""
ON_ABOVE = -98.0
"""Anything below this is `OFF`, which MESA also writes as -98.999999999999986."""
LG_OVERFLOW = -10.0
"""The lg of the transfer rate in Msun/yr above which POSYDON counts Roche-lobe overflow."""
LG_FAINT = -15.0
"""A lower transfer rate moves 1e-5 Msun in the age of the universe, and counts as off."""
DEPLETED = 0.01
"""The abundance at which POSYDON changes a star's state."""
WHITE_DWARF_GAMMA = 10.0
"""The central plasma parameter from which POSYDON takes a star to end as a white dwarf."""


class Kind(Enum):
    """How a quantity is blended and which bounds it has."""

    PLAIN = auto()
    INITIAL = auto()  # one of the three values that place a binary in the grid
    SWITCHED = auto()  # a logarithm, or OFF
    HUGE = auto()  # spans dozens of decades
    ABUNDANCE = auto()
    INNER_MASS = auto()  # a part of the star's mass
    CORE_RADIUS = auto()


class Column(NamedTuple):
    """Where a column comes from, and which star (1 or 2; 0 for neither) it describes."""

    table: str
    source: str
    kind: Kind
    star: int = 0


_CORES = ("he", "c", "o", "co")
_ISOTOPES = ("h1", "he4", "c12", "n14", "o16")
_STAR_KINDS = {
    Kind.PLAIN: (
        "log_R",
        "log_L",
        "log_Teff",
        "c12_c12",
        "center_gamma",
        "surf_avg_omega",
        "surf_avg_omega_div_omega_crit",
        "spin",
        "conv_env_top_radius",
        "conv_env_bot_radius",
        "thickness_conv_reg_fortides",
        "radius_conv_reg_fortides",
        *(f"lambda_CE_{at}" for at in ("1cent", "10cent", "30cent", "pure_He_star_10cent")),
    ),
    Kind.INNER_MASS: (
        *(f"{core}_core_mass" for core in _CORES),
        "conv_env_top_mass",
        "conv_env_bot_mass",
        "mass_conv_reg_fortides",
        "total_mass_h1",
        "total_mass_he4",
    ),
    Kind.CORE_RADIUS: tuple(f"{core}_core_radius" for core in _CORES),
    Kind.ABUNDANCE: tuple(
        f"{at}_{isotope}" for at in ("center", "surface") for isotope in _ISOTOPES
    ),
    Kind.SWITCHED: ("log_LH", "log_LHe", "log_LZ", "log_Lnuc", "log_total_angular_momentum"),
    Kind.HUGE: (
        "total_moment_of_inertia",
        "envelope_binding_energy",
        *(f"conv_env_turnover_time_{at}" for at in ("g", "l_b", "l_t")),
    ),
}


def _all_columns() -> dict[str, Column]:
    binary = "binary_history"
    columns = {
        "time": Column(binary, "age", Kind.PLAIN),
        "S1_mass": Column(binary, "star_1_mass", Kind.INITIAL, 1),
        "S2_mass": Column(binary, "star_2_mass", Kind.INITIAL, 2),
        "orbital_period": Column(binary, "period_days", Kind.INITIAL),
        "lg_mtransfer_rate": Column(binary, "lg_mtransfer_rate", Kind.SWITCHED),
        "separation": Column(binary, "binary_separation", Kind.PLAIN),
        "trap_radius": Column(binary, "trap_radius", Kind.PLAIN),
        "acc_radius": Column(binary, "acc_radius", Kind.PLAIN),
    }
    for star in (1, 2):
        name = f"rl_relative_overflow_{star}"
        columns[name] = Column(binary, name, Kind.PLAIN, star)
        for name in (f"t_sync_rad_{star}", f"t_sync_conv_{star}"):
            columns[name] = Column(binary, name, Kind.HUGE, star)
        for name in ("lg_mdot", "lg_system_mdot", "lg_wind_mdot"):
            source = "lg_mstar_dot" if name == "lg_mdot" else name
            columns[f"S{star}_{name}"] = Column(binary, f"{source}_{star}", Kind.SWITCHED, star)
        for kind, names in _STAR_KINDS.items():
            for name in names:
                source = "spin_parameter" if name == "spin" else name
                columns[f"S{star}_{name}"] = Column(f"history{star}", source, kind, star)
    return columns


COLUMNS = _all_columns()
"""Every column that a grid can supply, by its name in POSYDON's history table."""

BASIC_COLUMNS = tuple(COLUMNS)[:6]
"""The columns that every model starts with, at the positions named below."""
TIME, MASS_1, MASS_2, PERIOD, RATE, SEPARATION = range(6)

QUANTITIES = (
    *BASIC_COLUMNS[MASS_1 : RATE + 1],
    *(f"S{star}_log_{name}" for star in (1, 2) for name in ("Teff", "L", "R")),
)
"""The ten quantities on which tracks are scored."""

OVERFLOWS = ("rl_relative_overflow_1", "rl_relative_overflow_2")

FED_BY_TRANSFER = tuple(f"S{star}_lg_{x}" for star in (1, 2) for x in ("mdot", "system_mdot"))
"""The rates of which the transfer is a part."""


def positions(columns: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Return the position of each name among `columns`, or -1 where it is absent."""
    known = {name: position for position, name in enumerate(columns)}
    return np.array([known.get(name, -1) for name in names], dtype=np.int64)


def of_kind(columns: Sequence[str], kind: Kind) -> np.ndarray:
    """Return which of `columns` are of this kind, as booleans."""
    return np.array([name in COLUMNS and COLUMNS[name].kind is kind for name in columns])


def other_star(name: str) -> str:
    """Return the name of the same quantity for the other star; binary columns stay."""
    star = COLUMNS[name].star
    return f"{name[:-1]}{3 - star}" if star and not name.startswith("S") else swap_stars(name)


def swap_stars(name: str) -> str:
    """Turn an ``S1_`` column into its ``S2_`` twin, and the reverse."""
    return {"S1_": "S2_", "S2_": "S1_"}.get(name[:3], name[:3]) + name[3:]
