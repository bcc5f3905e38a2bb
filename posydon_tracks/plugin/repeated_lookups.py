"""Spare POSYDON's detached steps the look-ups and arrays that they repeat. No digit changes."""

from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

# The solver returns to the three times of its step until it converges, and to the step's start.
_TIMES_KEPT = 8
_COLUMNS_KEPT = 128  # two stars' whole tracks
# Their derivatives bound a number as in ``np.max([x, 0])``, which takes a seventh of the step.
_BOUNDING_MODULES = ("step_detached", "tides.default_tides", "winds.default_winds")


def _extreme(reduce: Callable[..., Any], pick: Callable[..., Any]) -> Callable[..., Any]:
    """Return numpy's `reduce`, but with no array made for two unequal numbers."""

    def extreme(values: Any, *args: Any, **kwargs: Any) -> Any:
        if type(values) is list and len(values) == 2 and not (args or kwargs):
            a, b = values
            kinds = type(a), type(b)
            if np.float64 in kinds and _NUMBERS.issuperset(kinds) and (a < b or a > b):
                return np.float64(pick(a, b))
        return reduce(values, *args, **kwargs)

    return extreme


_NUMBERS = {int, float, np.float64}
QUICK_NUMPY = ModuleType("numpy")
vars(QUICK_NUMPY).update(vars(np), max=_extreme(np.max, max), min=_extreme(np.min, min))


def remember_lookups(step: Any) -> None:
    """Make a loaded `detached_step` keep its latest look-ups in the single-star grids."""
    if "solve_ODEs" not in vars(step):
        step.solve_ODEs = partial(_solve_remembering, step.solve_ODEs)
    for grid in (step.track_matcher.grid_Hrich, step.track_matcher.grid_strippedHe):
        if "get" not in vars(grid):
            grid.get = lru_cache(_COLUMNS_KEPT)(grid.get)


def _solve_remembering(solve: Callable[..., Any], binary: Any, primary: Any, secondary: Any) -> Any:
    tracks = primary.interp1d, secondary.interp1d
    primary.interp1d, secondary.interp1d = map(lru_cache(_TIMES_KEPT), tracks)
    modules = [vars(import_module(f"posydon.binary_evol.DT.{name}")) for name in _BOUNDING_MODULES]
    try:
        for module in modules:
            module["np"] = QUICK_NUMPY
        return solve(binary, primary, secondary)
    finally:
        primary.interp1d, secondary.interp1d = tracks
        for module in modules:
            module["np"] = np
