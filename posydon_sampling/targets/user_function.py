"""A user's own function, given as itself or by import path."""

import pkgutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from posydon_tracks.analysis.rows import Histories, Rows
from posydon_tracks.common.errors import InputError, TimeOrderError

FunctionOrPath = str | Callable[[Any], Any]


class FunctionError(InputError):
    """A user's function broke, which must end the run and not pass for a failed binary."""


class UserFunction:
    """A test of one binary's history that gives one boolean, or one per row."""

    returns = "boolean"
    dtype: type = bool

    def __init__(self, source: FunctionOrPath) -> None:
        self.source = source
        self._function = _import(source) if isinstance(source, str) else source
        if not callable(self._function):
            raise InputError(f"The target's {source!r} is not a function.")
        self.name = getattr(self._function, "__name__", "function").strip("<>")[:40]

    def __reduce__(self) -> tuple[type, tuple[FunctionOrPath]]:
        return type(self), (self.source,)

    def __call__(self, rows: Histories, wanted: np.ndarray | None = None) -> np.ndarray:
        """Return the answer on each row of a batch; only for binaries with a `wanted` row."""
        passed: np.ndarray = np.zeros(len(rows.binary), dtype=self.dtype)
        stops = (np.flatnonzero(rows.is_last) + 1).tolist()
        for part in map(slice, [0, *stops], stops):
            if wanted is not None and not wanted[part].any():
                continue
            history = Rows(partial(rows.of, part), rows.names, rows.white_dwarf_donors)
            try:
                answer = np.asarray(self._function(history))
            except TimeOrderError:
                raise
            except Exception as error:
                raise FunctionError(
                    f"The target's function {self.name} raised {type(error).__name__}: {error}"
                ) from error
            is_right = np.can_cast(answer.dtype, self.dtype)
            if not is_right or answer.shape not in ((), (part.stop - part.start,)):
                raise FunctionError(
                    f"The target's function {self.name} must return one {self.returns}, or one "
                    f"per row, and returned {answer.dtype} of shape {answer.shape}."
                )
            passed[part] = answer
        return passed


def _import(path: str) -> Any:
    """Find ``'module:name'`` among the installed modules, or else in the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise InputError(
            f"Cannot import the target's function {path!r} (write it as 'module:function'): {error}"
        ) from error
