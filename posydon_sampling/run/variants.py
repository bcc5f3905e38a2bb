"""The ini file of each variant that the key ``variants`` names, and the steps that two share."""

import ast
import configparser
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from posydon_sampling.run.settings import SECTION, read_settings
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.file import HOOKS, Sections
from posydon_tracks.ini.imports import imports
from posydon_tracks.ini.mistakes import check_ini
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION, OUTPUT_SECTIONS

GRID_PATHS = "grid_paths"
SINGLE_STAR_PATHS = ("single_HMS_path", "single_HeMS_path")

_EXAMPLE = "{'weak': {'step_SN.sigma_kick_CCSN_NS': 40.0}, 'default': {}}"
_FOLDER_NAME = r"[A-Za-z0-9][A-Za-z0-9_.+=-]{0,63}"
_FIXED_SECTIONS = {
    OPTIONS_SECTION: "all variants evolve the same draws from one prior",
    SECTION: "one sampler serves all variants",
    "environment_variables": "all variants run in one process",
    **dict.fromkeys(OUTPUT_SECTIONS, "all variants save the same columns"),
}


def variant_inis(ini: IniFile) -> dict[str, IniFile]:
    """Return each variant's own ini file by name, checked; ``{'': ini}`` if there are none."""
    variants = read_settings(ini).variants
    if variants is None:
        return {"": ini}
    if not (variants and isinstance(variants, dict)):
        raise InputError(f"variants must be None or a dict such as {_EXAMPLE}, not {variants!r}.")
    _refuse_repeated_keys(ini)
    inis: dict[str, IniFile] = {}
    for name, changes in variants.items():
        _check_name(name, list(inis))
        with naming_variant(name):
            inis[name] = _changed(ini, changes)
    return inis


def ini_of_file(ini: IniFile, path: Path, description: Mapping[str, Any] | None) -> IniFile:
    """Return the ini of the variant that the population at `path` is, if `ini` has variants.

    A selection has no `description`, so its folder has to tell.
    """
    inis = variant_inis(ini)
    name = description.get("variant", "") if description else path.absolute().parent.name
    if name not in inis and "" not in inis:
        raise InputError(
            f"{ini.name} has the variants {', '.join(inis)}, and {path} does not say that it is "
            "one of them. Move a selection to the folder of its variant."
        )
    return inis.get(name, ini)


@contextmanager
def naming_variant(name: str) -> Iterator[None]:
    """Say in an `InputError` which variant it concerns, if the run has any."""
    try:
        yield
    except InputError as error:
        if not name:
            raise
        raise InputError(f"In the variant {name!r}: {error}") from error


def same_steps(one: Sections, other: Sections) -> set[str]:
    """Return the sections, among the steps and the flow chart, that evolve a binary alike."""
    # A hook can change any step.
    if repr(one.get(HOOKS)) != repr(other.get(HOOKS)) or not same_single_stars(one, other):
        return set()
    return {
        section
        for section, values in one.items()
        if "import" in values
        and repr(values) == repr(other.get(section))
        and _same_path(one, other, f"{section.removeprefix('step_')}_path")
    }


def same_single_stars(one: Sections, other: Sections) -> bool:
    """Say whether two variants read the same single-star grids."""
    return all(_same_path(one, other, key) for key in SINGLE_STAR_PATHS)


def _same_path(one: Sections, other: Sections, key: str) -> bool:
    return one.get(GRID_PATHS, {}).get(key) == other.get(GRID_PATHS, {}).get(key)


def _check_name(name: Any, earlier: list[str]) -> None:
    is_plain = isinstance(name, str) and re.fullmatch(_FOLDER_NAME, name)
    if not is_plain or name.endswith((".", ".h5", "_checkpoint")):
        raise InputError(
            f"A variant's name becomes a folder, and {name!r} will not do. Use quoted text of up "
            "to 64 letters, digits, _ . + = and -, which begins with a letter or digit and does "
            "not end in a dot, .h5 or _checkpoint."
        )
    if name.lower() in map(str.lower, earlier):
        raise InputError(
            f"The variant {name!r} differs from another only in case, so on some disks they "
            "would share a folder."
        )


def _refuse_repeated_keys(ini: IniFile) -> None:
    """Python keeps the last of two equal keys in a dict, and drops the first without a word."""
    parser = configparser.ConfigParser()
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read_file(ini.text.splitlines())
    for node in ast.walk(ast.parse(parser[SECTION]["variants"].strip(), mode="eval")):
        keys = list(map(ast.unparse, filter(None, node.keys))) if isinstance(node, ast.Dict) else []
        for key in keys:
            if keys.count(key) > 1:
                raise InputError(f"variants in {ini.name} lists {key} twice in one dict.")


def _changed(ini: IniFile, changes: Any) -> IniFile:
    if not isinstance(changes, Mapping):
        raise InputError(f"Give a dict of changes, as in {_EXAMPLE}, not {changes!r}.")
    own = IniFile(ini.text, ini.name)
    own.set(SECTION, "variants", None)
    places = [_place(ini, place) for place in changes]
    for (section, key), value in zip(places, changes.values(), strict=True):
        own.set(section, key, value)
    check_ini(own)
    # Which keys a user's step knows, only its section can tell.
    replaced = {section for section, key in places if key in ("import", "absolute_import")}
    unchecked = {step.section for step in imports(own.as_dict()) if step.is_users} - {HOOKS}
    for section, key in places:
        if section in unchecked - replaced:
            what = f"key in [{section}] (to vary a new one, first add it there)"
            require_known(key, ini.section(section), what)
    return own


def _place(ini: IniFile, place: Any) -> tuple[str, str]:
    """Return the section and key that ``'section.key'`` names, if variants may differ in it."""
    match = re.fullmatch(r"(.+)\.(\w+)", place) if isinstance(place, str) else None
    if match is None:
        fitting = [f"{name}.{place}" for name, keys in ini.as_dict().items() if place in keys]
        example = next(iter(fitting), "step_CE.common_envelope_efficiency")
        raise InputError(f"Name a change as 'section.key', such as {example!r}, not {place!r}.")
    section, key = match.groups()
    require_known(section, dict.fromkeys([*ini.sections(), GRID_PATHS, HOOKS]), "section")
    is_read = section in (GRID_PATHS, HOOKS) or ini.get(section, "import") is not None
    if section in _FIXED_SECTIONS or not is_read:
        reason = _FIXED_SECTIONS.get(section, f"[{section}] imports no step")
        raise InputError(
            f"{place} cannot be varied, since {reason}. Make separate runs; `posydon-sampling "
            "compare` takes those too."
        )
    if key == "metallicity":
        raise InputError(
            f"{place} cannot be varied. List the metallicities in [{OPTIONS_SECTION}]."
        )
    return section, key
