"""All that decides how a binary evolves, so that no run goes on with other physics."""

import functools
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import posydon_sampling
import posydon_tracks
from posydon_sampling.run.settings import SECTION
from posydon_sampling.run.user_code import OUTPUT, UserCode
from posydon_tracks.common.checksums import checksum, source_checksum
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.imports import imports
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

RELEASE = "the code of posydon-plugins"

# Keys that change the outcome of no binary in a run that goes on.
_FREE_KEYS = {
    OPTIONS_SECTION: (
        "number_of_binaries", "metallicities", "optimize_ram", "ram_per_cpu", "dump_rate",
        "temp_directory", "tqdm", "breakdown_to_df", "use_MPI", "error_checking_verbose",
        "warnings_verbose",
    ),
    SECTION: (
        "stop_at_hits", "stop_at_relative_error", "max_failed_share", "binary_time_limit",
        "output_files",
    ),
}  # fmt: skip
# Grids are known by their content, so a job may stage them anywhere.
_FREE_SECTIONS = ("grid_paths", "environment_variables")
# Parts that evolve and judge no binary. Whatever the sampler draws, its weights are unbiased.
_NOT_PHYSICS = {
    *("__", "commands/", "plots", "common/populations/", "interpolation/validation/"),
    *("core/", "cosmic_simulator", "population.", "run/job_array", "run/draw_queue"),
    "comparisons/",
}
_ONLY_FOR_TRACKS = {
    "ini/",
    "plugin/",
    *(f"interpolation/{x}/" for x in ("grids", "methods", "model")),
}


def is_free(section: str, key: str) -> bool:
    """Say whether a key may change while a run goes on."""
    return section in _FREE_SECTIONS or key in _FREE_KEYS.get(section, ())


def settings_of(sections: Sections) -> dict[str, str]:
    """Return the values that have to stay, by ``[section] key``."""
    return {
        f"[{section}] {key}": repr(value)
        for section, values in sections.items()
        for key, value in values.items()
        if not is_free(section, key)
    }


def code_of(sections: Sections) -> dict[str, str]:
    """Return checksums of the user's code and files, and under `RELEASE` of our own code."""
    users = UserCode(sections)
    modules = {*users.modules, *(step.source for step in imports(sections))}
    has_tracks = any(module.startswith("posydon_tracks") for module in modules)
    return users.checksums | {RELEASE: _own_code(has_tracks)}


def first_change(old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """Name the first difference. A file that has appeared since is the run's own output."""
    outputs = [name for name, value in new.items() if value == OUTPUT]
    for name in {**old, **new}:
        is_file = name.startswith("the file ")
        is_output = (
            name not in old
            or old[name] == OUTPUT
            or any(fnmatch(name.partition(" of ")[0], one) for one in outputs)
        )
        if old.get(name) != new.get(name) and not (is_file and is_output):
            change = f"{name} was {old.get(name, 'not set')} and is now {new.get(name, 'not set')}"
            if is_file and "custom_ages_file" not in name:
                change += f" (if the run itself writes it, list it in [{SECTION}] output_files)"
            return change
    return None


@functools.cache
def _own_code(has_tracks: bool) -> str:
    sampling, tracks = (
        Path(str(one.__file__)).parent for one in (posydon_sampling, posydon_tracks)
    )
    unused = _NOT_PHYSICS if has_tracks else _NOT_PHYSICS | _ONLY_FOR_TRACKS
    both = source_checksum(sampling, _NOT_PHYSICS) + source_checksum(tracks, unused)
    return checksum(both.encode())
