"""The space of initial conditions, in which one unit is about one spacing of the grid."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

_ON_THE_EDGE = 1e-6
_LEAST_SPACING = 0.01  # an axis that spans less has one value, which winds may have blurred
_BLUR = 0.1  # spacings


@dataclass(frozen=True, eq=False)
class Space:
    """Coordinates (log M1, q or log M2, log P) for one grid, and the grid's outline.

    Attributes
    ----------
    uses_mass_ratio : bool
    spacing : (3,) float
        The unit of each coordinate.
    bounds : (2, 3) float
        The least and greatest coordinates of the nodes.
    faces : (n_faces, 4) float
        Outward normals and offsets of their convex hull.
    """

    uses_mass_ratio: np.ndarray
    spacing: np.ndarray
    bounds: np.ndarray
    faces: np.ndarray

    @classmethod
    def of(cls, initial: np.ndarray) -> "Space":
        """Work out the space from the nodes' (M1, M2, P), shape (n, 3)."""
        uses_mass_ratio = _uses_mass_ratio(initial)
        points = _unscaled(initial, uses_mass_ratio)
        spacing = _spacing(points)
        points /= spacing
        bounds = np.array([points.min(axis=0), points.max(axis=0)])
        is_flat = bounds[1] - bounds[0] < 1 - _ON_THE_EDGE
        bounds += np.outer([-_BLUR, _BLUR], is_flat)
        faces = np.empty((0, 4)) if is_flat.any() else _faces(points)
        return cls(np.array(uses_mass_ratio), spacing, bounds, faces)

    def points(self, initial: np.ndarray) -> np.ndarray:
        """Return the coordinates, (n, 3), of binaries with these (M1, M2, P)."""
        return _unscaled(initial, bool(self.uses_mass_ratio)) / self.spacing

    def beyond_bounds(self, points: np.ndarray) -> np.ndarray:
        """Return by how many spacings each point misses the range of the grid, at worst."""
        return np.maximum(self.bounds[0] - points, points - self.bounds[1]).max(axis=1)

    def is_outside(self, points: np.ndarray) -> np.ndarray:
        """Return which points lie outside the convex hull of the nodes."""
        outside = self.beyond_bounds(points) > _ON_THE_EDGE
        for start in range(0, len(points), 4096):
            heights = points[start : start + 4096] @ self.faces[:, :3].T + self.faces[:, 3]
            outside[start : start + 4096] |= (heights > _ON_THE_EDGE).any(axis=1)
        return outside


def _unscaled(initial: np.ndarray, uses_mass_ratio: bool) -> np.ndarray:
    points = np.log10(initial)
    if uses_mass_ratio:
        points[:, 1] = initial[:, 1] / initial[:, 0]
    return points


def _uses_mass_ratio(initial: np.ndarray) -> bool:
    """The second axis is whichever of q and M2 was laid out more independently of M1."""
    log_m1, log_m2 = np.log(initial[:, :2]).T
    if np.any(log_m2 > log_m1 + 0.01):
        return False
    centred = log_m1 - log_m1.mean()
    return bool(abs(centred @ (log_m2 - log_m1)) <= abs(centred @ log_m2))


def _spacing(points: np.ndarray) -> np.ndarray:
    """The typical gap along each axis, widened where points are scattered, not on a lattice."""
    gaps = np.diff(np.sort(points, axis=0), axis=0)
    extent = gaps.sum(axis=0)
    flat = extent < _LEAST_SPACING
    n_steps = np.where(flat, 1.0, extent**2 / np.maximum((gaps**2).sum(axis=0), 1e-300))
    while n_steps.prod() > 1.5 * len(points):
        n_steps = np.minimum(n_steps, 0.98 * n_steps.max())
    return np.maximum(extent / n_steps, _LEAST_SPACING)


def _faces(points: np.ndarray) -> np.ndarray:
    if np.linalg.matrix_rank(points - points[0], tol=1e-6) < 3:
        return np.empty((0, 4))
    return np.unique(ConvexHull(points).equations.round(9), axis=0)
