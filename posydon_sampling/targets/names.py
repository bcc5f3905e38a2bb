"""The columns that a target can name, and the values that the text columns take."""

from difflib import get_close_matches

from posydon_tracks.base.errors import InputError
from posydon_tracks.physics.states import BINARY_STATES, EVENTS, STAR_STATES

BINARY_COLUMNS = (
    "state", "event", "time", "separation", "orbital_period", "eccentricity",
    "V_sys_x", "V_sys_y", "V_sys_z", "rl_relative_overflow_1", "rl_relative_overflow_2",
    "lg_mtransfer_rate", "mass_transfer_case", "trap_radius", "acc_radius",
    "t_sync_rad_1", "t_sync_conv_1", "t_sync_rad_2", "t_sync_conv_2",
)  # fmt: skip
STAR_COLUMNS = (
    "state", "metallicity", "mass", "log_R", "log_L", "lg_mdot", "lg_system_mdot", "lg_wind_mdot",
    "he_core_mass", "he_core_radius", "c_core_mass", "c_core_radius", "o_core_mass",
    "o_core_radius", "co_core_mass", "co_core_radius", "center_h1", "center_he4", "center_c12",
    "center_n14", "center_o16", "surface_h1", "surface_he4", "surface_c12", "surface_n14",
    "surface_o16", "log_LH", "log_LHe", "log_LZ", "log_Lnuc", "c12_c12", "center_gamma",
    "avg_c_in_c_core", "surf_avg_omega", "surf_avg_omega_div_omega_crit",
    "total_moment_of_inertia", "log_total_angular_momentum", "spin", "conv_env_top_mass",
    "conv_env_bot_mass", "conv_env_top_radius", "conv_env_bot_radius", "conv_env_turnover_time_g",
    "conv_env_turnover_time_l_b", "conv_env_turnover_time_l_t", "envelope_binding_energy",
    "mass_conv_reg_fortides", "thickness_conv_reg_fortides", "radius_conv_reg_fortides",
    "lambda_CE_1cent", "lambda_CE_10cent", "lambda_CE_30cent", "lambda_CE_pure_He_star_10cent",
    "total_mass_h1", "total_mass_he4", "m_disk_radiated",
)  # fmt: skip
DERIVED_COLUMNS = ("chirp_mass", "total_mass", "mass_ratio", "delay_time", "inspiral_time", "V_sys")
STARS = ("S1", "S2")
ROLES = ("CO", "donor", "heavier", "lighter")

SIMULATED_COLUMNS = (*BINARY_COLUMNS, *(f"{s}_{name}" for s in STARS for name in STAR_COLUMNS))
ALL_COLUMNS = (
    *BINARY_COLUMNS,
    *DERIVED_COLUMNS,
    *(f"{prefix}_{name}" for prefix in STARS + ROLES for name in (*STAR_COLUMNS, "log_Teff")),
)


TEXT_VALUES = {
    "state": BINARY_STATES,
    "event": EVENTS,
    **{f"{prefix}_state": STAR_STATES for prefix in STARS + ROLES},
}
TEXT_COLUMNS = frozenset({*TEXT_VALUES, "mass_transfer_case"})


def require_column(name: object) -> None:
    """Raise `InputError`, with the nearest spelling, unless a target can use this column."""
    if name in ALL_COLUMNS:
        return
    by_lower_case = {column.lower(): column for column in ALL_COLUMNS}
    nearest = [by_lower_case[one] for one in get_close_matches(str(name).lower(), by_lower_case, 1)]
    raise InputError(
        f"Unknown column in a target: {name!r:.80}. "
        + "".join(f"Did you mean {column!r}? " for column in nearest)
        + f"A target takes the columns of POSYDON's history; {', '.join(DERIVED_COLUMNS)}; and a "
        f"star's column after {', '.join(f'{prefix}_' for prefix in STARS + ROLES)}."
    )
