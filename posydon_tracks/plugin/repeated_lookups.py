"""Spare POSYDON's detached steps the single-star look-ups that they repeat. No digit changes."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

# The solver returns to the three times of its step until it converges, and to the step's start.
_TIMES_KEPT = 8
_COLUMNS_KEPT = 128  # two stars' whole tracks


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
    try:
        return solve(binary, primary, secondary)
    finally:
        primary.interp1d, secondary.interp1d = tracks
