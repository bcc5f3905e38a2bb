"""Transfer that switches on and off from step to step, replaced by its running mean.

MESA does this where the true rate is below its least one, which POSYDON sets to 1e-10 Msun/yr.
"""

from collections.abc import Sequence

import numpy as np

from posydon_tracks.common.physics.columns import (
    FED_BY_TRANSFER,
    LG_FAINT,
    OFF,
    OVERFLOWS,
    RATE,
    TIME,
    positions,
)
from posydon_tracks.interpolation.grids.mass_budget import likeliest_mass, mass_budget
from posydon_tracks.interpolation.tracks.lobes import fillings
from posydon_tracks.interpolation.tracks.thinning import rows_to_keep

_LEAST_PAUSES = 4  # fewer in a row are separate episodes
_AT_THE_LOBE = -0.01  # the relative overflow above which a pause is no detachment
_PAUSES_AVERAGED = 6  # on each side of a row, at least
_MOST_WINDOWS = 20
_SPARE_ROWS = 0.02  # dex; the tolerance to which the averaged rows are thinned


def averaged_flicker(track: np.ndarray, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return a run with each flickering stretch averaged, and which of its rows to keep."""
    keep = np.ones(len(track), dtype=bool)
    is_on = track[:, RATE] >= LG_FAINT
    if np.count_nonzero(is_on[1:] > is_on[:-1]) < _LEAST_PAUSES:
        return track, keep
    overflows = track[:, [at for at in positions(columns, OVERFLOWS) if at >= 0]]
    overflows = overflows if overflows.size else fillings(track, columns) - 1
    averaged, budget = track.copy(), mass_budget(track, columns)
    for restarts in _flickering(is_on, np.fmax.reduce(overflows, axis=1, initial=-np.inf)):
        own = slice(restarts[0], restarts[-1] + 1)
        rows, restarts = averaged[own], restarts - restarts[0]
        ages, rate = rows[:, TIME], 10 ** rows[:, RATE]
        reach = max(_PAUSES_AVERAGED, len(restarts) // (2 * _MOST_WINDOWS))
        edges = restarts[
            np.linspace(0, len(restarts) - 1, max(2, len(restarts) // reach), dtype=int)
        ]
        # In MESA a row's rate is that of the step before it.
        per_step = budget.loss - budget.wind, budget.doubt**2, np.diff(track[:, TIME])
        measured, variance, steps = (part[own.start : own.stop - 1] for part in per_step)
        sums = np.add.reduceat([measured, variance, steps * rate[1:]], edges[:-1], axis=1)
        moved = [likeliest_mass(mass, np.sqrt(square), given) for mass, square, given in sums.T]
        middles = (ages[edges[1:]] + ages[edges[:-1]]) / 2
        rows[:, RATE] = np.interp(ages, middles, np.log10(moved / np.diff(ages[edges])))
        _follow_mean_rate(rows, columns, is_on[own], rate)
        keep[own] = rows_to_keep(rows, columns, _SPARE_ROWS)
    return averaged, keep


def _flickering(is_on: np.ndarray, overflow: np.ndarray) -> list[np.ndarray]:
    """Return for each flickering stretch its first row and those on which the rate returns."""
    on = np.flatnonzero(is_on)
    gaps = np.flatnonzero(np.diff(on) > 1)
    stretches: list[list[int]] = [[]]
    for before, after in zip(on[gaps].tolist(), on[gaps + 1].tolist(), strict=True):
        least = overflow[before + 1 : after].min()
        if least > _AT_THE_LOBE or (least == -np.inf and after - before == 2):
            stretches[-1] += [after] if stretches[-1] else [before, after]
        else:
            stretches.append([])
    return [np.array(rows) for rows in stretches if len(rows) > _LEAST_PAUSES]


def _follow_mean_rate(
    rows: np.ndarray, columns: Sequence[str], was_on: np.ndarray, old_rate: np.ndarray
) -> None:
    """Give the overflow, and all that the transfer feeds, values to match the mean rate."""
    ages = rows[:, TIME]
    for at, name in enumerate(columns):
        if name in OVERFLOWS:
            rows[:, at] = np.interp(ages, ages[was_on], rows[was_on, at])
        elif name in FED_BY_TRANSFER:
            flow = 10 ** rows[:, at]
            fed = np.minimum(flow, old_rate)
            share = np.interp(ages, ages[was_on], (fed / old_rate)[was_on])
            rows[:, at] = np.log10(np.maximum(flow - fed + share * 10 ** rows[:, RATE], 10**OFF))
