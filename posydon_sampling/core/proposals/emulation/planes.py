"""Regression in few dimensions, by a plane through each point's nearest neighbours."""

import numpy as np
from scipy.spatial import KDTree

from posydon_tracks.common.arrays import Floats

NEIGHBOURS = 20  # [tuned]
JUMP = 0.15  # [tuned] A neighbour whose outputs differ so much from the nearest's went another way.
RIDGE = 1e-5  # Of a slope, in units of the neighbourhood; keeps the equations solvable.
CHUNK = 2048  # Points at a time; bounds the memory.
TINY = 1e-15


class LocalPlanes:
    """Predicts `outputs`, (k, m), from `inputs`, (k, d)."""

    def __init__(self, inputs: Floats, outputs: Floats) -> None:
        self._scales = np.subtract(*np.quantile(inputs, [0.75, 0.25], axis=0)) + TINY
        self._inputs, self._outputs = inputs / self._scales, outputs
        self._tree = KDTree(self._inputs)
        self._range = outputs.min(axis=0), outputs.max(axis=0)
        self._last = inputs[:0], (outputs[:0], outputs[:0])

    def __call__(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the outputs, and the scatter of the neighbours about the plane.

        A point that is known itself is left out, so that it is predicted no better than a new one.
        """
        if not np.array_equal(inputs, self._last[0]):  # Several callers ask about one batch.
            chunks = np.array_split(inputs / self._scales, -(-len(inputs) // CHUNK))
            outputs, scatter = map(np.concatenate, zip(*map(self._fit, chunks), strict=True))
            self._last = inputs.copy(), (outputs, scatter)
        outputs, scatter = self._last[1]
        return outputs.copy(), scatter

    def _fit(self, inputs: Floats) -> tuple[Floats, Floats]:
        distances, rows = self._tree.query(inputs, NEIGHBOURS + 1)
        reach = distances[:, -1:] + TINY
        known, is_known = self._outputs[rows], distances[:, :1] == 0
        nearest = np.where(is_known, known[:, 1], known[:, 0])
        jumps = ((known - nearest[:, None]) ** 2).sum(axis=2) / JUMP**2
        weights = (1.01 - (distances / reach) ** 2) ** 3 * (distances > 0) / (1 + jumps) ** 2 + TINY
        weights /= weights.sum(axis=1, keepdims=True)

        terms = np.ones((*rows.shape, 1 + inputs.shape[1]))
        terms[..., 1:] = (self._inputs[rows] - inputs[:, None]) / reach[..., None]
        weighted = (terms * weights[..., None]).swapaxes(1, 2)
        ridge = np.diag(np.r_[0, np.full(inputs.shape[1], RIDGE)])
        planes = np.linalg.solve(weighted @ terms + ridge, weighted @ known)
        scatter = np.sqrt(weights[:, None] @ (known - terms @ planes) ** 2)[:, 0]
        # A plane through few points fits them better than it predicts.
        scatter *= 1 + (terms.shape[2] * (weights**2).sum(axis=1, keepdims=True)) ** 2
        return planes[:, 0].clip(*self._range), scatter
