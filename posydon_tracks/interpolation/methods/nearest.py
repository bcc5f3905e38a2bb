"""The baseline: the nearest track of the predicted class, unchanged."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods.base import BlendedTracks, FittedArrays, TrackMethod

_MAX_VOTERS = 20
_N_SPLITS = 10
_HELD_OUT_SHARE = 0.1


class Nearest(TrackMethod):
    """Classifies by the k nearest nodes with inverse-square weights, and copies a track."""

    @classmethod
    def tune(cls, grid: Grid, space: Space) -> FittedArrays:
        """Choose k by Monte Carlo cross-validation."""
        points, labels = space.points(grid.initial), np.unique(grid.classes, return_inverse=True)[1]
        n_held = int(_HELD_OUT_SHARE * len(grid))
        most = min(_MAX_VOTERS, len(grid) - n_held)
        n_right = np.zeros(most)
        rng = np.random.default_rng(0)
        for _ in range(_N_SPLITS if n_held else 0):
            held, rest = np.split(rng.permutation(len(grid)), [n_held])
            votes = _votes(KDTree(points[rest]), labels[rest], points[held], most)
            n_right += (votes.cumsum(axis=1).argmax(axis=2) == labels[held, None]).sum(axis=0)
        return {"n_voters": np.array(n_right.argmax() + 1)}

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    def class_probabilities(self, initial: np.ndarray, points: np.ndarray) -> np.ndarray:
        votes = _votes(self.tree, self.labels, points, int(self.fitted["n_voters"])).sum(axis=1)
        return votes / votes.sum(axis=1, keepdims=True)

    def blend(self, initial: np.ndarray, points: np.ndarray, labels: np.ndarray) -> BlendedTracks:
        nodes = self.neighbours.nearest(points, labels, 4)[1]
        tracks = self.grid.tracks(nodes[:, 0])
        quality = self.lifetime_spread(nodes)
        return BlendedTracks(
            tracks.values, tracks.offsets, nodes[:, :1], np.ones((len(nodes), 1)), quality
        )

    def lifetime_spread(self, nodes: np.ndarray) -> np.ndarray:
        """Return the scatter in dex of the lifetimes of `nodes`, (n, k) with -1 for none."""
        lifetimes = np.log10(
            self.grid.times[self.grid.stops[nodes] - 1], where=nodes >= 0, out=np.zeros(nodes.shape)
        )
        return np.std(lifetimes, axis=1, where=nodes >= 0)


def _votes(tree: KDTree, labels: np.ndarray, points: np.ndarray, k: int) -> np.ndarray:
    """Return the vote of each of the k nearest nodes for each class, (n, k, n_classes)."""
    distances, nodes = tree.query(points, np.arange(1, k + 1))
    weights = np.maximum(distances, 1e-12) ** -2.0
    return weights[..., np.newaxis] * (labels[nodes, np.newaxis] == np.arange(labels.max() + 1))
