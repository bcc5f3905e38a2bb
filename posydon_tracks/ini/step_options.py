"""The keys of a track step's ini section, and the check of their values."""

import math
from collections.abc import Mapping
from typing import Any

from posydon_tracks.base.errors import InputError, require_known
from posydon_tracks.methods import DEFAULT_METHOD, METHODS
from posydon_tracks.tracks.between_rows import DEFAULT_TOLERANCE

TRACK_DEFAULTS: dict[str, Any] = {
    "track_method": DEFAULT_METHOD,
    "end_state": "posydon",
    "track_tolerance": DEFAULT_TOLERANCE,
}
_CHOICES = {
    "track_method": METHODS,
    "end_state": ("posydon", "track"),
    "interpolation_method": ("linear3c_kNN", "linear_kNN", "1NN_1NN", "nearest_neighbour"),
    "stop_method": ("stop_at_max_time", "stop_at_end", "stop_at_condition"),
    "stop_star": ("star_1", "star_2"),
}
_SWITCHES = ("save_initial_conditions", "track_interpolation", "stop_interpolate", "verbose")
_TEXTS = ("grid_path", "interpolation_path", "interpolation_filename", "stop_var_name")
KEYS = (*_CHOICES, *_SWITCHES, *_TEXTS, "track_tolerance", "stop_value", "metallicity", "RNG")


def check_step_options(options: Mapping[str, Any], where: str) -> None:
    """Raise `InputError` for an unknown key or a bad value; `where` names the section."""
    for key, value in options.items():
        require_known(key, KEYS, f"key in {where}")
        if key in _CHOICES:
            require_known(value, _CHOICES[key], f"{key} in {where}")
        elif key in _SWITCHES and value not in (True, False):
            raise InputError(f"{key} in {where} must be True or False, not {value!r}.")
        elif key in _TEXTS and not isinstance(value, str | None):
            raise InputError(f"{key} in {where} must be quoted text or None, not {value!r}.")

    tolerance = options.get("track_tolerance", DEFAULT_TOLERANCE)
    if not (_is_number(tolerance) and 0 <= tolerance <= 1):
        raise InputError(f"track_tolerance in {where} must be from 0 to 1, not {tolerance!r}.")

    if options.get("stop_method") == "stop_at_condition" and not (
        options.get("stop_var_name") and _is_number(options.get("stop_value"))
    ):
        raise InputError(f"'stop_at_condition' in {where} needs a stop_var_name and a stop_value.")

    # POSYDON's default, when the key is missing, is the nearest neighbour.
    nearest = options.get("interpolation_method", "nearest_neighbour") == "nearest_neighbour"
    if nearest and options.get("end_state") == "track":
        raise InputError(
            f"end_state = 'track' in {where} needs an interpolator: "
            "set interpolation_method = 'linear3c_kNN'."
        )
    if not nearest and options.get("track_interpolation"):
        raise InputError(
            f"Set track_interpolation = False in {where}. It switches on POSYDON's copying of "
            "the nearest run, and a track step gives its rows without it."
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
