"""Loads `compiled` ahead of the first module that compiles, since numba is slow to import."""

import importlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

_COMPILED = "posydon_tracks.base.compiled"


class CompiledFirst:
    """An entry of ``sys.meta_path`` that finds nothing, and only watches our own imports."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if (
            name.startswith("posydon_tracks.")
            and name != _COMPILED
            and _COMPILED not in sys.modules
        ):
            spec = PathFinder.find_spec(name, path)
            if spec and spec.origin and b"\nfrom numba" in Path(spec.origin).read_bytes():
                importlib.import_module(_COMPILED)
