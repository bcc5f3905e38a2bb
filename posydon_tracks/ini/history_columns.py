"""The history columns that time series and X-rays read, and the ini line that selects each."""

from posydon_tracks.common.errors import InputError

SELECTED_BINARY_COLUMNS = (
    "state",
    "event",
    "time",
    "orbital_period",
    "eccentricity",
    "lg_mtransfer_rate",
)
SELECTED_STAR_COLUMNS = (
    "state",
    "mass",
    "log_R",
    "log_L",
    "lg_mdot",
    "lg_wind_mdot",
    "surface_h1",
    "surf_avg_omega_div_omega_crit",
    "spin",
)


def missing_column(name: str) -> InputError:
    """Return the error for a history without the column `name`."""
    more = ""
    if name == "step_names":
        more = " For a single BinaryStar, call to_df(extra_columns={'step_names': 'string'})."
        remedy = "'step_names': 'string' to extra_columns in [BinaryStar_output]"
    elif name.startswith(("S1_", "S2_")):
        remedy = f"{name[3:]!r} to only_select_columns in [SingleStar_{name[1]}_output]"
    else:
        remedy = f"{name!r} to only_select_columns in [BinaryStar_output]"
    return InputError(
        f"The history has no column {name!r}. Add {remedy} of the ini file and run the "
        f"population again.{more}"
    )
