"""The steps, flow chart and hooks that an ini file's sections name."""

import re
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder, all_suffixes
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from posydon_tracks.ini.file import HOOKS, Sections

_OWN_MODULE = r"(posydon\.binary_evol|posydon_tracks\.plugin|posydon_sampling\.plugin)\.[\w.]+"
_STEP_OR_HOOK = r"\w*([Ss]tep|Hooks?|flow_chart|DoubleCO|SamplingSection)\w*"


class Import(NamedTuple):
    """A class or function `name` in `source`, which is a module or a file, and its `options`."""

    section: str
    key: str
    source: str
    name: str
    options: Mapping[str, Any]

    @property
    def is_file(self) -> bool:
        """Whether `source` is a path."""
        return self.key == "absolute_import"

    @property
    def is_users(self) -> bool:
        """Whether the code is other than POSYDON's and the plugins' own."""
        is_own = re.fullmatch(f"{_OWN_MODULE} {_STEP_OR_HOOK}", f"{self.source} {self.name}")
        return self.is_file or not is_own


def imports(sections: Sections) -> Iterator[Import]:
    """Yield what POSYDON imports for sections that `check_stock_sections` has passed."""
    for section, values in sections.items():
        if section == HOOKS:
            for key in values:
                if match := re.fullmatch(r"import_(\d+)", key):
                    options = values.get(f"kwargs_{match[1]}") or {}
                    yield Import(section, key, values[key][0], values[key][1], options)
        elif "import" in values:
            key = "import" if values.get("absolute_import") is None else "absolute_import"
            options = {k: v for k, v in values.items() if k not in ("import", "absolute_import")}
            yield Import(section, key, values[key][0], values[key][1], options)


def users_keys(sections: Sections) -> list[str]:
    """Return the keys that import a user's step, flow chart or hook."""
    return [f"[{step.section}] {step.key}" for step in imports(sections) if step.is_users]


def module_file(module: str, *folders: Path) -> Path | None:
    """Return the file of a module that is installed or lies in `folders`, and run none of it."""
    if module == "__main__":
        script = getattr(sys.modules[module], "__file__", None)
        return Path(script) if script else None
    top, *inner = module.split(".")
    try:
        spec = find_spec(top) or PathFinder.find_spec(top, [str(f.absolute()) for f in folders])
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    files = [Path(spec.origin)] if spec.origin else []
    if inner:
        stems = [Path(place, *inner) for place in spec.submodule_search_locations or ()]
        endings = ["/__init__.py", *all_suffixes()]
        files = [Path(f"{stem}{ending}") for stem in stems for ending in endings]
    return next((file for file in files if file.is_file()), None)
