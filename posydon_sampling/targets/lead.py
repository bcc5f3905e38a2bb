"""How near its first supernova brings a binary to becoming an observed compact pair.

Few plain draws become a pair at all, but nearly every one shows the mass of its first remnant.
"""

import numpy as np

from posydon_sampling.targets.passage import Box
from posydon_tracks.analysis.columns import MASSES, SIMULATED_COLUMNS, TEXT_COLUMNS
from posydon_tracks.analysis.rows import Histories, Rows
from posydon_tracks.common.arrays import Floats, Mask

GRID = np.geomspace(1, 250, 140)  # In Msun: the masses of remnants, 4% apart.
# These two are on the scales of `Box.stretched`, where 0.01 is about 1%.
SLACK = 0.1  # For the spacing of `GRID`, and for what the remnant may still accrete.
FOR_AN_END = 0.1  # Added if the binary ends there, since another kick might have spared it.


class Lead:
    """Knows which masses one object of a pair can have, if the pair is to lie in the `box`."""

    def __init__(self, box: Box) -> None:
        masses = dict(zip(MASSES, np.reshape(np.meshgrid(GRID, GRID), (2, -1)), strict=True))
        no_text, no_number = (np.full(len(GRID) ** 2, nothing) for nothing in ("", np.nan))
        pairs = Rows(
            lambda name: masses.get(name, no_text if name in TEXT_COLUMNS else no_number),
            SIMULATED_COLUMNS,
        )
        excess = box.excess(np.array([pairs[name] for name in box.columns], float)[:, None])
        distances = np.nansum(excess, axis=0).reshape(len(GRID), -1)
        nearest = np.minimum(distances, distances.T).min(axis=0)
        self._distances = (nearest - nearest.min() - SLACK).clip(0)

    def __call__(self, rows: Histories, remnants: Floats, may_hit: Mask) -> Floats:
        """Return each binary's `Approach.lead`, given the masses of the first `remnants`.

        `may_hit` marks the rows after which a binary can still become a pair.
        """
        goes_on = np.zeros(len(remnants), bool)
        goes_on[rows.binary[may_hit & (rows["SN_number"] > 0)]] = True
        return np.interp(remnants, GRID, self._distances) + FOR_AN_END * ~goes_on
