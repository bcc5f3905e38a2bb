"""The parts of an ini file that bring in code other than POSYDON's and the plugins' own."""

import re

from posydon_sampling.studies.settings import SECTION, Settings
from posydon_tracks.ini import IniFile

_OWN_MODULE = r"(posydon\.binary_evol|posydon_tracks\.plugin|posydon_sampling\.plugin)\.[\w.]+"
_STEP_OR_HOOK = r"\w*([Ss]tep|Hooks?|flow_chart|DoubleCO|SamplingSection)\w*"


def foreign_imports(ini: IniFile) -> list[str]:
    """Return the keys that import a user's step, flow chart or hook."""
    return [
        f"[{section}] {key}"
        for section in ini.sections()
        for key, value in ini.section(section).items()
        if (key.startswith("absolute_import") and value)
        or (key.startswith("import") and not _is_own(value))
    ]


def loads_only_own_code(ini: IniFile) -> bool:
    """Say whether an ini names no foreign import, and no place to read a pickle from."""
    return not foreign_imports(ini) and not any(
        value and re.search("^kwargs|path|filename", key)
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


def _is_own(value: object) -> bool:
    words = " ".join(map(str, value)) if isinstance(value, list | tuple) else ""
    return bool(re.fullmatch(f"{_OWN_MODULE} {_STEP_OR_HOOK}", words))
