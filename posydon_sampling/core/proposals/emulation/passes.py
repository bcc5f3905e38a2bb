"""What is known of how draws pass one observed system, and the tolerances that tighten on it."""

import numpy as np
from numpy.typing import NDArray

from posydon_sampling.core.approach import Approach
from posydon_sampling.core.picking import subsample
from posydon_sampling.core.proposals.emulation import tuning
from posydon_sampling.core.record import Record
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.weighted_sum import effective_size

LADDER = np.r_[0, np.geomspace(1e-4, 2, 36)]  # The tolerances to choose from.


def mismatch(offsets: Floats, drifts: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Return chi squared, and the log of the volume that it is spread over.

    The arrays are (k, n_measured). A history moves along its `drifts`, so an offset in that
    direction counts for less.
    """
    variances = variances + (tuning.BEND * drifts) ** 2
    along = 1 + (drifts**2 / variances).sum(axis=1)
    across = (offsets**2 / variances).sum(axis=1)
    chi_squared = across - (offsets * drifts / variances).sum(axis=1) ** 2 / along
    return chi_squared, (np.log(variances).sum(axis=1) + np.log(along)) / 2


class Passes:
    """The draws so far, with the `Approach` of those of the right kind.

    Attributes
    ----------
    of_kind, not_of_kind : int arrays
        Positions in the record.
    volumes : (k,) float
        Prior over proposal density where each draw was made.
    log_duration, offsets, drifts
        Of the draws `of_kind`.
    waypoints
        Of all draws.
    spread : (n_measured,) float
        How far the population lies from each measurement, in its errors.
    """

    def __init__(self, known: Record, target: int) -> None:
        approach = Approach.unpack(known.approach[:, target])
        self.waypoints = approach.waypoints
        is_of_kind = np.isfinite(approach.log_duration)
        self.of_kind, self.not_of_kind = np.flatnonzero(is_of_kind), np.flatnonzero(~is_of_kind)
        self.log_duration, self.offsets, self.drifts = (part[is_of_kind] for part in approach[:3])
        self.volumes = known.weights / known.shares
        self._volumes = self.volumes[is_of_kind]
        self.spread = np.sqrt(np.average(self.offsets**2, axis=0, weights=self._volumes))

    def tolerances(self) -> Floats:
        """Return the shares of `spread` to add to all errors, from the tightest to the widest.

        Enough draws meet the first for it to be learnt, and plain draws would meet the last.
        """
        wanted = min(tuning.NEAR_COUNT, len(self.of_kind) / 3)
        tight = next((t for t in LADDER if effective_size(self._nearness(t)) >= wanted), LADDER[-1])
        wanted = min(tuning.PRIOR_COUNT, self._volumes.sum() / 4)
        wide = next(
            (t for t in LADDER if self._volumes @ np.exp(-self._mismatch(t)[0] / 2) >= wanted),
            LADDER[-1],
        )
        wide = max(wide, tight)
        return np.array([tight, np.sqrt(wide * max(tight, wide / tuning.MIDDLE)), wide])

    def near(self, tolerance: float, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Return `size` draws that stand for all the ways found of meeting a `tolerance`."""
        return self.of_kind[subsample(np.sqrt(self.claims(tolerance)), size, rng)[0]]

    def claims(self, tolerance: float) -> Floats:
        """Return the posterior weight of each draw `of_kind` at a `tolerance`, up to a factor."""
        return self._nearness(tolerance) ** 2 * self._volumes

    def _mismatch(self, tolerance: float) -> tuple[Floats, Floats]:
        return mismatch(self.offsets, self.drifts, 1 + (tolerance * self.spread) ** 2)

    def _nearness(self, tolerance: float) -> Floats:
        """Return the square root of the likelihood with widened errors, up to a factor."""
        chi_squared, log_volume = self._mismatch(tolerance)
        logs = self.log_duration - chi_squared / 2 - log_volume
        return np.exp(np.maximum(logs - logs.max(), -200) / 2)
