"""The mass that moved between two rows of a run: the donor's loss, less its wind."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    LG_FAINT,
    MASS_1,
    MASS_2,
    OVERFLOWS,
    RATE,
    TIME,
    positions,
)
from posydon_tracks.interpolation.tracks.between_rows import mean_rate, transfer_totals

# The doubt in a step's wind: shares of its change from end to end, and of its mean.
_DOUBT_OF_CHANGE, _DOUBT_OF_WIND = 0.3, 0.3
_MASS_ROUNDING = 2e-7  # single precision
# The doubt in the ln of the mass that a straight rate would move, and more per dex of its change.
_DOUBT_OF_CHORD, _DOUBT_PER_DEX = 0.2, 0.3
_N_TRIED = 48


class MassBudget(NamedTuple):
    """Per step between two rows; masses are in Msun."""

    donor: np.ndarray  # 0 or 1
    loss: np.ndarray  # the donor's, with its wind
    wind: np.ndarray
    doubt: np.ndarray  # the standard error of loss - wind


@lru_cache
def _layout(columns: tuple[str, ...]) -> np.ndarray:
    return positions(columns, ["S1_lg_wind_mdot", "S2_lg_wind_mdot", *OVERFLOWS]).reshape(2, 2)


def mass_budget(track: np.ndarray, columns: Sequence[str]) -> MassBudget:
    """Return the budget of each step of a run."""
    return MassBudget(*_mass_budget(track, _layout(tuple(columns))))


def imbalance(track: np.ndarray, columns: Sequence[str]) -> float:
    """Return the gap in dex between what a track's rate moves and its donor's loss less its wind.

    It is NaN unless that loss is over a hundredth of star 1.
    """
    budget, rate = mass_budget(track, columns), track[:, RATE].copy()
    given = (budget.loss - budget.wind)[np.maximum(rate[1:], rate[:-1]) > LG_FAINT].sum()
    if not given > 0.01 * track[0, MASS_1]:
        return np.nan
    with np.errstate(divide="ignore"):
        return abs(np.log10(transfer_totals(track[:, TIME].copy(), rate)[1] / given))


@njit(cache=True, error_model="numpy")
def _mass_budget(track: np.ndarray, layout: np.ndarray) -> tuple:
    winds, overflows = layout
    n = len(track) - 1
    steps = track[1:, TIME] - track[:-1, TIME]
    losses = track[:-1, MASS_1 : MASS_2 + 1] - track[1:, MASS_1 : MASS_2 + 1]
    blown, change = np.zeros((2, n, 2))
    for star in range(2):
        if winds[star] >= 0:
            for k in range(n):
                start, end = 10 ** track[k, winds[star]], 10 ** track[k + 1, winds[star]]
                typical = mean_rate(track[k, winds[star]], track[k + 1, winds[star]])
                blown[k, star], change[k, star] = typical * steps[k], abs(end - start) * steps[k]
        else:
            blown[:, star] = change[:, star] = _detached_wind(track, losses[:, star], steps)

    donor, loss, wind, doubt = np.zeros(n, np.int64), np.empty(n), np.empty(n), np.empty(n)
    for k in range(n):
        faster = track[k] if track[k, RATE] > track[k + 1, RATE] else track[k + 1]
        if overflows.min() >= 0 and np.isfinite(faster[overflows[0]] + faster[overflows[1]]):
            donor[k] = faster[overflows[1]] > faster[overflows[0]]
        else:
            donor[k] = losses[k, 1] - blown[k, 1] > max(losses[k, 0] - blown[k, 0], 0.0)
        star = donor[k]
        loss[k], wind[k] = losses[k, star], blown[k, star]
        doubt[k] = _DOUBT_OF_CHANGE * change[k, star] + _DOUBT_OF_WIND * wind[k]
        doubt[k] += _MASS_ROUNDING * faster[MASS_1 + star]
    return donor, loss, wind, doubt


@njit(cache=True)
def _detached_wind(track: np.ndarray, losses: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """In a grid without winds, take each step's from the slower of the detached steps around it."""
    rates = np.full((2, len(steps)), np.inf)
    for side in range(2):
        latest = np.inf
        for k in range(len(steps)):
            at = len(steps) - 1 - k if side else k
            if max(track[at, RATE], track[at + 1, RATE]) < LG_FAINT:
                latest = max(losses[at], 0.0) / steps[at]
            rates[side, at] = latest
    slower = np.minimum(rates[0], rates[1])
    return np.where(slower < np.inf, slower, 0.0) * steps


@njit(cache=True, error_model="numpy")
def likeliest_mass(measured: float, doubt: float, expected: float, dex: float = 0.0) -> float:
    """Return the mass moved, from the budget's figure and the one `expected` from the rates.

    These change by `dex` in the step. The budget wins unless the wind drowns it, since the
    expectation has a heavy tail.
    """
    bound = max(measured, min(0.1 * doubt, expected))
    spread = _DOUBT_OF_CHORD + _DOUBT_PER_DEX * min(dex, 5.0)
    best, least = expected, np.inf
    for k in range(_N_TRIED + 1):
        departure = np.log(bound / expected) * k / _N_TRIED
        mass = expected * np.exp(departure)
        cost = ((mass - measured) / doubt) ** 2 + 4 * np.log1p((departure / spread) ** 2)
        if cost < least:
            best, least = mass, cost
    return best
