"""What a draw of the adaptive method will be worth, which sets each generation's share.

A forecast that is too hopeful leaves the estimate to the last few generations.
"""

import numpy as np

from posydon_sampling.core.proposals import tuning
from posydon_sampling.core.proposals.base import SamplingMethod
from posydon_sampling.core.proposals.importance import Importance
from posydon_sampling.core.record import NARROW_HITS, Record
from posydon_tracks.common.arrays import Floats


def forecast_efficiency(known: Record, positions: Floats, method: SamplingMethod) -> Floats:
    """Return what a draw at each position of a run is worth, in prior draws."""
    n, n_stale = method.n, np.count_nonzero(known.stale)
    n_made = len(known) - n_stale
    prior_hits = (known.weights / known.shares) @ known.hits
    rate = (prior_hits.min() + 1) / (len(known) + tuning.SMALLEST_GENERATION)
    final_hits = known.hits.sum(axis=0).min() + rate * (n - n_made)
    learnt_from = positions if final_hits >= tuning.HITS_TO_GAIN else np.minimum(positions, n_made)
    gain = (learnt_from + method.stale_trust * n_stale) / tuning.DRAWS_PER_GAIN
    for target in range(known.hits.shape[1]):  # Unequal hits leave more to gain.
        if importance := Importance.of(known, target):
            equal_hits = importance.effective_hits(known.weights / known.shares)
            rate = min(rate, (equal_hits + 1) / (len(known) + tuning.SMALLEST_GENERATION))
    slow = tuning.SLOW_GAIN * (1 / rate - 1)
    efficiency = 1 + np.minimum(gain, slow ** (1 - tuning.SLOW_POWER) * gain**tuning.SLOW_POWER)

    is_narrow = (prior_hits < NARROW_HITS) & np.isfinite(known.closeness).any(axis=0)
    is_narrow[list(method.observed)] = True
    if is_narrow.any():
        efficiency[positions < _arrival(known, is_narrow, n)] *= tuning.WORTH_ON_THE_WAY
    return efficiency


def _arrival(known: Record, is_narrow: np.ndarray, n: int) -> float:
    """Return the position from which near misses have led, or will lead, to the narrow targets."""
    hits = known.hits[~known.stale][:, is_narrow]
    arrival = np.count_nonzero(hits.cumsum(axis=0).min(axis=1) < tuning.HITS_TO_ARRIVE)
    if arrival == len(hits):
        arrival += 1
    # A target that is never reached must not cost the others more than half of their draws.
    return float(arrival) if is_narrow.all() else min(float(arrival), n / 2)
