"""The course of the transfer rate within one step, given its ends and the mass that it moves.

The rate is ``low + (high - low) * s**power``, where s runs from 0 at the slower end to 1 at the
faster. If no power moves the mass, a parabola is added to its logarithm. The curve is returned
as knots, between which the logarithm is straight, and it is these that move the mass.
"""

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import LG_FAINT
from posydon_tracks.interpolation.tracks.between_rows import mean_rate

STEEP = 1.0
"""A rate that changes by more dex in a step needs knots, if only for the masses to follow it."""

_SLIGHT = 0.2  # one knot mends a straight rate that misses the mass by less
_RISE_AT_KNOTS = np.array([3e-5, 0.006, 0.1, 0.5])  # shares of high - low; masses need these too
_PARABOLA_KNOTS = np.array([0.2, 0.5, 0.8])
_LEAST_POWER = 0.7  # a fuller curve than this overshoots its faster end
_MOST_POWER = 1e9
_VISIBLE = 0.1  # a rise or a mass below this share of the slower end's needs no knot
_DEEPEST, _HIGHEST = -4.0, 4.0  # of the parabola, in dex
_N_HALVINGS = 24


@njit(cache=True, error_model="numpy")
def rate_curve(lg_start: float, lg_end: float, mean: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the knots, ends included, of a rate with this mean: shares of the step, and lg rates.

    One end at least is above `LG_FAINT`. Towards an end below it, the last knot is at that level.
    """
    lg_low, lg_high = min(lg_start, lg_end), max(lg_start, lg_end)
    if lg_high - lg_low < STEEP and abs(mean / mean_rate(lg_start, lg_end) - 1) < _SLIGHT:
        places = np.linspace(0, 1, 3)
        return places, _with_parabola(places, np.linspace(lg_start, lg_end, 3), mean)
    low, high = 10**lg_low if lg_low >= LG_FAINT else 0.0, 10**lg_high
    rises = _RISE_AT_KNOTS[_RISE_AT_KNOTS * (high - low) > max(_VISIBLE * low, 2 * 10**LG_FAINT)]
    most = min(_MOST_POWER, 1 + (high - low) / (_VISIBLE * low))

    below, above = np.log(_LEAST_POWER), np.log(most)
    for _ in range(_N_HALVINGS):
        power = np.exp((below + above) / 2)
        places, lg = _power_law(lg_low, low, high, rises, power)
        if _means(places, lg).sum() > mean:
            below = np.log(power)
        else:
            above = np.log(power)

    if abs(_means(places, lg).sum() / mean - 1) > 1e-3:
        extra = _PARABOLA_KNOTS[_PARABOLA_KNOTS**power * high > 10**LG_FAINT]
        places, lg = _power_law(lg_low, low, high, np.unique(np.append(rises, extra**power)), power)
        lg = _with_parabola(places, lg, mean)
    if lg_start > lg_end:
        return 1 - places[::-1], lg[::-1].copy()
    return places, lg


@njit(cache=True)
def shares_moved(places: np.ndarray, lg: np.ndarray) -> np.ndarray:
    """Return the share of a step's mass that has moved by each knot but the first."""
    moved = np.cumsum(_means(places, lg))
    return moved / moved[-1] if moved[-1] > 0 else places[1:]


@njit(cache=True)
def _power_law(
    lg_low: float, low: float, high: float, rises: np.ndarray, power: float
) -> tuple[np.ndarray, np.ndarray]:
    first = 1 if low > 0 else 2
    places, lg = np.zeros((2, first + len(rises) + 1))
    lg[0] = lg_low
    if low == 0:
        places[1], lg[1] = (10**LG_FAINT / high) ** (1 / power), LG_FAINT
    for k, rise in enumerate(rises):
        places[first + k], lg[first + k] = rise ** (1 / power), np.log10(low + (high - low) * rise)
    places[-1], lg[-1] = 1.0, np.log10(high)
    return places, lg


@njit(cache=True)
def _with_parabola(places: np.ndarray, lg: np.ndarray, mean: float) -> np.ndarray:
    parabola = np.where(lg > LG_FAINT, 4 * places * (1 - places), 0.0)
    below, above = _DEEPEST, _HIGHEST
    for _ in range(_N_HALVINGS):
        height = (below + above) / 2
        bent = np.maximum(lg + height * parabola, np.minimum(lg, LG_FAINT))
        if _means(places, bent).sum() > mean:
            above = height
        else:
            below = height
    return bent


@njit(cache=True)
def _means(places: np.ndarray, lg: np.ndarray) -> np.ndarray:
    """Return what each piece adds to the step's mean rate."""
    means = np.zeros(len(lg) - 1)
    for k in range(len(means)):
        if min(lg[k], lg[k + 1]) >= LG_FAINT:
            means[k] = (places[k + 1] - places[k]) * mean_rate(lg[k], lg[k + 1])
    return means
