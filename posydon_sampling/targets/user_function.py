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
from posydon_tracks.common.physics.states import BOUND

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
            history = rows.alike(partial(rows.of, part), rows.names)
            passed[part] = answer = self._answer(history, part.stop - part.start)
            if history.has_read("accretor_number") and self._wants_unbound_donor(history, answer):
                raise FunctionError(
                    f"The target's function {self.name} asks for the donor or accretor of an "
                    "unbound pair, which has neither. Use CO_companion_* and CO_*."
                )
        return passed

    def _answer(self, history: Rows, n_rows: int) -> np.ndarray:
        try:
            answer = np.asarray(self._function(history))
        except TimeOrderError:
            raise
        except Exception as error:
            raise FunctionError(
                f"The target's function {self.name} raised {type(error).__name__}: {error}"
            ) from error
        if not np.can_cast(answer.dtype, self.dtype) or answer.shape not in ((), (n_rows,)):
            raise FunctionError(
                f"The target's function {self.name} must return one {self.returns}, or one "
                f"per row, and returned {answer.dtype} of shape {answer.shape}."
            )
        return answer

    def _wants_unbound_donor(self, history: Rows, answer: np.ndarray) -> bool:
        """Say whether a pair would pass if it had those roles, and only because it is unbound."""
        unbound = (history["CO_number"] > 0) & ~history.is_one_of("state", BOUND)
        if self.dtype is not bool or not unbound.any():
            return False
        with_roles, as_bound = (history.alike(history.__getitem__, history.names) for _ in range(2))
        number = np.where(unbound, history["CO_number"], history["accretor_number"])
        with_roles["accretor_number"] = number
        as_bound["state"] = np.where(unbound, "detached", history["state"])
        gained = self._answer(with_roles, len(unbound)) & ~answer
        return bool(gained.any() and (gained & ~self._answer(as_bound, len(unbound))).any())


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
