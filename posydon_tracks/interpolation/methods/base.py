"""What every method provides, and the neighbour search that they share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.space import Space

FittedArrays = dict[str, np.ndarray]
"""What a method learns from a grid; it is saved with the model."""


class BlendedTracks(NamedTuple):
    """Tracks as a method makes them, before the constraints."""

    values: np.ndarray  # (n_rows, n_columns)
    offsets: np.ndarray  # (n + 1,)
    nodes: (
        np.ndarray
    )  # (n, k): the nodes behind each track, the one most like it first; -1 for none
    weights: np.ndarray  # (n, k): their weights, 0 for an unused place
    quality: np.ndarray  # (n,)


class TrackMethod(ABC):
    """A way of classifying binaries and of making their tracks.

    Classes are given as labels, which are positions in `class_names`. `points` are the
    coordinates of `Space` for the binaries' `initial` (M1, M2, P).
    """

    starts_exactly = False
    """Whether a track's first row has the binary's own masses and period."""

    def __init__(self, grid: Grid, space: Space, fitted: FittedArrays) -> None:
        self.grid = grid
        self.points = space.points(grid.initial)
        self.fitted = fitted
        self.class_names, self.labels = np.unique(grid.classes, return_inverse=True)
        self.neighbours = ClassNeighbours(self.points, self.labels)

    @classmethod
    @abstractmethod
    def tune(cls, grid: Grid, space: Space) -> FittedArrays:
        """Return what the method learns from the grid's own nodes."""

    @abstractmethod
    def class_probabilities(self, initial: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the probability of each class, (n, n_classes)."""

    @abstractmethod
    def blend(self, initial: np.ndarray, points: np.ndarray, labels: np.ndarray) -> BlendedTracks:
        """Make tracks for binaries of classes that have tracks."""


class ClassNeighbours:
    """Finds the nearest nodes of a given class."""

    def __init__(self, points: np.ndarray, labels: np.ndarray) -> None:
        self.members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        self.trees = [KDTree(points[members]) for members in self.members]

    def nearest(
        self, points: np.ndarray, labels: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return distances and nodes, each (n, k); a thin class is filled with inf and -1."""
        distances = np.full((len(points), k), np.inf)
        nodes = np.full((len(points), k), -1)
        for label in set(labels.tolist()):
            asked = labels == label
            members = self.members[label]
            n_found = min(k, len(members))
            apart, found = self.trees[label].query(points[asked], n_found)
            distances[asked, :n_found] = apart.reshape(-1, n_found)
            nodes[asked, :n_found] = members[found.reshape(-1, n_found)]
        return distances, nodes
