"""The Roche lobes at which a binary's first overflow moves from one stage of star 1 to the next.

Star 1 overflows at birth, on the main sequence, later or never, by whether its largest radius so
far reaches its lobe. So each border is a critical initial lobe that depends on M1, and a little on
the mass ratio, since winds widen the orbit. A run that stays inside its lobe through a stage
measures it: the critical lobe is its own, times the fullest that it gets. Every run bounds it.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from posydon_tracks.common.physics.columns import (
    BASIC_COLUMNS,
    DEPLETED,
    LG_OVERFLOW,
    OVERFLOWS,
    RATE,
    positions,
)
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.tracks.lobes import fillings, log_lobes

STAGES = ("birth", "main sequence", "whole life")

_BATCH = 2048


def fit_borders(grid: Grid, n_knots: int) -> np.ndarray:
    """Return the borders, (1 + 2 * len(STAGES), n_knots), for `stages_passed`.

    The first row is log M1 at the knots. Then come log10 of each critical lobe in Rsun and its
    slope in star 1's share of the mass, or NaN if all runs are on one side of it.
    """
    log_mass = np.log10(grid.initial[:, 0])
    knots = np.linspace(log_mass.min(), log_mass.max() + 1e-9, max(n_knots, 2))
    basis, lobes = _basis(grid.initial, knots), log_lobes(grid.initial)[:, 0]
    borders = [knots]
    for overflows, fullest in zip(*_stages(grid), strict=True):
        found = np.full(2 * len(knots), np.nan)
        if overflows.any() and not overflows.all():
            found = _fit(basis, lobes, overflows, fullest)
        borders += np.split(found, 2)
    return np.array(borders)


def stages_passed(initial: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Return through how many stages star 1 of each binary stays inside its lobe, (n,)."""
    log_mass, share = _variables(initial)
    curves = np.array([np.interp(log_mass, borders[0], curve) for curve in borders[1:]])
    return (log_lobes(initial)[:, 0] > curves[::2] + share * curves[1::2]).sum(axis=0)


def _variables(initial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.log10(initial[:, 0]), initial[:, 0] / (initial[:, 0] + initial[:, 1]) - 0.5


def _basis(initial: np.ndarray, knots: np.ndarray) -> sparse.csr_array:
    log_mass, share = _variables(initial)
    hats = np.column_stack([np.interp(log_mass, knots, unit) for unit in np.eye(len(knots))])
    return sparse.csr_array(np.hstack([hats, hats * share[:, np.newaxis]]))


def _stages(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return which nodes overflow by the end of each stage, and log10 of their fullest filling.

    Both are (n_stages, n). The filling is NaN where it measures nothing.
    """
    overflows = np.array([~grid.has_track, ~grid.has_track, grid.classes != "no_MT"])
    fullest = np.full(overflows.shape, np.nan)
    wanted = (*BASIC_COLUMNS, "S1_log_R", OVERFLOWS[0], "S1_center_h1")
    columns = tuple(name for name in wanted if name in grid.columns)
    told, hydrogen = positions(columns, wanted[-2:])
    with_tracks = np.flatnonzero(grid.has_track)
    for nodes in np.split(with_tracks, range(_BATCH, len(with_tracks), _BATCH)):
        rows, offsets = grid.rows(nodes, columns)
        filling = 1 + rows[:, told] if told >= 0 else fillings(rows, columns)[:, 0]
        is_over = (rows[:, RATE] > LG_OVERFLOW) | (told >= 0) & (filling > 1)
        filling, firsts = np.log10(np.where(is_over, np.nan, filling).clip(1e-9)), offsets[:-1]
        fullest[0, nodes] = filling[firsts]
        fullest[2, nodes] = np.maximum.reduceat(filling, firsts)
        if hydrogen >= 0:
            is_young = rows[:, hydrogen] > DEPLETED
            overflows[1, nodes] = np.logical_or.reduceat(is_over & is_young, firsts)
            fullest[1, nodes] = np.maximum.reduceat(np.where(is_young, filling, -np.inf), firsts)
    overflows[1] &= hydrogen >= 0
    return overflows, np.where(overflows | ~(fullest > -tuning.BORDER_REACH), np.nan, fullest)


def _fit(
    basis: sparse.csr_array, lobes: np.ndarray, overflows: np.ndarray, fullest: np.ndarray
) -> np.ndarray:
    """Return the coefficients of the smooth border that best meets bounds and measurements."""
    n_knots = basis.shape[1] // 2
    bend = np.diff(np.eye(n_knots), 2, axis=0) / tuning.BORDER_BEND
    prior = np.kron(np.eye(2), bend.T @ bend) + np.diag(
        np.repeat([1e-6, tuning.BORDER_WIDENING**-2], n_knots)
    )
    side, is_measured = np.where(overflows, 1.0, -1.0), np.isfinite(fullest)
    measured = np.where(is_measured, lobes + fullest, 0.0)

    def cost(scaled: np.ndarray, sharpness: float) -> tuple[float, np.ndarray]:
        coefficients, threshold = (
            scaled[:-1] * tuning.BORDER_SCATTER,
            scaled[-1] * tuning.BORDER_SCATTER,
        )
        border, pull = basis @ coefficients, prior @ coefficients
        margin = side * (border - lobes) / sharpness
        miss = is_measured * (border + threshold - measured) / tuning.BORDER_SCATTER
        robust = np.hypot(1, miss)
        total = np.logaddexp(0, -margin).sum() + robust.sum()
        total += (coefficients @ pull + (threshold / tuning.BORDER_THRESHOLD) ** 2) / 2
        force = miss / robust / tuning.BORDER_SCATTER
        slopes = basis.T @ (force - side * expit(-margin) / sharpness) + pull
        return total, np.append(
            slopes, force.sum() + threshold / tuning.BORDER_THRESHOLD**2
        ) * tuning.BORDER_SCATTER

    start = np.quantile(lobes, overflows.mean())
    found = np.append(np.repeat([start, 0.0], n_knots), 0.0) / tuning.BORDER_SCATTER
    for sharpness in tuning.BORDER_WIDTHS:
        found = minimize(cost, found, args=(sharpness,), jac=True, method="L-BFGS-B").x
    return found[:-1] * tuning.BORDER_SCATTER
