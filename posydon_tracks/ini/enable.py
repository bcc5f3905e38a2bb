"""The edit that switches an ini file's steps to those that write whole time series."""

import logging
from typing import Any

from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.file import IniFile
from posydon_tracks.ini.history_columns import SELECTED_BINARY_COLUMNS, SELECTED_STAR_COLUMNS
from posydon_tracks.ini.imports import Import, imports
from posydon_tracks.ini.phases import (
    DETACHED_SECTIONS,
    GRID_SECTIONS,
    STOCK_MODULE,
    TRACK_MODULE,
    TRACK_STEPS,
    track_step,
)
from posydon_tracks.ini.step_options import TRACK_DEFAULTS, check_step_options, check_tolerance
from posydon_tracks.ini.stock_sections import check_stock_sections, make_runnable

logger = logging.getLogger(__name__)

NAMES_HOOK = ["posydon.binary_evol.simulationproperties", "StepNamesHooks"]
MAX_DETACHED_ROWS = 100_000

_BINARY_SCALARS = ("track_unphysical_end", "interp_class_HMS_HMS", "mt_history_HMS_HMS")
_STAR_SCALARS = (
    "SN_type", "spin_orbit_tilt_first_SN", "spin_orbit_tilt_second_SN", "m_disk_radiated",
)  # fmt: skip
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
    """Switch the stock steps of `ini` to track steps, and select the columns they fill.

    Parameters
    ----------
    ini : IniFile
        Edited in place. A second call changes nothing.
    detached_rows : int, optional
        Evenly spaced rows for each detached phase, beside those that the tolerance asks for.
    end_state : {'track', 'posydon'}, optional
        For every grid step. By default a step keeps the one that it has, or gets ``'track'``.
    """
    if detached_rows is not None and not 2 <= detached_rows <= MAX_DETACHED_ROWS:
        raise InputError(f"Detached rows must be from 2 to {MAX_DETACHED_ROWS:,}.")
    check_stock_sections(ini)
    if not (steps := _with_twins(ini)):
        raise InputError(f"{ini.name} has none of POSYDON's grid steps to switch.")

    for step in steps:
        options, where = dict(step.options), f"[{step.section}] of {ini.name}"
        keys = ["track_tolerance"]
        if step.source == STOCK_MODULE or step.name in TRACK_STEPS.values():
            if end_state or ("end_state" not in options and _needs_profiles(ini, options)):
                options["end_state"] = end_state or "posydon"
            check_step_options(options, where)
            keys.insert(0, "end_state")
        else:
            check_tolerance(options, where)
        ini.set(step.section, "import", [TRACK_MODULE, track_step(step)])
        for key in keys:
            ini.set(step.section, key, options.get(key, TRACK_DEFAULTS[key]), _COMMENTS[key])
    _select_columns(ini)
    make_runnable(ini)
    if detached_rows is not None:
        ini.section("step_detached")
        ini.set("step_detached", "n_o_steps_history", detached_rows, "evenly spaced rows")


def _with_twins(ini: IniFile) -> list[Import]:
    """Return the track steps, and the stock steps that have one."""
    return list(filter(track_step, imports(ini.as_dict())))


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
        ini.add_to_list(f"SingleStar_{star}_output", "scalar_names", _STAR_SCALARS)
    ini.add_to_list("BinaryStar_output", "scalar_names", _BINARY_SCALARS)
    ini.add_to_dict("BinaryStar_output", "extra_columns", {"step_names": "string"})
    ini.add_hook(NAMES_HOOK[0], NAMES_HOOK[1], {})


def log_what_is_enabled(ini: IniFile) -> None:
    """Tell the user which steps of an edited file have tracks, and which have none."""
    switched = [step.section for step in _with_twins(ini)]
    logger.info("Tracks are on in %s.", ", ".join(f"[{name}]" for name in switched))
    for section in (*GRID_SECTIONS, *DETACHED_SECTIONS):
        if section in ini.sections() and section not in switched:
            logger.warning("[%s] holds a step of your own: it is kept, without tracks.", section)
    in_grids = [name for name in switched if ini.get(name, "end_state")]
    for end_state, meaning in _END_STATES.items():
        if names := [name for name in in_grids if ini.get(name, "end_state") == end_state]:
            where = "Each grid phase" if names == in_grids else f"A phase in {', '.join(names)}"
            logger.info("%s %s", where, meaning)
