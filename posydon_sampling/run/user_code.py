"""The source of a user's steps, hooks and target functions, and the files that they name.

They are found by reading the source and running none of it, so imports inside functions count.
"""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from glob import escape, glob
from itertools import filterfalse
from pathlib import Path
from typing import Any

from posydon_sampling.run.settings import SECTION
from posydon_tracks.common.checksums import checksum, file_checksum, source_checksum
from posydon_tracks.ini.file import Sections
from posydon_tracks.ini.imports import imports, module_file
from posydon_tracks.ini.stock_sections import OPTIONS_SECTION

# An upgrade of these changes no more than the rounding, as another processor does.
_NUMERICAL = {"numpy", "scipy", "pandas", "sklearn", "numba", "h5py", "tables", "matplotlib"}
_CHECKED_ELSEWHERE = re.compile(r"posydon(_tracks|_sampling)?(?!\.user_modules)(\.|$)")
_OUTPUT = ("*_Zsun_population*.h5", "*.log", "*.out", "*.err", "*.pyc", ".*")
_WRITER = re.compile(r"write.*|save.*|to_(csv|hdf|json|pickle|parquet)|.*FileHandler|basicConfig")
_WRITING_MODE = re.compile(r"[wax][bt+]*")
_DIFFERS_BY_JOB = re.compile("SLURM|PBS_|LSB_|SGE_|OMPI_|PMI|OMP_|HOSTNAME$|USER$|TMPDIR$")

OUTPUT = "an output"
"""Stands for the checksum of each pattern under ``output_files``."""

_when_last_seen: dict[str, str] = {}


class UserCode:
    """What the code of a run's own sections consists of.

    Attributes
    ----------
    checksums : dict of str to str
        By the words that name each source or file in a message.
    modules : set of str
        All that the user's code is, or imports.
    """

    def __init__(self, sections: Sections) -> None:
        self.checksums: dict[str, str] = {}
        self.modules: set[str] = set()
        self._sources: set[Path] = set()
        self._users_modules: set[str] = set()
        self._folders, self._texts = [Path()], set[str]()
        listed = [Path(name).name for name in sections.get(SECTION, {}).get("output_files") or ()]
        self._output, self._files_seen = (*_OUTPUT, *listed), set[Path]()
        self.checksums |= {f"the file {name}": OUTPUT for name in listed}
        for step in (step for step in imports(sections) if step.is_users):
            if step.is_file:
                self._read(Path(step.source), step.source, "")
            else:
                self._follow(step.source, step.source, is_named=True)
            for key, value in step.options.items():
                if key not in ("grid_path", "interpolation_path"):  # with every metallicity's files
                    self._add_option(f"[{step.section}] {key}", value)
        for name in _functions(sections.get(SECTION, {}).get("target")):
            self._follow(name.partition(":")[0], name, is_named=True)
        options = sections.get(OPTIONS_SECTION, {})
        if str(options.get("star_formation")).lower().startswith("custom"):
            self._add_option("custom_ages_file", options.get("custom_ages_file"))
        for text in sorted(self._texts):
            for path in self._files(text):
                self._add_file(path)

    def forget_if_edited(self) -> None:
        """Have Python import the code anew if it has changed since the last call."""
        if any(_when_last_seen.get(name, now) != now for name, now in self.checksums.items()):
            for module in self._users_modules:
                sys.modules.pop(module, None)
        _when_last_seen.update(self.checksums)

    def _follow(self, module: str, label: str, is_named: bool = False) -> None:
        """Add a module and the packages above it; the ini names it, or else a source does."""
        top = module.partition(".")[0]
        self.modules.add(module)
        is_standard = top in sys.stdlib_module_names or top in _NUMERICAL
        if is_standard or _CHECKED_ELSEWHERE.match(module):
            return
        if path := module_file(module, *self._folders):
            is_ours = is_named or any(m.partition(".")[0] == top for m in self._users_modules)
            if is_ours or not {"site-packages", "dist-packages"} & set(path.parts):
                self._users_modules.add(module)
                package = module if path.stem == "__init__" else module.rpartition(".")[0]
                self._read(path, label, package)
            elif module == top:
                is_package = path.stem == "__init__"
                found = source_checksum(path.parent) if is_package else file_checksum(path)
                self.checksums[f"the source of {top}"] = found
        if parent := module.rpartition(".")[0]:
            self._follow(parent, parent, is_named)

    def _read(self, path: Path, label: str, package: str) -> None:
        if not path.is_file() or path.resolve() in self._sources:
            return
        self._sources.add(path.resolve())
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):  # such as a compiled module
            self.checksums[f"the source of {label}"] = file_checksum(path)
            return
        # Comments and layout may change.
        self.checksums[f"the source of {label}"] = checksum(ast.unparse(tree).encode())
        texts = set(_texts(tree))
        for name in filterfalse(_DIFFERS_BY_JOB.match, _variables(tree)):
            value = os.environ.get(name, "")
            is_place = os.path.exists(value)  # noqa: PTH110
            texts |= {value} if is_place else set()
            found = "a path" if is_place else checksum(os.fsencode(value)) if value else "empty"
            self.checksums[f"the environment variable {name}"] = found
        self._texts |= texts
        self._folders.append(path.parent)
        for text in sorted(texts):
            self._add_folders(text, [Path(), path.parent])
        for module in _imported(tree, package):
            self._follow(module, module)

    def _add_option(self, name: str, value: Any) -> None:
        for text in _strings(value):
            self._add_folders(text, [Path()])
            is_elsewhere = _is_dir(Path(text)) and not Path.cwd().is_relative_to(
                Path(text).resolve()
            )
            for path in self._files(f"{text}/*" if is_elsewhere else text):
                self._add_file(path, f" of {name}")

    def _add_folders(self, text: str, parents: Sequence[Path]) -> None:
        found = (parent / text for parent in parents)
        self._folders += [path for path in found if _is_dir(path) and path not in self._folders]

    def _files(self, text: str) -> list[Path]:
        """Return the files that a text names in any of the folders; ``*`` stands for any part."""
        found: dict[Path, Path] = {}
        for folder in self._folders:
            with suppress(OSError, ValueError, RuntimeError):
                pattern = escape(str(folder / Path(text).expanduser())).replace("[*]", "*")
                found |= {p.resolve(): p for p in map(Path, sorted(glob(pattern))) if p.is_file()}  # noqa: PTH207
        return list(found.values())

    def _add_file(self, path: Path, origin: str = "") -> None:
        with suppress(OSError):
            if (
                path.resolve() in self._sources | self._files_seen
                or any(fnmatch(path.name, pattern) for pattern in self._output)
                or (path.suffix == ".ini" and OPTIONS_SECTION.encode() in path.read_bytes())
            ):
                return
            self._files_seen.add(path.resolve())
            label = f"the file {path.name}{origin}"
            if label in self.checksums:
                label += f" of {path.parent}"
            self.checksums[label] = file_checksum(path)


def _is_dir(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.is_dir()
    return False


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from [value] * bool(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _functions(target: Any) -> Iterator[str]:
    for one in target if isinstance(target, list | tuple) else [target]:
        if isinstance(one, dict):
            yield from _strings([one.get("function"), one.get("prune")])
            yield from (path for path in _strings([one.get("worth")]) if ":" in path)


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            if module := ".".join(filter(None, [above, node.module])):
                yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__"):
            yield from (text for argument in node.args[:1] for text in _texts(argument))


def _variables(tree: ast.AST) -> list[str]:
    """Return the environment variables that the code reads by name."""
    return re.findall(r"(?:environ\[|environ\.get\(|getenv\()'(\w+)'", ast.unparse(tree))


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _texts(node: ast.AST) -> Iterator[str]:
    """Yield the strings that could name a file, but for those in a call that writes one."""
    if isinstance(node, ast.Constant | ast.JoinedStr):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        values = [part.value if isinstance(part, ast.Constant) else "*" for part in parts]
        text = re.sub(
            r"\{[^{}]*\}|%[\d.]*[sdfge]", "*", "".join(v for v in values if isinstance(v, str))
        )
        # A pattern has to end like a file's name, or it would match everything.
        if re.fullmatch(r"[^*\n]+|.*\.\w+", text):
            yield text
        for part in parts:
            if isinstance(part, ast.FormattedValue):
                yield from _texts(part.value)
    elif not (isinstance(node, ast.Call) and _writes(node)):
        for child in ast.iter_child_nodes(node):
            yield from _texts(child)


def _writes(call: ast.Call) -> bool:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    modes = [str(one.value) for one in arguments if isinstance(one, ast.Constant)]
    opens = _called(call) in ("open", "File", "HDFStore")
    return bool(_WRITER.fullmatch(_called(call))) or (
        opens and any(map(_WRITING_MODE.fullmatch, modes))
    )
