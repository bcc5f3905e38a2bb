"""What a draw of the adaptive method will be worth, which sets each generation's share.

A forecast that is too hopeful leaves the estimate to the last few generations. The constants
come from the gains measured on the frozen COSMIC targets and on the analytic ones.
"""

import numpy as np

from posydon_sampling.draws.record import NARROW_HITS, Record
from posydon_sampling.proposals.base import SMALLEST_GENERATION
from posydon_sampling.proposals.lessons import STALE_TRUST
from posydon_tracks.base.arrays import Floats

DRAWS_PER_GAIN = 500  # With this many more to learn from, a draw is worth one more prior draw.
SLOW_GAIN = 0.25  # Over the rate. No gain can exceed 1/rate, so growth slows from here on...
SLOW_POWER = 0.3  # ...to this power of the number of draws.
HITS_TO_GAIN = 3  # A run that ends with fewer learns nothing, so its draws count equally.
HITS_TO_ARRIVE = 10  # With this many, the draws have closed in on a narrow target.
WORTH_ON_THE_WAY = 0.01  # Of a draw made before that; it has next to no chance of a hit.


def forecast_worth(known: Record, n: int, positions: Floats) -> Floats:
    """Return what a draw at each position of a run of `n` is worth, in prior draws."""
    n_stale = np.count_nonzero(known.stale)
    n_made = len(known) - n_stale
    prior_hits = (known.weights / known.shares) @ known.hits
    rate = (prior_hits.min() + 1) / (len(known) + SMALLEST_GENERATION)
    final_hits = known.hits.sum(axis=0).min() + rate * (n - n_made)
    learnt_from = positions if final_hits >= HITS_TO_GAIN else np.minimum(positions, n_made)
    gain = (learnt_from + STALE_TRUST * n_stale) / DRAWS_PER_GAIN
    slow = SLOW_GAIN * (1 / rate - 1)
    worth = 1 + np.minimum(gain, slow ** (1 - SLOW_POWER) * gain**SLOW_POWER)

    is_narrow = (prior_hits < NARROW_HITS) & np.isfinite(known.closeness).any(axis=0)
    if is_narrow.any():
        worth[positions < _arrival(known, is_narrow, n)] *= WORTH_ON_THE_WAY
    return worth


def _arrival(known: Record, is_narrow: np.ndarray, n: int) -> float:
    """Return the position from which near misses have led, or will lead, to the narrow targets."""
    hits = known.hits[~known.stale][:, is_narrow]
    arrival = np.count_nonzero(hits.cumsum(axis=0).min(axis=1) < HITS_TO_ARRIVE)
    if arrival == len(hits):
        arrival += 1
    # A target that is never reached must not cost the others more than half of their draws.
    return arrival if is_narrow.all() else min(arrival, n / 2)
