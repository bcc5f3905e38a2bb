"""numba's `njit`, with a store of our own for the compiled functions.

numba's own store fails on a read-only install and on a full quota, can hand a job the code for
another processor when two save at once, and overlooks a change in a function that is called.
"""

import functools
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numba
from numba.core import caching, config, serialize

from posydon_tracks.common.cache_folder import cache_folder
from posydon_tracks.common.checksums import checksum
from posydon_tracks.common.files import atomic_path

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(rb"(?m)^from posydon_tracks\.([\w.]+) import ([\w, ]*)")


class _Store:
    """One file for each signature and processor, in the first folder that takes it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name = f"{self._source.stem}.{function.__name__}"

    def load(self, key: Any) -> Any:
        for path in self._paths(key):
            with suppress(OSError):
                seal, _, content = path.read_bytes().partition(b"\n")
                if seal == self._seal(content):
                    return pickle.loads(content)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        content = serialize.dumps(compiled)
        for path in self._paths(key):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_path(path) as partial:
                    partial.write_bytes(self._seal(content) + b"\n" + content)
                return

    def flush(self) -> None:
        """Do nothing, since `load` passes over what is outdated."""

    def _paths(self, key: Any) -> list[Path]:
        signature, processor = key[:2]
        variant = repr((signature, processor, numba.__version__, str(self._source)))
        first = Path(config.CACHE_DIR or self._source.with_name("__pycache__"))  # type: ignore[attr-defined]
        name = f"{self._name}.{checksum(variant.encode())}.nbc"
        return [first / name, cache_folder() / "compiled" / name]

    def _seal(self, content: bytes) -> bytes:
        return checksum(_with_imports(self._source) + content).encode()


class _Anywhere:
    """A numba cache locator that accepts every function, and leaves the files to `_Store`."""

    @classmethod
    def from_function(cls, function: Any, source: str) -> "_Anywhere":
        return cls()

    def _nothing(self) -> str:
        return ""

    ensure_cache_path = get_cache_path = get_disambiguator = get_source_stamp = _nothing


class _Cache(caching.FunctionCache):
    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = (_Anywhere,)  # type: ignore[assignment]

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Store(function)


@functools.cache
def _with_imports(source: Path) -> bytes:
    """Return a checksum of a source file and of all in the package that it imports."""
    sources = [source]
    for found in sources:
        sources += [path for path in _read(found)[1] if path not in sources]
    return b"".join(_read(path)[0] for path in sources)


@functools.cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """Return the checksum of a source file, and the files of the package that it imports."""
    text, imported = source.read_bytes(), []
    for module, names in _OWN_IMPORT.findall(text):
        stem = _PACKAGE.joinpath(*module.decode().split("."))
        within = ["__init__", *re.findall(r"\w+", names.decode())]
        imported += [stem.with_suffix(".py"), *(stem / f"{name}.py" for name in within)]
    return checksum(text).encode(), [path for path in dict.fromkeys(imported) if path.is_file()]


def njit(*, cache: Literal[True], **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function as `numba.njit` does, and cache it in our store."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Now, in case the files are edited before the first call.
        _with_imports(Path(function.__code__.co_filename))
        compiled = numba.njit(**options)(function)
        compiled._cache = _Cache(function)
        return compiled

    return decorate
