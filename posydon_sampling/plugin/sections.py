"""The steps and hooks of a running job, in the form of the ini sections that they came from."""

import ast
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from posydon.binary_evol.simulationproperties import SimulationProperties

from posydon_tracks.ini.enable import GRID_SECTIONS
from posydon_tracks.ini.file import HOOKS


def sections_of(properties: SimulationProperties) -> dict[str, dict[str, Any]]:
    """Return the sections of the flow chart, steps, hooks and grid paths."""
    sections: dict[str, dict[str, Any]] = {HOOKS: {}}
    for name, entry in properties.kwargs.items():
        if isinstance(entry, tuple) and hasattr(entry[0], "__name__"):
            step, options = entry
            # POSYDON fills these in as it loads a step.
            filled = ["metallicity", *(["grid_path"] if name in GRID_SECTIONS else [])]
            given = {key: value for key, value in options.items() if key not in filled}
            sections[name] = {
                "import": [step.__module__, step.__name__],
                "absolute_import": None if step.__module__ in sys.modules else _file_of(step),
                **literals(given),
            }
    for number, (hook, options) in enumerate(properties.kwargs["extra_hooks"], start=1):
        if isinstance(hook, str):  # the name of a moment, and a function for it
            hook, options = options, {}
        if hasattr(hook, "__name__"):
            sections[HOOKS][f"import_{number}"] = [hook.__module__, hook.__name__]
            sections[HOOKS][f"kwargs_{number}"] = literals(options)
    sections["grid_paths"] = {
        key: getattr(properties, key) for key in properties.default_grid_paths
    }
    return sections


def literals(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that an ini file could hold, and so no generator or loaded grid."""
    return {key: value for key, value in options.items() if _is_literal(value)}


def _is_literal(value: Any) -> bool:
    try:
        ast.literal_eval(repr(value))
    except (SyntaxError, ValueError):
        return False
    return True


def _file_of(step: Any) -> list[str] | None:
    """Return the ``absolute_import`` of a step, of which POSYDON keeps only a module's name."""
    functions = filter(inspect.isfunction, [step, *vars(step).values()])
    files = [Path(f.__code__.co_filename) for f in functions if f.__module__ == step.__module__]
    folders = Path.cwd(), *Path.cwd().parents
    named = (file for folder in folders for file in _files_named(step.__module__, folder))
    return next(([str(f), step.__name__] for f in chain(files, named) if f.is_file()), None)


def _files_named(module: str, path: Path) -> Iterator[Path]:
    """Yield the files under `path` from which POSYDON would make the name `module`."""
    name = str(path)[1:].replace("/", ".").replace(".py", "")
    if name == module and path.suffix == ".py":
        yield path
    elif module.startswith(name):
        with suppress(OSError):
            for inner in path.iterdir():
                yield from _files_named(module, inner)
