"""The settings that a run has to keep in order to go on, and the budget that may grow."""

import dataclasses
import zlib
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from posydon_sampling.studies.settings import SECTION
from posydon_sampling.studies.study import Study
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

# Keys that change the outcome of no binary in a run that goes on.
_FREE_KEYS = {
    OPTIONS_SECTION: (
        "number_of_binaries", "metallicities", "optimize_ram", "ram_per_cpu", "dump_rate",
        "temp_directory", "tqdm", "breakdown_to_df", "use_MPI", "error_checking_verbose",
        "warnings_verbose",
    ),
    SECTION: ("stop_at_hits", "stop_at_relative_error", "max_failed_share", "binary_time_limit"),
    "environment_variables": ("PATH_TO_POSYDON",),
}  # fmt: skip
_LIBRARIES = ("posydon", "posydon-plugins", "numpy", "scipy", "scikit-learn", "pandas")


def describe(ini: IniFile, study: Study, simulator_identity: Mapping[str, Any]) -> dict[str, Any]:
    """Return what is saved of a run with its checkpoint and its population file."""
    sections = {name: ini.section(name) for name in ini.sections()}
    sections[SECTION] = dataclasses.asdict(study.settings)
    settings = {
        f"[{section}] {key}": value
        for section, values in sections.items()
        for key, value in values.items()
        if key not in _FREE_KEYS.get(section, ())
    }
    settings |= {**simulator_identity, **study.targets.source_digests()}
    if study.options["star_formation"].lower().startswith("custom"):
        ages = Path(study.options["custom_ages_file"]).read_bytes()
        settings["the checksum of custom_ages_file"] = zlib.crc32(ages)
    return {
        "seed": study.seed,
        "metallicity": study.metallicity,
        "settings": {name: repr(value) for name, value in settings.items()},
        "budget": {
            "n": study.n,
            "stop_hits": study.settings.stop_at_hits,
            "stop_error": study.settings.stop_at_relative_error,
        },
        "first_n": study.n,
        "versions": {
            name: found.version
            for name in _LIBRARIES
            for found in metadata.distributions(name=name)
        },
        "ini": ini.text,
    }


def obstacle(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """Say why the run that is `wanted` cannot go on from the `saved` one; None if it can."""
    old, new = saved["settings"], wanted["settings"]
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            return f"{name} was {old.get(name, 'not set')} and is now {new.get(name, 'not set')}"
    if wanted["budget"]["n"] < saved["budget"]["n"]:
        return f"number_of_binaries was {saved['budget']['n']:,} and can only grow"
    return None
