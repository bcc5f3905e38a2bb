"""The orbit that a binary's first supernova acts on, as the `Approach.waypoints` of its history."""

import numpy as np

from posydon_sampling.core.approach import N_WAYPOINTS
from posydon_tracks.analysis.columns import MASSES, STARS
from posydon_tracks.analysis.rows import Histories, run_starts
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.physics.constants import DAY, RSUN, separation_from_period
from posydon_tracks.common.physics.states import NS_OR_BH

_KICKS = tuple(f"{star}_natal_kick_velocity" for star in STARS)
_NEEDED = frozenset({*MASSES, *_KICKS, "S1_state", "S2_state", "orbital_period"})
REMNANT = 3  # Which of the waypoints is the mass of the remnant.
KILOMETRE = 1e5  # cm


def first_supernova(rows: Histories, eligible: Mask, n: int) -> Floats:
    """Return six numbers for each of `n` binaries, or NaN where they are not known.

    They are the most supernovae before an `eligible` row; the separation and total mass before
    the first; the masses of remnant and companion after it; and its kick over the orbital speed.
    """
    found = np.full((n, N_WAYPOINTS), np.nan)
    if not all(name in rows for name in _NEEDED):
        return found
    np.fmax.at(found[:, 0], rows.binary[eligible], rows["SN_number"][eligible])
    after = np.flatnonzero(rows["SN_number"] > 0)
    after = after[run_starts(rows.binary[after]) & ~rows.is_first[after]]
    star, each = 1 - rows.is_one_of("S1_state", NS_OR_BH)[after], np.arange(len(after))
    masses = np.array([rows[name] for name in MASSES], float)
    total, period = masses[:, after - 1].sum(axis=0), rows["orbital_period"][after - 1]
    kick = np.array([rows[name][after] for name in _KICKS], float)[star, each]
    with np.errstate(invalid="ignore", divide="ignore"):
        separation = separation_from_period(total, period)
        speed = 2 * np.pi * separation * RSUN / (period * DAY) / KILOMETRE
        values = separation, total, masses[star, after], masses[1 - star, after], kick / speed
    found[rows.binary[after], 1:] = np.column_stack(values)
    return found
