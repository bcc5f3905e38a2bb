"""Finding the ini file of a finished run, and giving all of its phases rows."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from posydon_sampling.run.settings import SECTION
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.enable import enable_tracks
from posydon_tracks.ini.imports import imports, users_keys
from posydon_tracks.ini.phases import DETACHED_TRACK_STEPS, TRACK_MODULE, TRACK_STEPS, track_step
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION, check_stock_sections


def find_ini(path: Path, description: Mapping[str, Any] | None, is_stock: bool) -> IniFile:
    """Return the ini saved in a population file, or else the one that lies beside it."""
    if description is not None:
        ini = IniFile(description["ini"], f"the ini saved in {path}")
        if not loads_only_own_code(ini):
            raise InputError(
                f"The run of {path} used steps, hooks or grids of its own. Since those are code, "
                "name its ini file with --ini."
            )
        return ini
    beside = [
        candidate
        for candidate in sorted(path.parent.glob("*.ini"))
        if f"[{OPTIONS_SECTION if is_stock else SECTION}]".encode() in candidate.read_bytes()
    ]
    if len(beside) != 1:
        raise InputError(f"{path} does not hold its ini file. Name it with --ini.")
    return IniFile.read(beside[0])


def loads_only_own_code(ini: IniFile) -> bool:
    """Say whether an ini imports no code of the user's, and names no place to read a pickle."""
    check_stock_sections(ini)
    return not users_keys(ini.as_dict()) and not any(
        value and re.search("^kwargs|^absolute_import|path|filename", key)
        for values in ini.as_dict().values()
        for key, value in values.items()
    )


def grid_sections(ini: IniFile, with_tracks: bool) -> list[str]:
    """Return the sections of the grid steps that are track steps, or of POSYDON's own."""
    return [
        step.section
        for step in imports(ini.as_dict())
        if track_step(step) in TRACK_STEPS.values() and (step.source == TRACK_MODULE) == with_tracks
    ]


def dense_ini(
    given: IniFile, stock_ends: list[str], tolerance: float, detached_rows: int | None
) -> IniFile:
    """Return an ini that evolves binaries as `given` does, but writes rows in every phase.

    The grid steps of the sections `stock_ends` keep POSYDON's end states. A user's steps stay.
    """
    ini = IniFile(given.text, given.name)
    # The verdicts come from the file, so no function of the user's is needed.
    settings = {"target": "XRB", "warm_start": None, "keep_histories": "all", "variants": None}
    for key, value in settings.items():
        ini.set(SECTION, key, value)
    for section in stock_ends:
        ini.set(section, "end_state", "posydon")
    steps = list(filter(track_step, imports(ini.as_dict())))
    # POSYDON's own extra rows use up random numbers, so a step that writes them has to stay.
    staying = [
        step
        for step in steps
        if (step.source, step.name) in DETACHED_TRACK_STEPS
        and (step.options.get("dt") or step.options.get("n_o_steps_history"))
    ]
    for step in steps:
        if step in staying:
            ini.set(step.section, "absolute_import", [step.source, step.name])
            continue
        ini.set(step.section, "track_tolerance", tolerance)
        if detached_rows and step.section == "step_detached":
            ini.set(step.section, "n_o_steps_history", detached_rows)
    if len(steps) > len(staying):
        enable_tracks(ini)
    for step in staying:
        ini.set(step.section, "absolute_import", None)
    return ini
