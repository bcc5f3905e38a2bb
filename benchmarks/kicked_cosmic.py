"""COSMIC with the kicks among the dimensions, so that each point has one outcome."""

import numpy as np
from scipy.stats import maxwell

from posydon_sampling import cosmic_simulator
from posydon_sampling.cosmic_simulator import CosmicSimulator

KICK_SIGMA = 100.0  # km/s, for any remnant: COSMIC does not scale a speed that it is given.


class _Kicks:
    """Stands in for COSMIC's block of supernova settings, and puts the next kicks in it."""

    def __init__(self, block, kicks) -> None:
        vars(self).update(block=block, kicks=iter(kicks))

    def __setattr__(self, name, _) -> None:
        setattr(self.block, name, next(self.kicks))


class KickedCosmic(CosmicSimulator):
    """Points have 7 coordinates, with one kick for both stars, or 11, with one for each."""

    def histories(self, points) -> tuple[dict, np.ndarray, np.ndarray]:
        """Return the rows, whose each is, and which binaries failed."""
        speed, azimuth, polar, anomaly = np.stack([points[:, 3:7].T, points[:, -4:].T], axis=2)
        # As in POSYDON, the polar axis is the direction in which the star moves.
        along, across = 2 * polar - 1, 2 * np.sqrt(polar * (1 - polar))
        up, out = across * np.cos(2 * np.pi * azimuth), across * np.sin(2 * np.pi * azimuth)
        longitude = (np.degrees(np.arctan2(along, out)) + 360 * anomaly) % 360
        speed, latitude = maxwell.ppf(speed, scale=KICK_SIGMA), np.degrees(np.arcsin(up))
        kicks = np.stack([speed, latitude, longitude, 360 * anomaly, 0 * speed], axis=2)
        block, self._fortran.snvars = self._fortran.snvars, _Kicks(self._fortran.snvars, kicks)
        try:
            table, binary = self.evolve(points[:, :3], np.ones(len(points), np.int64))
        finally:
            self._fortran.snvars = block
        failed = np.bincount(binary, table["evol_type"] == cosmic_simulator.FAILURE, len(points))
        speeds = {f"S{star}_natal_kick_velocity": speed[binary, star - 1] for star in (1, 2)}
        return cosmic_simulator._as_history(table) | speeds, binary, failed > 0

    def __call__(self, points) -> dict:
        rows, binary, failed = self.histories(points)
        return {**self.targets.judge_many(rows, binary, len(points))._asdict(), "failed": failed}
