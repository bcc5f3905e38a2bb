"""The sections of an ini file in which POSYDON passes over a misspelt key without a word."""

import difflib
import re
from collections.abc import Iterable

from posydon_tracks.base.checks import require_known, require_whole
from posydon_tracks.base.errors import InputError
from posydon_tracks.ini.file import HOOKS, IniFile

OPTIONS_SECTION = "BinaryPopulation_options"
METALLICITIES = (2.0, 1.0, 0.45, 0.2, 0.1, 0.01, 0.001, 0.0001)

_TABLE_KEYS = (
    "only_select_columns",
    "ignore_columns",
    "extra_columns",
    "scalar_names",
    "null_value",
)
_RANGES = ("primary_mass", "secondary_mass", "orbital_period", "orbital_separation")
# POSYDON pours [BinaryPopulation_options] and [BinaryStar_output] into one dictionary.
POPULATION_KEYS = (
    "optimize_ram", "ram_per_cpu", "dump_rate", "temp_directory", "tqdm", "breakdown_to_df",
    "use_MPI", "complib", "complevel", "verbose", "error_checking_verbose", "warnings_verbose",
    "history_verbose", "metallicities", "entropy", "number_of_binaries", "read_samples_from_file",
    "binary_fraction_scheme", "binary_fraction_const", "orbital_scheme", "eccentricity_scheme",
    "star_formation", "max_simulation_time", "burst_time", "min_time", "max_time",
    "custom_ages_file",
    *(f"{name}_{part}" for name in _RANGES for part in ("scheme", "min", "max")),
    # POSYDON's defaults have the second spelling.
    *(f"log_orbital_{a}_{b}" for a in ("separation", "seperation") for b in ("mean", "sigma")),
    *_TABLE_KEYS,
)  # fmt: skip
_GRIDS = ("HMS_HMS", "CO_HMS_RLO", "CO_HeMS", "CO_HeMS_RLO", "single_HMS", "single_HeMS")
_KEYS = {
    OPTIONS_SECTION: POPULATION_KEYS,
    "BinaryStar_output": POPULATION_KEYS,
    "SingleStar_1_output": ("include_S1", "include_profile", *_TABLE_KEYS),
    "SingleStar_2_output": ("include_S2", "include_profile", *_TABLE_KEYS),
    "grid_paths": tuple(f"{name}_path" for name in _GRIDS),
}


def check_stock_sections(ini: IniFile) -> None:
    """Raise `InputError` for a section or key that would have no effect, and for a broken hook."""
    for section in ini.sections():
        values = ini.section(section)
        if section in _KEYS:
            for key in values:
                require_known(key, _KEYS[section], f"key in [{section}] of {ini.name}")
        elif section == HOOKS:
            _check_hooks(values, ini)
        elif "import" in values:
            key = "import" if values.get("absolute_import") is None else "absolute_import"
            _require_pair(ini, section, key)
        elif _resembles(section, [*_KEYS, HOOKS]):
            require_known(section, [*_KEYS, HOOKS], f"section in {ini.name}")


def make_runnable(ini: IniFile) -> None:
    """Rewrite the spellings of two options on which POSYDON crashes, and check their values."""
    given = ini.get(OPTIONS_SECTION, "metallicities")
    if given is not None:
        listed = list(given) if isinstance(given, list | tuple) else [given]
        if not listed or any(value not in METALLICITIES for value in listed):
            raise InputError(
                f"{ini.name}: metallicities = {given!r} must list some of POSYDON's, in solar "
                f"units: {', '.join(f'{value:g}' for value in METALLICITIES)}."
            )
        ini.set(OPTIONS_SECTION, "metallicities", listed)
    count = ini.get(OPTIONS_SECTION, "number_of_binaries", 1)
    whole = require_whole(count, f"{ini.name}: number_of_binaries", 1)
    if isinstance(count, float):
        ini.set(OPTIONS_SECTION, "number_of_binaries", whole)


def _resembles(name: str, known: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(name.lower(), map(str.lower, known), cutoff=0.9))


def _check_hooks(keys: Iterable[str], ini: IniFile) -> None:
    for key in keys:
        if "extra" in key:  # POSYDON sets these aside.
            continue
        number = "".join(re.findall(r"\d+$", key)) or "1"
        known = [f"{kind}_{number}" for kind in ("import", "absolute_import", "kwargs")]
        require_known(key, known, f"key in [{HOOKS}] of {ini.name}")
        _require_pair(ini, HOOKS, known[0])


def _require_pair(ini: IniFile, section: str, key: str) -> None:
    pair = ini.get(section, key)
    if not (isinstance(pair, list | tuple) and [*map(type, pair)] == [str, str]):
        raise InputError(f"{ini.name}: [{section}] needs {key} = ['module', 'Class'].")
