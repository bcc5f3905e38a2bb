"""Coordinates in which an observed system's quantities are simple functions of the draw.

The orbit that the first supernova acts on depends on the birth alone, and every binary that gets
so far shows it, even one that is then disrupted. The orbit after it follows from the kick. All of
this only steers: a kick that is not Maxwellian, or an eccentric orbit, just makes it less precise.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from posydon_sampling.core.proposals.emulation.coordinates import EDGE, Chart, Features
from posydon_sampling.core.proposals.emulation.planes import NEIGHBOURS, LocalPlanes
from posydon_sampling.core.proposals.emulation.tuning import DOUBT_POWER
from posydon_sampling.core.proposals.tuning import ALWAYS_STEERED
from posydon_sampling.priors.kicked_orbit import Before, OrbitChart, kick_vector, new_orbit
from posydon_tracks.common.arrays import Floats

LEAST_KICK = 1e-3  # Over the orbital speed; a smaller one changes no orbit.
LOOSEST = 0.1  # The old separation over the new, below which an orbit counts as all but unbound.
# How much each feature is expected to matter, before anything is learnt
OF_ORBIT, OF_BIRTH, OF_FIRST_KICK, OF_UNLEARNT_KICK = 1.0, 0.4, 0.1, 0.6


class SupernovaFeatures(Features):
    """For points whose last `n_kick_dim` coordinates are kicks; see `targets.supernova`."""

    def __init__(self, points: Floats, waypoints: Floats, n_kick_dim: int) -> None:
        self._first, self._n_kicks = points.shape[1] - n_kick_dim, n_kick_dim // 4
        if np.isfinite(waypoints[:, 0]).any():
            self._n_kicks = min(self._n_kicks, int(np.nanmax(waypoints[:, 0])))
        self.exact = self._plain(points)
        self.guess = np.r_[np.ones(self._first), np.full(5 * self._n_kicks, OF_UNLEARNT_KICK)]

        self._planes, self._n_inputs = None, min(self._first, ALWAYS_STEERED)
        known = np.isfinite(waypoints[:, 1:]).all(axis=1) & (waypoints[:, 1:-1] > 0).all(axis=1)
        if self._n_kicks and known.sum() > 2 * NEIGHBOURS:
            before = waypoints[known, 1:]
            speeds = np.linalg.norm(kick_vector(points[known], self._first), axis=0)
            before[:, -1] = (before[:, -1] / speeds).clip(LEAST_KICK)
            self._planes = LocalPlanes(self.exact[known, : self._n_inputs], np.log(before))
            logs = self._planes(self.exact[:, : self._n_inputs])[0]
            logs[known] = np.log(before)
            self.exact = np.column_stack([self.exact, *self._after(points, logs)])
            self.guess[: self._first + 5] = [OF_BIRTH] * self._first + [OF_FIRST_KICK] * 5
            self.guess = np.r_[self.guess, np.full(5, OF_ORBIT)]

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        plain = self._plain(points)
        if self._planes is None:
            return plain, np.zeros(len(points))
        logs, errors = self._planes(plain[:, : self._n_inputs])
        return np.column_stack([plain, *self._after(points, logs)]), np.linalg.norm(
            errors, axis=1
        ) ** DOUBT_POWER

    def charts(self, columns: NDArray[np.intp]) -> list[Chart]:
        if self._planes is None or self._first not in columns:
            return [Chart(columns)]
        return [Chart(columns), OrbitChart(columns, self._first, self._before)]

    def _before(self, points: Floats) -> Before:
        assert self._planes is not None
        births = ndtri(points[:, : self._n_inputs].clip(EDGE, 1 - EDGE))
        return Before.of(self._planes(births)[0])

    def _plain(self, points: Floats) -> Floats:
        points = points.clip(EDGE, 1 - EDGE)
        columns = [ndtri(points[:, : self._first])]
        for first in self._first + 4 * np.arange(self._n_kicks):
            speed, azimuth, polar, anomaly = points[:, first : first + 4].T
            # In a circular orbit four azimuths have the same outcome, which then is learnt once.
            angle = 2 * np.pi * azimuth
            columns += [ndtri(speed), np.cos(2 * angle), np.sin(angle), polar, anomaly]
        return np.column_stack(columns)

    def _after(self, points: Floats, logs: Floats) -> list[Floats]:
        """Return both masses and the orbit after the kick, continued smoothly to unbound ones."""
        binding, rectum, _ = new_orbit(Before.of(logs), kick_vector(points, self._first))
        eccentricity = np.sqrt((1 - binding * rectum).clip(0, 2))
        widening = -np.log(np.maximum(binding, LOOSEST / (2 - binding.clip(max=LOOSEST) / LOOSEST)))
        periastron = logs[:, 0] + np.log(rectum.clip(LEAST_KICK) / (1 + eccentricity))
        return [logs[:, 2], logs[:, 3], logs[:, 0] + widening, eccentricity, periastron]
