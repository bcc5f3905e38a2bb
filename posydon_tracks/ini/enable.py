"""The edit that switches an ini file's grid steps to track interpolation."""

import logging
from typing import Any

from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.file import IniFile
from posydon_tracks.ini.history_columns import SELECTED_BINARY_COLUMNS, SELECTED_STAR_COLUMNS
from posydon_tracks.ini.step_options import TRACK_DEFAULTS, check_step_options
from posydon_tracks.ini.stock_sections import check_stock_sections, make_runnable

logger = logging.getLogger(__name__)

STOCK_MODULE = "posydon.binary_evol.MESA.step_mesa"
TRACK_MODULE = "posydon_tracks.plugin.steps"
TRACK_STEPS = {
    "MS_MS_step": "HMS_HMS_TrackStep",
    "CO_HMS_RLO_step": "CO_HMS_RLO_TrackStep",
    "CO_HeMS_step": "CO_HeMS_TrackStep",
    "CO_HeMS_RLO_step": "CO_HeMS_RLO_TrackStep",
    "HMS_HMS_RLO_step": "HMS_HMS_RLO_TrackStep",
}
GRID_SECTIONS = ("step_HMS_HMS", "step_CO_HMS_RLO", "step_CO_HeMS", "step_CO_HeMS_RLO")
NAMES_HOOK = ["posydon.binary_evol.simulationproperties", "StepNamesHooks"]
MAX_DETACHED_ROWS = 100_000

_END_STATES = {
    "track": "ends where its track does, so fates can differ from a stock run's. "
    "--end-state posydon keeps those.",
    "posydon": "ends in POSYDON's own state, so fates are those of a stock run.",
}
_COMMENTS = {
    "end_state": "'track' (from the grid, with the track), 'posydon' (from POSYDON's interpolator)",
    "track_tolerance": "float in [0, 1]: smaller keeps more history rows, and 0 keeps all",
}


def enable_tracks(
    ini: IniFile, detached_rows: int | None = None, end_state: str | None = None
) -> None:
    """Switch the stock grid steps of `ini` to track steps, and select the columns they fill.

    Parameters
    ----------
    ini : IniFile
        Edited in place. A second call changes nothing.
    detached_rows : int, optional
        History rows for each detached phase. POSYDON then draws more random numbers.
    end_state : {'track', 'posydon'}, optional
        For every step. By default a step keeps the one that it has, or gets ``'track'``.
    """
    if detached_rows is not None and not 2 <= detached_rows <= MAX_DETACHED_ROWS:
        raise InputError(f"Detached rows must be from 2 to {MAX_DETACHED_ROWS:,}.")
    steps = {name: step for name in ini.sections() if (step := _track_step(ini, name))}
    if not steps:
        raise InputError(f"{ini.name} has none of POSYDON's grid steps to switch.")

    check_stock_sections(ini)
    for section, step in steps.items():
        options = ini.section(section)
        del options["import"]
        options.pop("absolute_import", None)
        if end_state or ("end_state" not in options and _needs_profiles(ini, options)):
            options["end_state"] = end_state or "posydon"
        check_step_options(options, f"[{section}] of {ini.name}")
        ini.set(section, "import", [TRACK_MODULE, step])
        for key, comment in _COMMENTS.items():
            ini.set(section, key, options.get(key, TRACK_DEFAULTS[key]), comment)
    _select_columns(ini)
    make_runnable(ini)
    if detached_rows is not None:
        ini.section("step_detached")
        ini.set("step_detached", "n_o_steps_history", detached_rows, "rows per detached phase")


def _track_step(ini: IniFile, section: str) -> str | None:
    """Return the track step for a section that holds one, or its stock twin."""
    if ini.get(section, "absolute_import") is not None:
        return None
    for stock, ours in TRACK_STEPS.items():
        pairs = [(STOCK_MODULE, stock), (TRACK_MODULE, ours)]
        if ini.get(section, "import") in [*pairs, *map(list, pairs)]:
            return ours
    return None


def _needs_profiles(ini: IniFile, options: dict[str, Any]) -> bool:
    """Whether a later step reads the stellar profiles that only the nearest run leaves."""
    if options.get("interpolation_method", "nearest_neighbour") != "nearest_neighbour":
        return False
    envelope, collapse = (
        ini.section(name) if name in ini.sections() else {} for name in ("step_CE", "step_SN")
    )
    return bool(
        "from_profile" in str(envelope.get("common_envelope_option_for_lambda"))
        or envelope.get("mass_loss_during_CEE_merged")
        or (collapse.get("use_profiles", True) and not collapse.get("use_interp_values", True))
    )


def _select_columns(ini: IniFile) -> None:
    outputs = {
        "BinaryStar_output": SELECTED_BINARY_COLUMNS,
        "SingleStar_1_output": SELECTED_STAR_COLUMNS,
        "SingleStar_2_output": SELECTED_STAR_COLUMNS,
    }
    for section, columns in outputs.items():
        # Without a selection POSYDON saves every column.
        if ini.section(section).get("only_select_columns"):
            ini.add_to_list(section, "only_select_columns", columns)
    for star in (1, 2):
        ini.set(f"SingleStar_{star}_output", f"include_S{star}", True)
    ini.add_to_list("BinaryStar_output", "scalar_names", ["track_unphysical_end"])
    ini.add_to_dict("BinaryStar_output", "extra_columns", {"step_names": "string"})
    ini.add_hook(NAMES_HOOK[0], NAMES_HOOK[1], {})


def log_what_is_enabled(ini: IniFile, detached_rows: int | None) -> None:
    """Tell the user which steps of an edited file have tracks, and which have none."""
    switched = [name for name in ini.sections() if _track_step(ini, name)]
    logger.info("Tracks are on in %s.", ", ".join(f"[{name}]" for name in switched))
    for section in GRID_SECTIONS:
        if section in ini.sections() and section not in switched:
            logger.warning("[%s] holds a step of your own: it is kept, without tracks.", section)
    for end_state, meaning in _END_STATES.items():
        if names := [name for name in switched if ini.get(name, "end_state") == end_state]:
            where = "Each phase" if names == switched else f"A phase in {', '.join(names)}"
            logger.info("%s %s", where, meaning)
    if detached_rows is not None:
        logger.warning(
            "Detached phases get %d rows. POSYDON draws a random number for each, so single "
            "binaries meet other kicks and fates than without them.",
            detached_rows,
        )
