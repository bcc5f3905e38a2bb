"""Rows added to a run, so that its transfer rate moves the mass that the donor gave.

POSYDON's downsampling resolves the rate to about 10 dex, but keeps the masses exact. With the
added rows, the one rule of `tracks.between_rows` is right for the rate too.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    FED_BY_TRANSFER,
    LG_FAINT,
    LG_OVERFLOW,
    MASS_1,
    OFF,
    ON_ABOVE,
    OVERFLOWS,
    PERIOD,
    RATE,
    TIME,
    Kind,
    of_kind,
    positions,
)
from posydon_tracks.interpolation.grids.flicker import averaged_flicker
from posydon_tracks.interpolation.grids.mass_budget import MassBudget, likeliest_mass, mass_budget
from posydon_tracks.interpolation.grids.rate_curves import STEEP, rate_curve, shares_moved
from posydon_tracks.interpolation.tracks.between_rows import mass_moved, mean_rate
from posydon_tracks.interpolation.tracks.constrain import constrain

_BALANCED = 0.01  # a step whose rate moves its mass to within this share is left alone
_TELLING_LOSS = 0.1  # share of a run's transfer that may not go missing even where no row does


class _Layout(NamedTuple):
    switched: np.ndarray
    fed: np.ndarray
    surfaces: np.ndarray  # (2, 4): log R, L, Teff and the overflow of each star; -1 if absent


@lru_cache
def _layout(columns: tuple[str, ...]) -> _Layout:
    switched = np.flatnonzero(of_kind(columns, Kind.SWITCHED))
    fed = positions(columns, [name for name in FED_BY_TRANSFER if name in columns])
    surfaces = [
        positions(columns, [*(f"S{star}_log_{x}" for x in ("R", "L", "Teff")), OVERFLOWS[star - 1]])
        for star in (1, 2)
    ]
    return _Layout(switched, fed, np.array(surfaces))


def rebuild_transfer(
    track: np.ndarray, columns: Sequence[str], model_numbers: np.ndarray
) -> np.ndarray:
    """Return a run whose rate, straight in its logarithm between rows, moves the right mass.

    The run's own rows stay, but for those of a flickering rate. A rate below `LG_FAINT` is off.

    Parameters
    ----------
    track : (n_rows, n_columns) float64
        From `without_sentinels`, with increasing ages.
    columns : sequence of str
    model_numbers : (n_rows,) float64
        They tell where rows were dropped. With NaN, any step may lack some.
    """
    layout = _layout(tuple(columns))
    if track[:, RATE].max() > LG_FAINT:
        track, keep = averaged_flicker(track, columns)
        track, lacks_rows = track[keep], ~(np.diff(model_numbers[keep]) <= 1)
        steps, rows = _added_rows(track, lacks_rows, mass_budget(track, columns), layout)
        if len(rows):
            constrain(rows, np.arange(len(rows) + 1), columns)
            track = np.insert(track, steps + 1, rows, axis=0)
    track[track[:, RATE] < LG_FAINT, RATE] = OFF
    return track


@njit(cache=True, error_model="numpy")
def _added_rows(
    track: np.ndarray, lacks_rows: np.ndarray, budget: MassBudget, layout: _Layout
) -> tuple[np.ndarray, np.ndarray]:
    """Return the step of each new row, and the rows."""
    rate, given = track[:, RATE], budget.loss - budget.wind
    is_on = np.maximum(rate[1:], rate[:-1]) > LG_FAINT
    telling = _TELLING_LOSS * np.maximum(given[is_on], 0.0).sum()
    has_tail = np.any((rate > ON_ABOVE) & (rate < LG_FAINT))
    steps, rows = [], []
    for step in np.flatnonzero(is_on):
        before, after = track[step], track[step + 1]
        duration, lg_start, lg_end = after[TIME] - before[TIME], before[RATE], after[RATE]
        straight = mass_moved(duration, lg_start, lg_end)
        expected = duration * mean_rate(lg_start, lg_end)
        mass = likeliest_mass(given[step], budget.doubt[step], expected, abs(lg_end - lg_start))
        doubt, missing = budget.doubt[step], abs(mass - straight)
        # A rate that keeps every digit was held by the code, and hides no dip.
        is_held = lg_start == lg_end and mass < straight
        # Without Kolb's tail a rate can switch at a row; only missing mass tells that it did not.
        is_switch = straight == 0 and not has_tail and given[step] < 2 * doubt
        if is_held or is_switch or budget.loss[step] == 0:
            rebuild = False
        elif lacks_rows[step]:
            rebuild = missing > _BALANCED * mass or abs(lg_end - lg_start) > STEEP
        else:
            # In one step of a stellar code, the rate at one end moves the mass.
            at_an_end = min(abs(duration * 10**lg_start - mass), abs(duration * 10**lg_end - mass))
            rebuild = (at_an_end if straight > 0 else missing) > telling + 3 * doubt
        if rebuild:
            places, lg = rate_curve(lg_start, lg_end, mass / duration)
        elif ON_ABOVE < min(lg_start, lg_end) < LG_FAINT:  # where the tail of Kolb's scheme ends
            places = np.array([0.0, (LG_FAINT - lg_start) / (lg_end - lg_start), 1.0])
            lg, mass = np.array([lg_start, LG_FAINT, lg_end]), 0.0
        else:
            continue

        by_transfer = min(1.0, mass / budget.loss[step]) if budget.loss[step] > 0 else 0.0
        moved, latest = shares_moved(places, lg), before[TIME]
        for k in range(1, len(places) - 1):
            row = _row_between(
                before,
                after,
                places[k],
                moved[k - 1],
                by_transfer,
                lg[k],
                layout.surfaces[budget.donor[step]],
                layout,
            )
            least_step = 2e-14 * row[TIME] + 2e-4  # twice that of `make_increasing`
            if latest + least_step < row[TIME] < after[TIME] - least_step:
                latest = row[TIME]
                steps.append(step)
                rows.append(row)
    table = np.empty((len(rows), track.shape[1]))
    for k, row in enumerate(rows):
        table[k] = row
    return np.array(steps, dtype=np.int64), table


@njit(cache=True, error_model="numpy")
def _row_between(
    before: np.ndarray,
    after: np.ndarray,
    elapsed: float,
    moved: float,
    by_transfer: float,
    lg_rate: float,
    donor_surface: np.ndarray,
    layout: _Layout,
) -> np.ndarray:
    """Return the row after these shares of a step's time and of its transferred mass.

    The masses and the period follow the donor's loss, of which the transfer makes `by_transfer`.
    """
    row = before + elapsed * (after - before)
    for column in layout.switched:
        if min(before[column], after[column]) < ON_ABOVE:
            row[column] = OFF
    lost = elapsed + by_transfer * (moved - elapsed)
    for column in range(MASS_1, PERIOD + 1):
        row[column] = before[column] + lost * (after[column] - before[column])
    row[RATE] = lg_rate

    slow, fast = (before, after) if before[RATE] < after[RATE] else (after, before)
    # The donor's surface moves with its lobe, and towards or away from it with the rate.
    share = lost if before[RATE] < after[RATE] else 1 - lost
    if fast[RATE] - slow[RATE] > STEEP and slow[RATE] < LG_OVERFLOW:
        share = max(share, min(1.0, (lg_rate - slow[RATE]) / (fast[RATE] - slow[RATE])))
    for column in donor_surface[donor_surface >= 0]:
        row[column] = slow[column] + share * (fast[column] - slow[column])
    for column in layout.fed:
        start, end = 10 ** before[column], 10 ** after[column]
        start, end = max(start - 10 ** before[RATE], 0.0), max(end - 10 ** after[RATE], 0.0)
        most = 10 ** (min(fast[column], fast[RATE]) + max(lg_rate - fast[RATE], 0.0))
        row[column] = np.log10(
            max(start + elapsed * (end - start) + min(10**lg_rate, most), 10**OFF)
        )
    return row
