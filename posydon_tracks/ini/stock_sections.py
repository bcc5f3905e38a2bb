"""The sections of an ini file in which POSYDON passes over a misspelt key without a word."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from posydon_tracks.common.checks import require_known, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.file import HOOKS, IniFile, Sections
from posydon_tracks.ini.stock_values import POPULATION

Check = Callable[[], object] | str
"""A function that may raise `InputError`, or the message for a mistake already found."""

OPTIONS_SECTION = "BinaryPopulation_options"
OUTPUT_SECTIONS = ("BinaryStar_output", "SingleStar_1_output", "SingleStar_2_output")
STEP_SECTIONS = (
    "flow", "step_HMS_HMS", "step_CO_HeMS", "step_CO_HMS_RLO", "step_CO_HeMS_RLO", "step_detached",
    "step_disrupted", "step_merged", "step_initially_single", "step_dco", "step_SN", "step_CE",
    "step_end",
)  # fmt: skip
METALLICITIES = (2.0, 1.0, 0.45, 0.2, 0.1, 0.01, 0.001, 0.0001)

_TABLE_KEYS = (
    "only_select_columns",
    "ignore_columns",
    "extra_columns",
    "scalar_names",
    "null_value",
)
# POSYDON pours [BinaryPopulation_options] and [BinaryStar_output] into one dictionary.
POPULATION_KEYS = (*POPULATION, *_TABLE_KEYS)
_FOLDERS = ("HMS-HMS", "CO-HMS_RLO", "CO-HeMS", "CO-HeMS_RLO", "single_HMS", "single_HeMS")
GRIDS = {folder.replace("-", "_"): folder for folder in _FOLDERS}
_KEYS = {
    OPTIONS_SECTION: POPULATION_KEYS,
    "BinaryStar_output": POPULATION_KEYS,
    "SingleStar_1_output": ("include_S1", "include_profile", *_TABLE_KEYS),
    "SingleStar_2_output": ("include_S2", "include_profile", *_TABLE_KEYS),
    "grid_paths": tuple(f"{name}_path" for name in GRIDS),
}


def check_stock_sections(ini: IniFile) -> None:
    """Raise `InputError` for a section or key that would have no effect, and for a broken hook."""
    raise_together(stock_checks(ini.as_dict(), ini.name), ini.name)


def raise_together(checks: Iterable[Check], subject: str) -> None:
    """Run all `checks`, and raise one `InputError` that lists the mistakes they find."""
    found = []
    for check in checks:
        try:
            if isinstance(check, str):
                raise InputError(check)
            check()
        except InputError as error:
            found.append(str(error))
    if found := list(dict.fromkeys(found)):
        heading = [f"{len(found)} mistakes in {subject}:"] * (len(found) > 1)
        raise InputError("\n  ".join(heading + found))


def stock_checks(sections: Sections, name: str) -> Iterator[Check]:
    """Yield the checks of `check_stock_sections`; messages call the sections' source `name`."""
    for section, values in sections.items():
        if section in _KEYS:
            where = f"key in [{section}] of {name}"
            yield from (partial(require_known, key, _KEYS[section], where) for key in values)
        elif section == HOOKS:
            yield partial(_check_hooks, values, name)
        elif "import" in values:
            key = "import" if values.get("absolute_import") is None else "absolute_import"
            yield partial(_require_pair, values, key, f"{name}: [{section}]")
        elif resembles(section, [*_KEYS, HOOKS]):
            yield partial(require_known, section, [*_KEYS, HOOKS], f"section in {name}")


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


def resembles(name: str, known: Iterable[str]) -> bool:
    """Say whether a name is one of the `known`, but for a slip of the keyboard."""
    return bool(difflib.get_close_matches(name.lower(), map(str.lower, known), cutoff=0.9))


def _check_hooks(values: Mapping[str, Any], name: str) -> None:
    for key in values:
        if "extra" in key:  # POSYDON sets these aside.
            continue
        number = "".join(re.findall(r"\d+$", key)) or "1"
        known = [f"{kind}_{number}" for kind in ("import", "absolute_import", "kwargs")]
        require_known(key, known, f"key in [{HOOKS}] of {name}")
        _require_pair(values, known[0], f"{name}: [{HOOKS}]")
        if not isinstance(values.get(known[2], {}), dict):
            raise InputError(f"{name}: {known[2]} in [{HOOKS}] must be a dict, such as {{}}.")


def _require_pair(values: Mapping[str, Any], key: str, where: str) -> None:
    pair = values.get(key)
    if not (isinstance(pair, list | tuple) and [*map(type, pair)] == [str, str]):
        raise InputError(f"{where} needs {key} = ['module', 'Class'].")
