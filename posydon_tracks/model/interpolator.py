"""From a grid file to the tracks of any binaries."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from posydon_tracks.base.arrays import row_ranges
from posydon_tracks.base.checks import require_known, require_whole
from posydon_tracks.base.errors import InputError
from posydon_tracks.base.files import PathLike
from posydon_tracks.grids.grid import NO_TRACK_CLASS, Grid
from posydon_tracks.grids.psygrid import read_grid
from posydon_tracks.grids.space import Space
from posydon_tracks.methods import DEFAULT_METHOD, METHODS, method_class
from posydon_tracks.methods.base import Blend, Settings
from posydon_tracks.model.binaries import as_initial_values
from posydon_tracks.model.file import read_model, write_model
from posydon_tracks.physics.columns import MASS_1, PERIOD, TIME, other_star, positions
from posydon_tracks.tracks.constrain import constrain
from posydon_tracks.tracks.table import Tracks

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

MAX_RESULT_BYTES = 32 * 2**30
BEYOND_GRID_CLASS = "beyond_grid"
"""The class of binaries more than one spacing outside the grid's range; they get no track."""

_POSYDON_CLASSES = ("no_MT", "stable_MT", "stable_reverse_MT", "unstable_MT", NO_TRACK_CLASS)
_NO_LABEL = -1


class TrackInterpolator:
    """Predicts whole tracks from one of POSYDON's binary grids.

    Make one with `fit` or `load`, which work out the `space` and the method's `settings`.

    Attributes
    ----------
    method : str
    grid : Grid
        The usable runs; ``grid.left_out`` counts the others by reason.
    """

    def __init__(self, grid: Grid, space: Space, method: str, settings: Settings) -> None:
        self.grid = grid
        self.space = space
        self.method = method
        self._method = method_class(method)(grid, space.points(grid.initial), settings)
        self._labels = {str(name): label for label, name in enumerate(self._method.class_names)}
        self._with_tracks = self._method.class_names != NO_TRACK_CLASS
        self._mean_rows = np.mean((grid.stops - grid.starts)[grid.has_track])
        # Two stars, the first never the lighter: then the grid serves either order.
        self._is_symmetric = bool(space.uses_mass_ratio) and grid.has_two_stars
        self._partners = positions(grid.columns, [other_star(name) for name in grid.columns])

    @classmethod
    def fit(cls, grid: PathLike | Grid, method: str = DEFAULT_METHOD) -> "TrackInterpolator":
        """Read a grid and tune a method on its nodes.

        Parameters
        ----------
        grid : path
            A binary grid in POSYDON's HDF5 layout, such as ``HMS-HMS/1e+00_Zsun.h5``.
        method : {"aligned", "changepoint", "changepoint_idw", "nearest"}
            The default; the paper's with barycentric or inverse-distance weights; or the
            nearest track of the class.

        Returns
        -------
        TrackInterpolator
        """
        require_known(method, METHODS, "method")
        grid = grid if isinstance(grid, Grid) else read_grid(grid)
        space = Space.of(grid.initial)
        return cls(grid, space, method, method_class(method).tune(grid, space.points(grid.initial)))

    @classmethod
    def load(cls, path: PathLike) -> "TrackInterpolator":
        """Open the file at `path`, written by `save`. Its rows are mapped from disk, not read."""
        parts = read_model(path)
        try:
            return cls(*parts)
        except KeyError as error:
            raise InputError(f"The model {path} is damaged: it lacks {error}.") from error

    def save(self, path: PathLike) -> None:
        """Write the model to `path`, an HDF5 file that no longer needs the grid."""
        write_model(path, self.grid, self.space, self.method, self._method.settings)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the tracks, named as in POSYDON's history table."""
        return self.grid.columns

    def __repr__(self) -> str:
        size = f"{len(self.grid)} nodes, {len(self.columns)} columns"
        return f"<TrackInterpolator: {self.method}, {size}>"

    def predict(
        self,
        m1: ArrayLike,
        m2: ArrayLike,
        period: ArrayLike,
        classes: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
    ) -> Tracks:
        """Return the track of each binary, in the order given.

        A binary that overflows at birth (class ``initial_MT``), or lies more than one spacing
        outside the grid's range (``beyond_grid``), has only its initial row.

        Parameters
        ----------
        m1, m2 : float or (n,) array
            Initial masses in Msun. In a grid of two stars either may be the heavier; in a grid
            with a compact object that is `m2`.
        period : float or (n,) array
            Initial orbital period in days.
        classes : str or (n,) array, optional
            Interpolation classes to use in place of the model's own. For a class that the
            grid lacks, the likeliest class with tracks stands in.
        columns : sequence of str, optional
            The columns wanted besides ``time``; by default all.

        Returns
        -------
        Tracks
            Of n binaries, numbered from 0.
        """
        initial = as_initial_values(m1, m2, period)
        n_columns = len(self.columns) if columns is None else len(columns) + 1
        size = 8 * len(initial) * self._mean_rows * n_columns
        if size > MAX_RESULT_BYTES:
            raise InputError(
                f"These tracks would take {size / 2**30:.0f} GiB; the limit is "
                f"{MAX_RESULT_BYTES // 2**30}. Choose fewer columns or use predict_batches."
            )
        if columns is None:
            tracks = self._predict(initial, self._forced_classes(classes, len(initial)))
        else:
            batches = self.predict_batches(*initial.T, classes=classes)
            tracks = Tracks.concatenate([batch.select(columns) for batch in batches])
        if classes is None:
            warn_of_outsiders(tracks.outside_grid, tracks.classes)
        return tracks

    def predict_batches(
        self,
        m1: ArrayLike,
        m2: ArrayLike,
        period: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        batch_size: int = 2048,
    ) -> Iterator[Tracks]:
        """Yield the tracks of `predict` a batch at a time, for more than memory holds.

        Parameters
        ----------
        m1, m2, period, classes
            As for `predict`.
        batch_size : int
            Binaries in a batch.

        Yields
        ------
        Tracks
            Their ``binary_index`` runs on from batch to batch.
        """
        initial = as_initial_values(m1, m2, period)
        forced = self._forced_classes(classes, len(initial))
        batch_size = require_whole(batch_size, "batch_size", 1)
        for start in range(0, max(len(initial), 1), batch_size):
            part = slice(start, start + batch_size)
            tracks = self._predict(initial[part], None if forced is None else forced[part])
            yield replace(tracks, binary_index=tracks.binary_index + start)

    def class_probabilities(
        self, m1: ArrayLike, m2: ArrayLike, period: ArrayLike
    ) -> "pd.DataFrame":
        """Return the probability of each class.

        Parameters
        ----------
        m1, m2, period : float or (n,) array
            In Msun and days.

        Returns
        -------
        DataFrame, (n, n_classes)
            NaN for a binary beyond the grid.
        """
        import pandas as pd

        points = self.space.points(self._in_grid_order(as_initial_values(m1, m2, period))[0])
        near = self.space.beyond_bounds(points) <= 1
        table = np.full((len(points), len(self._labels)), np.nan)
        table[near] = self._method.class_probabilities(points[near])
        return pd.DataFrame(table, columns=list(self._labels)).rename_axis("binary_index")

    def neighbours(self, m1: float, m2: float, period: float) -> tuple[Tracks, np.ndarray]:
        """Return the grid tracks behind one binary's track.

        Parameters
        ----------
        m1, m2, period : float
            In Msun and days.

        Returns
        -------
        tracks : Tracks
            Of k nodes, the heaviest first.
        weights : (k,) float
            They sum to 1, and some may be negative.
        """
        initial, swapped = self._in_grid_order(as_initial_values(m1, m2, period))
        if len(initial) != 1:
            raise InputError(f"neighbours takes one binary, not {len(initial)}.")
        blend = self._blend(initial, self.space.points(initial), None)[2]
        nodes, weights = blend.nodes.ravel(), blend.weights.ravel()
        order = np.argsort(-np.abs(weights))[: np.count_nonzero(weights)]
        tracks = self.grid.tracks(nodes[order])
        if swapped[0]:
            tracks.values[:] = self._swapped(tracks.values)
        return tracks, weights[order]

    def _forced_classes(self, classes: ArrayLike | None, n: int) -> np.ndarray | None:
        if classes is None:
            return None
        names = np.atleast_1d(np.asarray(classes, dtype=str))
        if names.shape not in ((1,), (n,)):
            raise InputError(f"There are {n} binaries, but classes has shape {names.shape}.")
        for name in set(names.tolist()):
            require_known(name, dict.fromkeys([*_POSYDON_CLASSES, *self._labels]), "class")
        return np.repeat(names, n) if len(names) == 1 else names

    def _in_grid_order(self, initial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the binaries with their stars ordered as in the grid, and which were swapped."""
        swapped = (initial[:, 1] > initial[:, 0]) & self._is_symmetric
        return np.where(swapped[:, np.newaxis], initial[:, [1, 0, 2]], initial), swapped

    def _swapped(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self._partners >= 0, rows[:, self._partners], np.nan)

    def _classify(self, points: np.ndarray, forced: np.ndarray | None) -> np.ndarray:
        if forced is None:
            return self._method.class_probabilities(points).argmax(axis=1)
        labels = np.array([self._labels.get(name, _NO_LABEL) for name in forced.tolist()], np.int64)
        absent = labels == _NO_LABEL
        if absent.any():
            chances = self._method.class_probabilities(points[absent])
            labels[absent] = np.where(self._with_tracks, chances, -1).argmax(axis=1)
        return labels

    def _blend(
        self, initial: np.ndarray, points: np.ndarray, forced: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, Blend]:
        """Return each binary's class, which binaries have a track, and those tracks."""
        near = self.space.beyond_bounds(points) <= 1
        labels = np.full(len(points), _NO_LABEL)
        labels[near] = self._classify(points[near], None if forced is None else forced[near])
        classes = np.where(near, self._method.class_names[labels], BEYOND_GRID_CLASS)
        if forced is not None:
            classes = np.where(forced == NO_TRACK_CLASS, forced, classes)
        moving = near & (classes != NO_TRACK_CLASS)
        return classes, moving, self._method.blend(initial[moving], points[moving], labels[moving])

    def _predict(self, given: np.ndarray, forced: np.ndarray | None) -> Tracks:
        initial, swapped = self._in_grid_order(given)
        points = self.space.points(initial)
        classes, moving, blend = self._blend(initial, points, forced)
        values, offsets = blend.values, blend.offsets
        if not moving.all():
            values, offsets = self._with_initial_rows(blend, moving, initial)
        constrain(values, offsets, self.columns, log_teff_sun=self.grid.log_teff_sun)
        if swapped.any():
            rows = row_ranges(offsets[:-1][swapped], offsets[1:][swapped])[0]
            values[rows] = self._swapped(values[rows])

        quality = np.full(len(initial), np.nan)
        quality[moving] = blend.quality
        single = np.zeros(len(initial), dtype=bool)
        single[moving] = np.count_nonzero(blend.weights, axis=1) == 1
        outside = self.space.is_outside(points)
        return Tracks(
            self.columns, values, offsets, classes, quality, single, outside, np.arange(len(given))
        )

    def _with_initial_rows(
        self, blend: Blend, moving: np.ndarray, initial: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Put one row among the tracks for each binary that has none."""
        lengths = np.ones(len(moving), dtype=np.int64)
        lengths[moving] = np.diff(blend.offsets)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        values = np.empty((offsets[-1], len(self.columns)))
        values[np.repeat(moving, lengths)] = blend.values
        still = offsets[:-1][~moving]
        values[still] = np.nan
        values[still, TIME] = 0.0
        values[still, MASS_1 : PERIOD + 1] = initial[~moving]
        return values, offsets


def warn_of_outsiders(outside_grid: np.ndarray, classes: np.ndarray) -> None:
    """Log how many binaries lie outside the grid, if any do."""
    if outside_grid.any():
        logger.warning(
            "Outside the grid, and flagged outside_grid: %d of %d binaries, the first being number "
            "%d. More than a spacing away, and so with only an initial row: %d.",
            outside_grid.sum(),
            len(classes),
            outside_grid.argmax(),
            np.count_nonzero(classes == BEYOND_GRID_CLASS),
        )
