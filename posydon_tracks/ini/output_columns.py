"""The names that the output sections of an ini file can list."""

from posydon_tracks.common.physics.columns import COLUMNS

_GRIDS = ("HMS_HMS", "HMS_HMS_RLO", "CO_HMS_RLO", "CO_HeMS", "CO_HeMS_RLO")
_CORE_EDGES = ("1cent", "10cent", "30cent", "pure_He_star_10cent")

BINARY_PROPERTIES = (
    "state", "event", "time", "separation", "orbital_period", "eccentricity", "V_sys",
    "rl_relative_overflow_1", "rl_relative_overflow_2", "lg_mtransfer_rate", "mass_transfer_case",
    "trap_radius", "acc_radius", "t_sync_rad_1", "t_sync_conv_1", "t_sync_rad_2", "t_sync_conv_2",
    "nearest_neighbour_distance",
)  # fmt: skip
STAR_PROPERTIES = (
    "state",
    "metallicity",
    "profile",
    "avg_c_in_c_core",
    *(name.removeprefix("S1_") for name in COLUMNS if name.startswith("S1_")),
)
BINARY_SCALARS = (
    *(f"{k}_{g}" for k in ("interp_class", "mt_history", "cumulative_mt_case") for g in _GRIDS),
    *(f"true_anomaly_{which}" for which in ("first_SN", "second_SN", "SN1", "SN2")),
    "index", "inspiral_time", "first_SN_already_occurred", "non_existent_companion",
    "companion_1_exists", "companion_2_exists",
    "track_quality", "track_single_neighbour", "track_outside_grid", "track_unphysical_end",
)  # fmt: skip
STAR_SCALARS = (
    *(f"natal_kick_{k}" for k in ("velocity", "azimuthal_angle", "polar_angle", "mean_anomaly")),
    *(f"{k}_core_CE_{edge}" for k in ("m", "r") for edge in _CORE_EDGES),
    "natal_kick_array", "spin_orbit_tilt_first_SN", "spin_orbit_tilt_second_SN", "f_fb", "SN_type",
    "m_disk_accreted", "m_disk_radiated", "h1_mass_ej", "he4_mass_ej", "M4", "mu4", "Xi", "sc",
    "avg_c_in_c_core_at_He_depletion", "co_core_mass_at_He_depletion",
)  # fmt: skip
HOOK_COLUMNS = {"step_names": "StepNamesHooks", "step_times": "TimingHooks"}
"""The ``extra_columns`` of a binary, and the hook that fills each."""


def known_columns(is_star: bool, key: str) -> tuple[str, ...]:
    """Return what POSYDON and the plugins can save under a key of an output section."""
    properties = STAR_PROPERTIES if is_star else BINARY_PROPERTIES
    extra = (*(f"{name}_history" for name in properties), *(() if is_star else HOOK_COLUMNS))
    return {
        "only_select_columns": properties,
        "ignore_columns": (*properties, *extra),
        "extra_columns": extra,
        "scalar_names": (*(STAR_SCALARS if is_star else BINARY_SCALARS), *properties),
    }[key]
