"""How each binary passed an observed system, which the sampler learns to predict."""

from typing import NamedTuple

import numpy as np

from posydon_tracks.common.arrays import Floats

N_WAYPOINTS = 6
_N_SHARED = 2 + N_WAYPOINTS  # So many numbers come before those of each measured quantity.


class Approach(NamedTuple):
    """The part of each history that came nearest; NaN for a binary never of the right kind.

    Attributes
    ----------
    log_duration : (k,) float
        The natural logarithm of how many years that part lasts; 0 for an instant.
    offsets : (k, n_measured) float
        The mean over that time of each quantity less its measured value, in errors.
    drifts : (k, n_measured) float
        The standard deviation of each offset over that time; negative for one that falls.
    misses : (k, n_measured) float
        At the nearest moment, how far each quantity lies above (or, if negative, below) the
        range of a match, in its own unit. All are 0 for a hit.
    waypoints : (k, N_WAYPOINTS) float
        Values from earlier in the history, of any binary. Only the sampler's `Features` read them.
    lead : (k,) float
        How far any binary was, at that earlier stage, from the way to a match: 0 if it was on it,
        and NaN if that cannot be told.
    """

    log_duration: Floats
    offsets: Floats
    drifts: Floats
    misses: Floats
    waypoints: Floats
    lead: Floats

    @staticmethod
    def width(n_measured: int) -> int:
        """Return how many numbers `packed` has for each binary."""
        return _N_SHARED + 3 * n_measured

    def packed(self) -> Floats:
        """Return the array that a `Verdict` and a `Record` carry for one target, (k, width)."""
        by_quantity = np.stack(self[1:4], axis=2).reshape(len(self.offsets), -1)
        return np.column_stack([self.log_duration, self.lead, self.waypoints, by_quantity])

    @classmethod
    def unpack(cls, packed: Floats, n_measured: int | None = None) -> "Approach":
        """Undo `packed`, leaving out what pads the array to the width of another target."""
        waypoints, rest = packed[..., 2:_N_SHARED], packed[..., _N_SHARED:]
        if n_measured is None:
            n_measured = int(np.isfinite(rest).any(axis=0).sum()) // 3
        offsets, drifts, misses = (rest[..., first : 3 * n_measured : 3] for first in range(3))
        return cls(packed[..., 0], offsets, drifts, misses, waypoints, packed[..., 1])
