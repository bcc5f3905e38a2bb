"""Every mistake in an ini file that can be named before a job is queued."""

import difflib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini.file import HOOKS, IniFile, Sections
from posydon_tracks.ini.imports import Import, imports
from posydon_tracks.ini.output_columns import HOOK_COLUMNS, known_columns
from posydon_tracks.ini.phases import GRID_SECTIONS, STOCK_MODULE, TRACK_MODULE, TRACK_STEPS
from posydon_tracks.ini.step_options import KEYS, TRACK_DEFAULTS, check_step_options
from posydon_tracks.ini.stock_sections import (
    OPTIONS_SECTION,
    OUTPUT_SECTIONS,
    STEP_SECTIONS,
    Check,
    raise_together,
    resembles,
    stock_checks,
)
from posydon_tracks.ini.stock_values import (
    POPULATION,
    RANGES,
    STEPS,
    Rule,
    flag,
    number,
    require_range,
)

logger = logging.getLogger(__name__)

_STOCK_CLASSES = {
    **STEPS,
    STOCK_MODULE: {*TRACK_STEPS, "HMS_HMS_RLO_step", "MesaGridStep"},
    TRACK_MODULE: {*TRACK_STEPS.values(), *STEPS[TRACK_MODULE]},
    "posydon.binary_evol.simulationproperties": (
        *HOOK_COLUMNS.values(),
        "PrintStepInfoHooks",
        "EvolveHooks",
    ),
}


def check_ini(ini: IniFile) -> None:
    """Raise one `InputError` that names all that POSYDON would stop at, or pass over."""
    check_sections(ini.as_dict(), ini.name, list(ini.fused_words()))


def check_sections(
    sections: Sections, name: str, fused: Sequence[tuple[str, ...]] = (), more_code: bool = False
) -> None:
    """Do the same for sections from any source; `fused` is as `IniFile.fused_words` gives it.

    With `more_code`, a script may add steps or hooks that fill columns of their own.
    """
    raise_together(stock_checks(sections, name), name)
    checks: list[Check] = [
        f"A comma is missing between {first} and {second} in [{section}] {key}."
        for section, key, first, second in fused
    ]
    checks += [*_sections(sections), *_steps(sections), *_options(sections)]
    raise_together([*checks, *_columns(sections, [one[:2] for one in fused], more_code)], name)


def _sections(sections: Sections) -> Iterator[Check]:
    absent = [name for name in STEP_SECTIONS if name not in sections]
    for name, values in sections.items():
        if name in STEP_SECTIONS and "import" not in values:
            yield f"[{name}] needs import = ['module', 'Class'], or POSYDON skips it."
        elif name not in (*STEP_SECTIONS, "step_HMS_HMS_RLO") and resembles(name, absent):
            yield partial(require_known, name, absent, "section")
        if name in GRID_SECTIONS and values.get("grid_path") is not None:
            key = f"{name.removeprefix('step_')}_path"
            yield f"POSYDON ignores grid_path in [{name}]. Set {key} in [grid_paths]."
    for key, folder in sections.get("grid_paths", {}).items():
        if not isinstance(folder, str | None) or str(folder).endswith(".h5"):
            yield f"{key} in [grid_paths] must be a folder in quotes, not {folder!r}."
    hooks = [key for key in sections.get(HOOKS, ()) if "extra" not in key]
    for key in hooks:
        if key.startswith("import_") and not 0 < int(key.removeprefix("import_")) < len(hooks):
            yield (
                f"POSYDON skips {key} in [{HOOKS}]. Number the hooks from 1 up, each with its "
                "import, absolute_import and kwargs."
            )


def _steps(sections: Sections) -> Iterator[Check]:
    for step in imports(sections):
        where = f"[{step.section}]"
        if step.is_file:
            continue
        if step.source not in _STOCK_CLASSES:
            # Users also add modules of their own to POSYDON's folders.
            if difflib.get_close_matches(step.source, _STOCK_CLASSES, cutoff=0.97):
                yield partial(require_known, step.source, _STOCK_CLASSES, f"module in {where}")
        elif step.name not in (classes := _STOCK_CLASSES[step.source]):
            if resembles(step.name, classes):
                yield partial(require_known, step.name, classes, f"class in {where}")
        elif step.name in STEPS.get(step.source, ()):
            # POSYDON hands the metallicity to steps by their section's name.
            rules = {"metallicity": number, **STEPS[step.source][step.name]}
            yield from (partial(_check_key, *item, rules, where) for item in step.options.items())
        elif step.source in (STOCK_MODULE, TRACK_MODULE):
            yield partial(_check_grid_step, step, where)


def _check_key(key: str, value: Any, rules: Mapping[str, Rule], where: str) -> None:
    if key == "track_tolerance" and key not in rules and "n_o_steps_history" in rules:
        raise InputError(
            f"{key} in {where} needs tracks: run posydon-tracks enable. [step_dco] takes none."
        )
    require_known(key, rules, f"key in {where}")
    rules[key](value, f"{key} in {where}")


def _check_grid_step(step: Import, where: str) -> None:
    options = step.options
    if step.source == STOCK_MODULE:
        for key in options:
            if key in TRACK_DEFAULTS:
                raise InputError(f"{key} in {where} needs tracks: run posydon-tracks enable.")
            require_known(key, [k for k in KEYS if k not in TRACK_DEFAULTS], f"key in {where}")
        options = {**options, "end_state": "posydon"}
    check_step_options(options, where)


def _options(sections: Sections) -> Iterator[Check]:
    options = sections.get(OPTIONS_SECTION, {})
    for key in filter(POPULATION.__contains__, options):
        yield partial(POPULATION[key], options[key], key)
    yield from (partial(require_range, options, name) for name in RANGES)
    for star in (1, 2):
        value = sections.get(OUTPUT_SECTIONS[star], {}).get(key := f"include_S{star}")
        yield partial(flag, value, key)


def _columns(sections: Sections, fused: list[tuple[str, ...]], more_code: bool) -> Iterator[Check]:
    steps = list(imports(sections))
    is_open = more_code or any(step.is_users for step in steps)
    for star, section in enumerate(OUTPUT_SECTIONS):
        for key in ("only_select_columns", "ignore_columns", "scalar_names", "extra_columns"):
            names, where = sections.get(section, {}).get(key) or (), f"[{section}] {key}"
            kinds = dict if key == "extra_columns" else list | tuple | set
            if names and not isinstance(names, kinds):
                yield f"{where} must be a {'dict' if kinds is dict else 'list'}."
            elif (section, key) not in fused:
                known = known_columns(bool(star), key)
                yield from (partial(_check_column, k, known, where, is_open) for k in names)
    for column, hook in HOOK_COLUMNS.items():
        is_listed = column in str(sections.get(OUTPUT_SECTIONS[0], {}).get("extra_columns"))
        if is_listed and not is_open and hook not in [step.name for step in steps]:
            yield f"The column {column!r} needs {hook} in [{HOOKS}]."


def _check_column(name: Any, known: tuple[str, ...], where: str, is_open: bool) -> None:
    """Refuse an unknown name; if the user's code might fill it, only warn of a near miss."""
    if name in known:
        return
    for first in known:
        if (second := str(name).removeprefix(first)) != name and second in known:
            raise InputError(f"A comma is missing between {first!r} and {second!r} in {where}.")
    if not (is_open or re.match("sampling_|track_|SN_MODEL_", str(name))):
        require_known(name, known, f"column in {where}")
    elif resembles(str(name), known):
        logger.warning("%s lists %r, which POSYDON lacks. Is it misspelt?", where, name)
