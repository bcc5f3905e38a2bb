"""The parts of an ini file that bring in code other than POSYDON's and the plugins' own."""

import re

from posydon_sampling.studies.settings import SECTION, Settings
from posydon_tracks.ini import IniFile
from posydon_tracks.ini.imports import imports
from posydon_tracks.ini.stock_sections import check_stock_sections


def foreign_imports(ini: IniFile) -> list[str]:
    """Return the keys that import a user's step, flow chart or hook."""
    check_stock_sections(ini)
    return [f"[{step.section}] {step.key}" for step in imports(ini.as_dict()) if step.is_users]


def loads_only_own_code(ini: IniFile) -> bool:
    """Say whether an ini names no foreign import, and no place to read a pickle from."""
    return not foreign_imports(ini) and not any(
        value and re.search("^kwargs|^absolute_import|path|filename", key)
        for section in ini.sections()
        for key, value in ini.section(section).items()
    )


def prunes(ini: IniFile, settings: Settings) -> bool:
    """Say whether lost causes end early.

    Targets know what POSYDON's own steps can do. A user's step might, say, collapse a white
    dwarf, so with one the ini has to ask for pruning.
    """
    wanted = settings.prune and settings.keep_histories == "hits"
    return wanted and (ini.get(SECTION, "prune") is True or not foreign_imports(ini))
