"""Making a blended track meet its lifetime, onset, time in overflow and transferred mass.

These totals are smoother across the grid than any single step, and so better predicted.
"""

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import LG_OVERFLOW, MASS_1, MASS_2, ON_ABOVE, RATE, TIME
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.shapes import (
    LIFETIME,
    ONSET,
    OVERFLOW_TIME,
    TRANSFERRED_MASS,
    before_onset,
)
from posydon_tracks.interpolation.methods.weights import NeighbourWeights
from posydon_tracks.interpolation.tracks.between_rows import (
    time_above,
    transfer_balance,
    transfer_totals,
)


@njit(cache=True, error_model="numpy")
def meet_totals(
    values: np.ndarray,
    offsets: np.ndarray,
    weighting: NeighbourWeights,
    balances: np.ndarray,
    highest_rate: float,
) -> None:
    """Turn the steps in the time column into ages and scale the transfer rate, in place.

    The rate's integral never departs further from the donor's loss than in the main neighbours,
    and the rate never exceeds the grid's highest.
    """
    for query, totals in enumerate(weighting.totals):
        track = values[offsets[query] : offsets[query + 1]]
        steps, rate = track[:, TIME].copy(), track[:, RATE].copy()
        mass_1, mass_2 = track[:, MASS_1].copy(), track[:, MASS_2].copy()
        least, most = _balance_range(weighting.nodes[query], weighting.weights[query], balances)
        onset = before_onset(np.cumsum(steps), rate)
        for _ in range(tuning.STRETCH_ROUNDS):
            _stretch(steps, rate, onset, totals)
            ages = np.cumsum(steps)
            shift = totals[TRANSFERRED_MASS] - np.log10(transfer_totals(ages, rate)[1] / mass_1[0])
            shift = shift if np.isfinite(shift) else 0.0
            balance = transfer_balance(ages, mass_1, mass_2, rate)
            if np.isfinite(balance):
                shift = min(most - balance, max(least - balance, shift))
            for row in range(len(rate)):
                if rate[row] > ON_ABOVE:
                    rate[row] = min(highest_rate, rate[row] + shift)
        for row in range(len(track)):
            track[row, TIME], track[row, RATE] = ages[row], rate[row]


@njit(cache=True)
def _balance_range(
    nodes: np.ndarray, weights: np.ndarray, balances: np.ndarray
) -> tuple[float, float]:
    """Return the range of the main nodes' balances; no bounds if one of them is far out itself."""
    least, most = np.inf, -np.inf
    for k, node in enumerate(nodes):
        if weights[k] >= tuning.MAIN_WEIGHT or k == 0:
            if not abs(balances[node]) < tuning.UNBALANCED:
                return -np.inf, np.inf
            least, most = min(least, balances[node]), max(most, balances[node])
    return least - tuning.BALANCE_MARGIN, most + tuning.BALANCE_MARGIN


@njit(cache=True, error_model="numpy")
def _stretch(steps: np.ndarray, rate: np.ndarray, onset: np.ndarray, totals: np.ndarray) -> None:
    """One Newton step to the least change in the logarithms of `steps` that meets three times.

    Long steps take most of it.
    """
    shares, misses = np.zeros((3, len(steps))), np.zeros(3)
    for row in range(1, len(steps)):
        shares[LIFETIME, row], shares[ONSET, row] = steps[row], steps[row] * onset[row]
        shares[OVERFLOW_TIME, row] = time_above(steps[row], rate[row - 1], rate[row], LG_OVERFLOW)
    for k in range(3):
        miss = np.log(10 ** totals[k] / shares[k].sum())
        misses[k] = miss if np.isfinite(miss) else 0.0
        shares[k] *= 1 / shares[k].sum() if np.isfinite(miss) else 0.0

    # Gram-Schmidt, so that each time is met without disturbing those before it.
    change, norms = np.zeros(len(steps)), np.empty(3)
    for k in range(3):
        slack = tuning.TIME_SLACK[k] * (shares[k] ** 2).sum() + 1e-7
        for earlier in range(k):
            overlap = (shares[k] * shares[earlier]).sum() / norms[earlier]
            shares[k] -= overlap * shares[earlier]
            misses[k] -= overlap * misses[earlier]
        norms[k] = (shares[k] ** 2).sum() + slack
        change += shares[k] * (misses[k] / norms[k])
    for row in range(len(steps)):
        steps[row] *= np.exp(min(tuning.LARGEST_STRETCH, max(-tuning.LARGEST_STRETCH, change[row])))
