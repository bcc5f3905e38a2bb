"""The method of Srivastava et al.: each quantity is aligned on its own by its changepoints."""

from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import Delaunay, QhullError

from posydon_tracks.common.physics.columns import (
    OFF,
    QUANTITIES,
    RATE,
    TIME,
    Kind,
    of_kind,
    positions,
)
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods.base import BlendedTracks, FittedArrays
from posydon_tracks.interpolation.methods.changepoint_search import blend_changepoints
from posydon_tracks.interpolation.methods.nearest import Nearest
from posydon_tracks.interpolation.tracks.between_rows import transfer_totals
from posydon_tracks.interpolation.tracks.measures import pointwise_errors
from posydon_tracks.interpolation.tracks.table import Tracks

_COUNTS_TRIED = (4, 8, 16, 32, 64)
_USUAL_COUNT = 32  # for the columns that the paper does not tune, and for thin classes
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 400
_SURFACE = ("log_R", "log_L", "log_Teff")
_SURFACE_POWERS = np.array([0.5, -0.25, 1.0])  # their sum with these factors is constant


class Changepoint(Nearest):
    """Blends changepoints with barycentric weights in one triangulation per class."""

    @classmethod
    def tune(cls, grid: Grid, space: Space) -> FittedArrays:
        """Choose, on held-out nodes, the number of changepoints per class and quantity, and
        which of each star's radius, luminosity and temperature follows from the other two."""
        names, labels = np.unique(grid.classes, return_inverse=True)
        fitted, points = super().tune(grid, space), space.points(grid.initial)
        counts = fitted["n_changepoints"] = np.full((len(names), len(grid.columns)), _USUAL_COUNT)
        derived = fitted["derived"] = np.zeros((len(names), 2), dtype=np.int64)

        held = grid.held_out(_HELD_OUT_SHARE, _MOST_HELD_OUT)
        rest = cls(grid.subset(~held), space, fitted)
        for label in np.unique(labels[held]):
            nodes = np.flatnonzero(held & (labels == label))
            true = grid.tracks(nodes).select([name for name in QUANTITIES if name in grid.columns])
            errors = rest._errors_by_count(true, *rest.vertices(points[nodes], labels[nodes]))
            counts[label, positions(grid.columns, true.columns[1:])] = np.take(
                _COUNTS_TRIED, errors.argmin(axis=0)
            )
            for star in (0, 1):
                surface = positions(true.columns[1:], [f"S{star + 1}_{x}" for x in _SURFACE])
                derived[label, star] = errors.min(axis=0)[surface].argmax()
        return fitted

    def _errors_by_count(self, true: Tracks, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the typical pointwise error in dex, (n_counts, n_quantities)."""
        errors = []
        for count in _COUNTS_TRIED:
            counts = np.full((len(true), len(true.columns)), count)
            predicted = self._blend_columns(true.columns, nodes, weights, counts)
            per_track = pointwise_errors(predicted, true).groupby(level=0).mean()
            errors.append(np.log10(per_track + 1e-9).mean().fillna(0))
        return np.array(errors)

    @cached_property
    def _triangulations(self) -> list[Delaunay | None]:
        return [_triangulate(self.points[members]) for members in self.neighbours.members]

    def vertices(self, points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return four nodes and their weights per point; outside the hull, the nearest alone."""
        nodes = self.neighbours.nearest(points, labels, 4)[1]
        weights = np.zeros(nodes.shape)
        weights[:, 0] = 1.0
        for label in set(labels.tolist()):
            if (triangulation := self._triangulations[label]) is None:
                continue
            asked = np.flatnonzero(labels == label)
            simplices = triangulation.find_simplex(points[asked])
            asked, simplices = asked[simplices >= 0], simplices[simplices >= 0]
            transform = triangulation.transform[simplices]
            three = np.einsum("nij,nj->ni", transform[:, :3], points[asked] - transform[:, 3])
            weights[asked] = np.column_stack([three, 1 - three.sum(axis=1)])
            nodes[asked] = self.neighbours.members[label][triangulation.simplices[simplices]]
        return nodes, _normalised(weights)

    def blend(self, initial: np.ndarray, points: np.ndarray, labels: np.ndarray) -> BlendedTracks:
        nodes, weights = self.vertices(points, labels)
        counts = self.fitted["n_changepoints"][labels]
        tracks = self._blend_columns(self.grid.columns, nodes, weights, counts)
        for star in (0, 1):
            surface = positions(tracks.columns, [f"S{star + 1}_{name}" for name in _SURFACE])
            if surface.min() >= 0:
                derived = np.repeat(self.fitted["derived"][labels, star], tracks.lengths)
                excess = tracks.values[:, surface] @ _SURFACE_POWERS - self.grid.log_teff_sun[star]
                rows = np.arange(len(derived))
                tracks.values[rows, surface[derived]] -= excess / _SURFACE_POWERS[derived]
        order = np.argsort(-weights, axis=1)
        nodes, weights = (np.take_along_axis(table, order, axis=1) for table in (nodes, weights))
        return BlendedTracks(
            tracks.values, tracks.offsets, nodes, weights, self.lifetime_spread(nodes)
        )

    def _blend_columns(
        self, columns: tuple[str, ...], nodes: np.ndarray, weights: np.ndarray, counts: np.ndarray
    ) -> Tracks:
        chosen = positions(self.grid.columns, columns)
        is_switched = of_kind(columns, Kind.SWITCHED)
        sets_ages = np.flatnonzero(np.isin(columns, QUANTITIES))
        tracks = [np.empty((0, len(columns)))]
        for own_nodes, own_weights, own_counts in zip(nodes, weights, counts, strict=True):
            used = own_weights > 0
            vertices = self.grid.tracks(own_nodes[used])
            if len(vertices) == 1:
                tracks.append(vertices.values[:, chosen])
                continue
            signals = vertices.values.T.take(chosen, axis=0)
            track = blend_changepoints(
                signals, vertices.offsets, own_weights[used], own_counts, is_switched, sets_ages
            )
            _move_no_more_than(vertices, track)
            tracks.append(track)
        return Tracks.from_rows(columns, np.concatenate(tracks), np.cumsum(list(map(len, tracks))))


class InverseDistanceChangepoint(Changepoint):
    """Blends the changepoints of the four nearest nodes by their inverse distance cubed."""

    def vertices(self, points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, nodes = self.neighbours.nearest(points, labels, 4)
        weights = np.maximum(distances, 1e-12) ** -3.0
        return nodes, _normalised(weights / weights[:, :1])


def _move_no_more_than(vertices: Tracks, track: np.ndarray) -> None:
    """Cap the rate, in place, so that it moves no more mass than in any vertex.

    Where one track's peak is averaged with another's plateau, it would move many times the star.
    """

    def moved(rows: np.ndarray, cap: float = np.inf) -> float:
        return transfer_totals(rows[:, TIME].copy(), np.minimum(rows[:, RATE], cap))[1]

    most = max(moved(rows) for rows in np.split(vertices.values, vertices.offsets[1:-1]))
    if moved(track) > most > 0:
        cap = brentq(lambda cap: moved(track, cap) - most, OFF, track[:, RATE].max())
        np.minimum(track[:, RATE], cap, out=track[:, RATE])


def _triangulate(points: np.ndarray) -> Delaunay | None:
    try:
        return Delaunay(points)
    except QhullError:  # too few points, or all in one plane
        return None


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = np.where(weights > 1e-9, weights, 0.0)
    return weights / weights.sum(axis=1, keepdims=True)
