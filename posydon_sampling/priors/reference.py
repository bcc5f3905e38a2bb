"""The population of stars whose mass a weight refers to."""

from collections.abc import Mapping
from typing import Any

from posydon_sampling.priors.prior import unmarked
from posydon_tracks.base.checks import require_known, require_number
from posydon_tracks.base.errors import InputError
from posydon_tracks.ini.stock_sections import POPULATION_KEYS
from posydon_tracks.physics.birth import ALL_STARS, MASS_SCHEMES

SIMULATED = "simulated"
# Given another name, POSYDON takes a flat mass function or mass ratio.
_SCHEMES = {
    "primary_mass_scheme": (*MASS_SCHEMES, "Chabrier2003"),
    "secondary_mass_scheme": ("flat_mass_ratio", "power_law_mass_ratio"),
    "binary_fraction_scheme": ("const",),
}
_KEYS = (
    *POPULATION_KEYS, *_SCHEMES["primary_mass_scheme"], "q_min", "q_max", "mass_ratio_slope",
    "power_law_slope", "metallicity", "posydon_version",
)  # fmt: skip


def reference_population(given: Any, simulated: Mapping[str, Any]) -> dict[str, Any]:
    """Return the checked parameters that ``population_parameters = given`` means."""
    if given == SIMULATED:
        given = simulated
    elif given is None:
        given = ALL_STARS
    elif not isinstance(given, Mapping):
        raise InputError(f"population_parameters must be a dict or 'simulated', not {given!r}.")
    else:
        _check_parameters(given)
    return {**given, "orbital_scheme": unmarked(given.get("orbital_scheme", "period"))}


def _check_parameters(given: Mapping[str, Any]) -> None:
    for key in given:
        require_known(key, _KEYS, "key of population_parameters")
    for key in (*_SCHEMES, "primary_mass_min", "primary_mass_max", "binary_fraction_const"):
        if key not in given:
            raise InputError(f"population_parameters lacks the key {key!r}.")
        if key in _SCHEMES:
            require_known(given[key], _SCHEMES[key], f"{key} in population_parameters")
    lowest = require_number(given["primary_mass_min"], "primary_mass_min", above=0)
    require_number(given["primary_mass_max"], "primary_mass_max", above=lowest)
    require_number(given["binary_fraction_const"], "binary_fraction_const", at_least=0, at_most=1)
