"""The keys of a track step's ini section, and the check of their values."""

from collections.abc import Mapping
from typing import Any

from posydon_tracks.common.checks import is_number, require_flag, require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.interpolation.methods import DEFAULT_METHOD, METHODS
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE

END_STATES = ("track", "posydon")
TRACK_DEFAULTS: dict[str, Any] = {
    "track_method": DEFAULT_METHOD,
    "end_state": "track",
    "track_tolerance": DEFAULT_TOLERANCE,
}
_CHOICES = {
    "track_method": METHODS,
    "end_state": END_STATES,
    "interpolation_method": ("linear3c_kNN", "linear_kNN", "1NN_1NN", "nearest_neighbour"),
    "stop_method": ("stop_at_max_time", "stop_at_end", "stop_at_condition"),
    "stop_star": ("star_1", "star_2"),
}
_SWITCHES = ("save_initial_conditions", "track_interpolation", "stop_interpolate", "verbose")
_TEXTS = ("grid_path", "interpolation_path", "interpolation_filename", "stop_var_name")
KEYS = (*_CHOICES, *_SWITCHES, *_TEXTS, "track_tolerance", "stop_value", "metallicity", "RNG")


def check_tolerance(options: Mapping[str, Any], where: str) -> None:
    """Raise `InputError` for a bad ``track_tolerance``; `where` names the section."""
    tolerance = options.get("track_tolerance", DEFAULT_TOLERANCE)
    require_number(tolerance, f"track_tolerance in {where}", at_least=0, at_most=1)


def check_step_options(options: Mapping[str, Any], where: str) -> None:
    """Raise `InputError` for an unknown key or a bad value; `where` names the section."""
    for key, value in options.items():
        require_known(key, KEYS, f"key in {where}")
        if key in _CHOICES:
            require_known(value, _CHOICES[key], f"{key} in {where}")
        elif key in _SWITCHES and value not in (0, 1):
            require_flag(value, f"{key} in {where}")
        elif key in _TEXTS and not isinstance(value, str | None):
            raise InputError(f"{key} in {where} must be quoted text or None, not {value!r}.")

    check_tolerance(options, where)
    if options.get("stop_method") == "stop_at_condition" and not (
        options.get("stop_var_name") and is_number(options.get("stop_value"))
    ):
        raise InputError(f"'stop_at_condition' in {where} needs a stop_var_name and a stop_value.")

    # POSYDON's default, when the key is missing, is the nearest neighbour.
    nearest = options.get("interpolation_method", "nearest_neighbour") == "nearest_neighbour"
    if not nearest and options.get("track_interpolation"):
        raise InputError(
            f"Set track_interpolation = False in {where}. It switches on POSYDON's copying of "
            "the nearest run, and a track step gives its rows without it."
        )
