"""The default method: one template track, moved towards its elastically aligned neighbours."""

import numpy as np

from posydon_tracks.common.physics.columns import BASIC_COLUMNS, OFF, OVERFLOWS, RATE
from posydon_tracks.interpolation.grids.encoding import decode
from posydon_tracks.interpolation.grids.grid import Grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods import tuning
from posydon_tracks.interpolation.methods.base import BlendedTracks, FittedArrays, TrackMethod
from posydon_tracks.interpolation.methods.blend import blend_tracks, column_limits
from posydon_tracks.interpolation.methods.classifier import Classifier
from posydon_tracks.interpolation.methods.shapes import TrackShapes, describe
from posydon_tracks.interpolation.methods.totals import meet_totals
from posydon_tracks.interpolation.methods.weights import weigh
from posydon_tracks.interpolation.tracks.lobes import keep_contact

_CONTACT_COLUMNS = (*BASIC_COLUMNS, "S1_log_R", "S2_log_R", *OVERFLOWS)


class Aligned(TrackMethod):
    """Blends like-shaped neighbours on one time axis, with weights of high order."""

    starts_exactly = True

    def __init__(self, grid: Grid, space: Space, fitted: FittedArrays) -> None:
        super().__init__(grid, space, fitted)
        for array in fitted.values():
            array.setflags(write=False)  # as when mapped from disk, so that one compilation serves
        self.shapes = TrackShapes(*(fitted[name] for name in TrackShapes._fields))
        self.highest_rate = float(fitted["highest_rate"])
        self.limits = column_limits(grid.columns)
        self.contact_columns = tuple(name for name in _CONTACT_COLUMNS if name in grid.columns)
        self.places = _with_companion_mass(self.points, grid.initial)
        self.classifier = Classifier(grid, self.labels, fitted)

    @classmethod
    def tune(cls, grid: Grid, space: Space) -> FittedArrays:
        labels = np.unique(grid.classes, return_inverse=True)[1]
        return {
            **Classifier.tune(grid, space, labels),
            "highest_rate": np.array(np.fmax.reduce(grid.stored[:, RATE], initial=OFF)),
            **describe(grid)._asdict(),
        }

    def class_probabilities(self, initial: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.classifier.probabilities(initial)

    def blend(self, initial: np.ndarray, points: np.ndarray, labels: np.ndarray) -> BlendedTracks:
        grid = self.grid
        distances, nodes = self.neighbours.nearest(points, labels, tuning.CANDIDATES)
        places, beyond = (
            _with_companion_mass(points, initial),
            distances[:, 0] - tuning.FURTHEST_TREND,
        )
        far = beyond > 0
        share = beyond[far, np.newaxis] / distances[far, :1]
        places[far] += share * (self.places[nodes[far, 0]] - places[far])
        weighting = weigh(places, nodes, self.places, self.shapes)
        templates = weighting.nodes[:, 0]
        offsets = np.concatenate([[0], np.cumsum(grid.stops[templates] - grid.starts[templates])])
        values = np.empty((offsets[-1], len(grid.columns)))
        blend_tracks(
            grid.times,
            grid.stored,
            grid.starts,
            grid.stops,
            self.shapes,
            weighting,
            self.limits,
            offsets,
            values,
        )
        decode(values, offsets, initial, grid.columns)
        unblended = grid.rows(templates, self.contact_columns)[0]
        keep_contact(values, grid.columns, unblended, self.contact_columns)
        meet_totals(values, offsets, weighting, self.shapes.balance, self.highest_rate)
        quality = weighting.quality + np.maximum(beyond, 0)
        return BlendedTracks(values, offsets, weighting.nodes, weighting.weights, quality)


def _with_companion_mass(points: np.ndarray, initial: np.ndarray) -> np.ndarray:
    """Add log M2 as a fourth coordinate: star 2 evolves by its mass, not by the mass ratio."""
    return np.concatenate([points, np.log10(initial[:, 1:2]) / tuning.LOG_MASS_UNIT], axis=1)
