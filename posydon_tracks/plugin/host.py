"""The check that the installed POSYDON has what the plugins rely on."""

import functools
import importlib
import inspect
import logging
from collections.abc import Iterable, Iterator
from typing import Any

from posydon_tracks.common.errors import InputError

logger = logging.getLogger(__name__)

TESTED_SERIES = "2.3."
INSTALL_GUIDE = "https://posydon.org/POSYDON/latest/getting-started/installation-guide.html"
GET_DATA = "Check the metallicity, [grid_paths] and PATH_TO_POSYDON_DATA, or run get-posydon-data."

# By module or class. A test holds this to the imports of both plugin folders.
RELIED_ON = {
    "binary_evol.DT.step_detached:detached_step": """DEFAULT_KWARGS solve_ODEs get_time_after_evo
        update_after_evo res evo track_matcher interp1d t_offset co""",
    "binary_evol.DT.tides.default_tides": "np",
    "binary_evol.DT.winds.default_winds": "np",
    "binary_evol.DT.step_disrupted": "DisruptedStep",
    "binary_evol.DT.step_initially_single": "InitiallySingleStep",
    "binary_evol.DT.step_isolated": "IsolatedStep",
    "binary_evol.DT.step_merged": "MergedStep",
    "binary_evol.track_match:TrackMatcher": "grid_Hrich grid_strippedHe htrack m0",
    "binary_evol.MESA.step_mesa": """data_download MS_MS_step CO_HMS_RLO_step CO_HeMS_step
        CO_HeMS_RLO_step HMS_HMS_RLO_step""",
    "binary_evol.MESA.step_mesa:MesaGridStep": """DEFAULT_KWARGS load_psyTrackInterp load_Interp
        _find_boundaries _psyTrackInterp _Interp get_final_MESA_step_time step classes grid_name
        termination_flags flip_stars_before_step star_2_CO grid_type p_min""",
    "binary_evol.SN.step_SN": "data_download",
    "binary_evol.SN.step_SN:StepSN": "orbital_kick RNG",
    "binary_evol.binarystar": "BINARYPROPERTIES",
    "binary_evol.binarystar:BinaryStar": "get_next_step_name get_total_state to_oneline_df",
    "binary_evol.flow_chart": "flow_chart",
    "binary_evol.singlestar": "STARPROPERTIES SingleStar properties_massless_remnant",
    "binary_evol.simulationproperties": "EvolveHooks",
    "binary_evol.simulationproperties:SimulationProperties": """kwargs all_hooks_classes
        all_step_names steps_loaded end_events default_grid_paths grids_Hrich grids_strippedHe
        end_states max_n_steps_per_binary pre_evolve pre_step post_evolve""",
    "config": "PATH_TO_POSYDON_DATA",
    "grids.SN_MODELS": "SN_MODELS get_SN_MODEL_NAME",
    "interpolation.IF_interpolation": "IFInterpolator",
    "popsyn.binarypopulation": "HISTORY_MIN_ITEMSIZE ONELINE_MIN_ITEMSIZE saved_ini_parameters",
    "popsyn.binarypopulation:BinaryPopulation": "kwargs manager RNG entropy JOB_ID comm rank size",
    "popsyn.binarypopulation:PopulationManager": "binary_generator draw_initial_binary",
    "popsyn.defaults": "default_kwargs",
    "popsyn.io": "binarypop_kwargs_from_ini simprop_kwargs_from_ini SCALAR_NAMES_DTYPES",
    "popsyn.rate_calculation": "get_redshift_bin_edges get_shell_comoving_volume",
    "utils.common_functions": """convert_metallicity_to_string flip_stars
        get_binary_state_and_event_and_mt_case infer_star_state set_binary_to_failed""",
    "utils.limits_thresholds": """LG_MTRANSFER_RATE_THRESHOLD RL_RELATIVE_OVERFLOW_THRESHOLD
        LOG10_BURNING_THRESHOLD REL_LOG10_BURNING_THRESHOLD STATE_NS_STARMASS_LOWER_LIMIT
        STATE_NS_STARMASS_UPPER_LIMIT THRESHOLD_CENTRAL_ABUNDANCE THRESHOLD_HE_NAKED_ABUNDANCE""",
    "utils.posydonerror": "GridError POSYDONError",
    "utils.posydonwarning": "Catch_POSYDON_Warnings",
}
_COSMOLOGY = "popsyn.rate_calculation"  # It imports astropy, which takes most of a second.


@functools.cache
def require_posydon(cosmology: bool = False) -> None:
    """Raise `InputError` unless POSYDON finds its folders and has all that is `RELIED_ON`."""
    try:
        importlib.import_module("posydon.config")
    except (ImportError, NameError, NotADirectoryError) as error:
        if getattr(error, "name", None) in ("posydon", "posydon.config"):
            raise InputError(f"This needs POSYDON {TESTED_SERIES}x; see {INSTALL_GUIDE}") from None
        raise InputError(f"POSYDON cannot start: {error}") from None
    version = str(getattr(importlib.import_module("posydon"), "__version__", "unknown"))
    if missing := list(_missing(place for place in RELIED_ON if cosmology or place != _COSMOLOGY)):
        raise InputError(
            f"The installed POSYDON (version {version}) lacks what the plugins rely on: "
            f"{', '.join(missing)}. POSYDON {TESTED_SERIES}x has it; see {INSTALL_GUIDE}"
        )
    if not version.startswith(TESTED_SERIES):
        logger.warning(
            "The plugins were tested with POSYDON %sx. This one (version %s) has every name that "
            "they rely on; run their tests to check that it also behaves the same.",
            *(TESTED_SERIES, version),
        )


def _missing(places: Iterable[str]) -> Iterator[str]:
    for place in places:
        names = RELIED_ON[place]
        module, _, class_name = f"posydon.{place}".partition(":")
        try:
            owner = importlib.import_module(module)
            owner = getattr(owner, class_name) if class_name else owner
        except (ImportError, AttributeError) as error:
            yield f"posydon.{place} ({error})"
        else:
            yield from (f"{class_name or module}.{n}" for n in names.split() if not _has(owner, n))


def _has(owner: Any, name: str) -> bool:
    """Say whether `owner` has an attribute, or is a class whose methods use one of that name."""
    methods = inspect.getmembers(owner, inspect.isfunction) if inspect.isclass(owner) else ()
    return hasattr(owner, name) or any(name in method.__code__.co_names for _, method in methods)
