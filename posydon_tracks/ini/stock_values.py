"""The keys of POSYDON's own steps, and the values that they and the population's options take."""

from collections.abc import Callable, Mapping
from typing import Any

from posydon_tracks.common.checks import is_number, require_flag, require_known, require_number
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.physics.birth import MASS_SCHEMES, PERIOD_SCHEME
from posydon_tracks.ini.phases import DETACHED_TRACK_STEPS, TRACK_MODULE

Rule = Callable[[Any, str], object]
"""Raises `InputError` for a bad value, given the value and its name."""


def _anything(value: Any, name: str) -> None:
    """Accept every value."""


def flag(value: Any, name: str) -> None:
    """Refuse what is no switch; POSYDON takes the text 'False' for true."""
    if value not in (0, 1, None):
        require_flag(value, name)


def number(value: Any, name: str) -> None:
    """Accept None, or a number that is not negative."""
    if value is not None:
        require_number(value, name, at_least=0)


def _signed(value: Any, name: str) -> None:
    if value is not None:
        require_number(value, name)


def _one_of(*choices: str, also: Callable[[Any], bool] = lambda value: False) -> Rule:
    def check(value: Any, name: str) -> None:
        if not also(value):
            require_known(value, choices, name)

    return check


def _share(value: Any, name: str) -> None:
    require_number(value, name, at_least=0, at_most=1)


def _star_formation(value: Any, name: str) -> None:
    tables = [
        f"custom_{scale}{kind}" for scale in ("linear", "log10") for kind in ("", "_histogram")
    ]
    require_known(str(value).lower(), ["burst", "constant", *tables], name)


def _all(rule: Rule, *keys: str) -> dict[str, Rule]:
    return dict.fromkeys(keys, rule)


_MATCHING = {
    **_all(_anything, "grid_Hrich", "grid_strippedHe", "path", "track_matcher"),
    **_all(_anything, *(f"list_for_matching_{k}" for k in ("HMS", "HeStar", "postMS", "postHeMS"))),
    **_all(number, "matching_tolerance", "matching_tolerance_hard", "metallicity"),
    **_all(flag, "record_matching", "verbose_matching", "verbose"),
    "matching_method": _one_of("minimize", "root"),
}
_DETACHED = {
    **_MATCHING,
    **_all(number, "dt", "n_o_steps_history"),
    **_all(flag, "do_wind_loss", "do_tides", "do_gravitational_radiation", "do_magnetic_braking"),
    **_all(flag, "do_stellar_evolution_and_spin_from_winds", "RLO_orbit_at_orbit_with_same_am"),
    "magnetic_braking_mode": _one_of("RVJ83", "M15", "G18", "CARB"),
    "RNG": _anything,
}
_FROM_PROFILE = "lambda_from_profile_gravitational"
_ENVELOPE = {
    **_MATCHING,
    **_all(number, *(f"common_envelope_{k}" for k in ("efficiency", "lambda_default"))),
    **_all(number, "common_envelope_alpha_thermal", "CEE_tolerance_err"),
    **_all(_share, "core_definition_H_fraction", "core_definition_He_fraction"),
    "mass_loss_during_CEE_merged": flag,
    "prescription": _one_of("alpha-lambda"),
    "common_envelope_option_for_HG_star": _one_of("optimistic", "pessimistic"),
    "common_envelope_option_for_lambda": _one_of(
        "default_lambda",
        "lambda_from_grid_final_values",
        _FROM_PROFILE,
        f"{_FROM_PROFILE}_plus_internal",
        f"{_FROM_PROFILE}_plus_internal_minus_recombination",
    ),
    "common_envelope_option_after_succ_CEE": _one_of(
        "two_phases_stableMT", "two_phases_windloss", "one_phase_variable_core_definition"
    ),
}
SUPERNOVA_TABLES = {
    "Sukhbold+16-engine": "Sukhbold+16",
    "Patton&Sukhbold20-engine": "Patton+Sukhbold20",
    "Maltsev+25-engine": "Patton+Sukhbold20",
    "Couch+20-engine": "Couch+2020",
}
"""The folder of POSYDON's data that each mechanism reads."""
_SUPERNOVA = {
    **_all(_anything, "engine", "RNG"),
    **_all(_signed, "PISN_CO_shift", "PPI_extra_mass_loss"),
    **_all(number, "max_neutrino_mass_loss", "max_NS_mass"),
    **_all(
        number,
        *(f"{k}_kick_{kind}" for k in ("sigma", "mean") for kind in ("CCSN_NS", "CCSN_BH", "ECSN")),
    ),
    **_all(flag, "kick", "conserve_hydrogen_envelope", "conserve_hydrogen_PPI", "allow_spin_None"),
    **_all(flag, "use_interp_values", "use_profiles", "use_core_masses", "approx_at_he_depletion"),
    "verbose": flag,
    "mechanism": _one_of(
        "Fryer+12-rapid", "Fryer+12-delayed", "direct", "direct_he_core", *SUPERNOVA_TABLES
    ),
    "PISN": _one_of("Marchant+19", "Hendriks+23", also=lambda v: v is None or is_number(v)),
    "ECSN": _one_of("Tauris+15", "Podsiadlowski+04", also=lambda v: v is None),
    "kick_prescription": _one_of("maxwellian", "log_normal", "asym_ej", "linear"),
    "kick_normalisation": _one_of(
        *("one_over_mass", "one_minus_fallback", "NS_one_minus_fallback_BH_one", "one", "zero"),
        *("asym_ej", "linear"),
    ),
}
_FLOW = _all(_anything, "FLOW_CHART", "CHANGE_FLOW_CHART")

_MERGED = _DETACHED | _all(number, "merger_critical_rot", "rel_mass_lost_HMS_HMS")
_PACKAGE = "posydon.binary_evol"

STEPS: dict[str, dict[str, Mapping[str, Rule]]] = {
    f"{_PACKAGE}.flow_chart": {"flow_chart": _FLOW, "initial_eccentricity_flow_chart": _FLOW},
    f"{_PACKAGE}.DT.step_detached": {"detached_step": _DETACHED},
    f"{_PACKAGE}.DT.step_isolated": {"IsolatedStep": _DETACHED},
    f"{_PACKAGE}.DT.step_disrupted": {"DisruptedStep": _DETACHED},
    f"{_PACKAGE}.DT.step_initially_single": {"InitiallySingleStep": _DETACHED},
    f"{_PACKAGE}.DT.step_merged": {"MergedStep": _MERGED},
    f"{_PACKAGE}.DT.double_CO": {"DoubleCO": _DETACHED},
    f"{_PACKAGE}.CE.step_CEE": {"StepCEE": _ENVELOPE},
    f"{_PACKAGE}.SN.step_SN": {"StepSN": _SUPERNOVA},
    f"{_PACKAGE}.step_end": {"step_end": {}},
}
"""The keys of each class of each module, but for the grid steps."""
STEPS[TRACK_MODULE] = {
    ours: {**STEPS[module][stock], "track_tolerance": _share}
    for (module, stock), ours in DETACHED_TRACK_STEPS.items()
}

_MOE = "Moe+17-PsandQs"
RANGES = ("primary_mass", "secondary_mass", "orbital_period", "orbital_separation")
POPULATION: dict[str, Rule] = {
    **_all(flag, "optimize_ram", "tqdm", "breakdown_to_df", "use_MPI", "verbose"),
    **_all(flag, "error_checking_verbose", "warnings_verbose", "history_verbose"),
    **_all(_anything, "temp_directory", "complib", "read_samples_from_file", "custom_ages_file"),
    **_all(_anything, "metallicities", "number_of_binaries"),
    **_all(number, "ram_per_cpu", "dump_rate", "complevel", "entropy"),
    **_all(number, "max_simulation_time", "burst_time", "min_time", "max_time"),
    **_all(number, *(f"{name}_{end}" for name in RANGES for end in ("min", "max"))),
    # POSYDON's defaults have the second spelling.
    **_all(
        _signed,
        *(f"log_orbital_{a}_{b}" for a in ("separation", "seperation") for b in ("mean", "sigma")),
    ),
    "binary_fraction_const": _share,
    "binary_fraction_scheme": _one_of("const", "Moe+17-massdependent"),
    "star_formation": _star_formation,
    "primary_mass_scheme": _one_of(*MASS_SCHEMES),
    "secondary_mass_scheme": _one_of("flat_mass_ratio", "q=1", _MOE),
    # Importance sampling puts a mark before the scheme.
    "orbital_scheme": _one_of(
        "period", "separation", also=lambda v: str(v).endswith(("_period", "_separation"))
    ),
    "orbital_period_scheme": _one_of(PERIOD_SCHEME, _MOE),
    "orbital_separation_scheme": _one_of("log_uniform", "log_normal"),
    "eccentricity_scheme": _one_of("zero", "thermal", "uniform", _MOE),
}
"""The keys of ``[BinaryPopulation_options]``."""


def require_range(options: Mapping[str, Any], name: str) -> None:
    """Raise `InputError` for one of the `RANGES` whose ends are the wrong way round."""
    low, high = options.get(f"{name}_min"), options.get(f"{name}_max")
    if is_number(low) and is_number(high) and low > high:  # type: ignore[operator]
        raise InputError(f"{name}_min = {low:g} is above {name}_max = {high:g}.")
