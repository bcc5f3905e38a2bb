"""From a grid file to the tracks of any binaries."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from posydon_tracks.common.arrays import row_ranges
from posydon_tracks.common.checks import require_known, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.physics.columns import MASS_1, PERIOD, TIME, other_star, positions
from posydon_tracks.interpolation.grids.final_values import FinalValues
from posydon_tracks.interpolation.grids.grid import NO_TRACK_CLASS, Grid
from posydon_tracks.interpolation.grids.psygrid import read_grid
from posydon_tracks.interpolation.grids.space import Space
from posydon_tracks.interpolation.methods import DEFAULT_METHOD, METHODS, method_class
from posydon_tracks.interpolation.methods.base import BlendedTracks, FittedArrays
from posydon_tracks.interpolation.methods.ends import FinalValueInterpolator
from posydon_tracks.interpolation.model.binaries import as_initial_values
from posydon_tracks.interpolation.model.file import read_model, write_model
from posydon_tracks.interpolation.tracks.constrain import constrain
from posydon_tracks.interpolation.tracks.pin import start_at
from posydon_tracks.interpolation.tracks.table import Tracks

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

BATCH_SIZE = 2048
MAX_RESULT_BYTES = 32 * 2**30
BEYOND_GRID_CLASS = "beyond_grid"
"""The class of binaries more than one spacing outside the grid's range; they get no track."""

POSYDON_CLASSES = ("no_MT", "stable_MT", "stable_reverse_MT", "unstable_MT", NO_TRACK_CLASS)
_NO_LABEL = -1


class TrackInterpolator:
    """Predicts whole tracks from one of POSYDON's binary grids.

    Make one with `fit` or `load`, which work out the `space` and the method's `fitted` arrays.

    Attributes
    ----------
    method : str
    grid : Grid
        The usable runs; ``grid.left_out`` counts the others by reason.
    """

    def __init__(self, grid: Grid, space: Space, method: str, fitted: FittedArrays) -> None:
        self.grid = grid
        self.space = space
        self.method = method
        self._method = method_class(method)(grid, space, fitted)
        self._labels = {str(name): label for label, name in enumerate(self._method.class_names)}
        self._with_tracks = self._method.class_names != NO_TRACK_CLASS
        self._a_node_without_track = np.argmin(grid.has_track)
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
        return cls(grid, space, method, method_class(method).tune(grid, space))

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
        write_model(path, self.grid, self.space, self.method, self._method.fitted)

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
        batch_size: int = BATCH_SIZE,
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

    def end_states(self, m1: ArrayLike, m2: ArrayLike, period: ArrayLike) -> "pd.DataFrame":
        """Return how each binary leaves the grid: what POSYDON's own interpolator would give.

        Parameters
        ----------
        m1, m2, period : float or (n,) array
            As for `predict`.

        Returns
        -------
        DataFrame
            A row per binary: the columns of `Tracks.to_oneline`, the track's last row,
            ``mt_history``, and each star's envelope data and remnants, such as
            ``S1_lambda_CE_30cent`` and ``S1_SN_MODEL_v2_01_mass``.
        """
        table = self.end_table(as_initial_values(m1, m2, period))
        warn_of_outsiders(table["outside_grid"].to_numpy(), table["interpolation_class"].to_numpy())
        return table

    def end_table(self, initial: np.ndarray) -> "pd.DataFrame":
        """Return the `end_states` of `initial`, valid rows of (M1, M2, P), without a warning."""
        import pandas as pd

        parts = []
        for batch in np.split(initial, range(BATCH_SIZE, len(initial), BATCH_SIZE)):
            tracks, final = self.evolve(batch)
            last_rows = dict(
                zip(self.columns, tracks.values[tracks.offsets[1:] - 1].T, strict=True)
            )
            parts.append(pd.DataFrame(dict(tracks.to_oneline()) | last_rows | final.columns()))
        return pd.concat(parts, ignore_index=True).rename_axis("binary_index")

    def evolve(self, initial: np.ndarray) -> tuple[Tracks, FinalValues]:
        """Return the tracks and final values of `initial`, valid rows of (M1, M2, P), unchecked."""
        ordered, swapped = self._in_grid_order(initial)
        tracks, moving, blend = self._tracks(ordered, None)
        if not self._method.starts_exactly:
            for k in np.flatnonzero(moving):
                rows = tracks.values[tracks.offsets[k] : tracks.offsets[k + 1]]
                rows[:] = start_at(rows, self.columns, ordered[k])
        last_rows = tracks.values[tracks.offsets[1:][moving] - 1]
        final = self._ends.predict(last_rows, blend.nodes, blend.weights)
        if not moving.all():
            final = self._with_still_binaries(final, moving, tracks.classes)
        if swapped.any():
            for table in (final.stars, final.remnants, final.remnant_types):
                table[swapped] = table[swapped, ::-1]
        return self._in_given_order(tracks, swapped), final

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

        initial = self._in_grid_order(as_initial_values(m1, m2, period))[0]
        points = self.space.points(initial)
        near = self.space.beyond_bounds(points) <= 1
        table = np.full((len(points), len(self._labels)), np.nan)
        table[near] = self._method.class_probabilities(initial[near], points[near])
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
            require_known(name, dict.fromkeys([*POSYDON_CLASSES, *self._labels]), "class")
        return np.repeat(names, n) if len(names) == 1 else names

    def _in_grid_order(self, initial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the binaries with their stars ordered as in the grid, and which were swapped."""
        swapped = (initial[:, 1] > initial[:, 0]) & self._is_symmetric
        return np.where(swapped[:, np.newaxis], initial[:, [1, 0, 2]], initial), swapped

    def _swapped(self, rows: np.ndarray) -> np.ndarray:
        return np.where(self._partners >= 0, rows[:, self._partners], np.nan)

    def _classify(
        self, initial: np.ndarray, points: np.ndarray, forced: np.ndarray | None
    ) -> np.ndarray:
        if forced is None:
            return self._method.class_probabilities(initial, points).argmax(axis=1)
        labels = np.array([self._labels.get(name, _NO_LABEL) for name in forced.tolist()], np.int64)
        absent = labels == _NO_LABEL
        if absent.any():
            chances = self._method.class_probabilities(initial[absent], points[absent])
            labels[absent] = np.where(self._with_tracks, chances, -1).argmax(axis=1)
        return labels

    def _blend(
        self, initial: np.ndarray, points: np.ndarray, forced: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, BlendedTracks]:
        """Return each binary's class, which binaries have a track, and those tracks."""
        near = self.space.beyond_bounds(points) <= 1
        labels = np.full(len(points), _NO_LABEL)
        labels[near] = self._classify(
            initial[near], points[near], None if forced is None else forced[near]
        )
        classes = np.where(near, self._method.class_names[labels], BEYOND_GRID_CLASS)
        if forced is not None:
            classes = np.where(forced == NO_TRACK_CLASS, forced, classes)
        moving = near & (classes != NO_TRACK_CLASS)
        return classes, moving, self._method.blend(initial[moving], points[moving], labels[moving])

    def _predict(self, given: np.ndarray, forced: np.ndarray | None) -> Tracks:
        initial, swapped = self._in_grid_order(given)
        return self._in_given_order(self._tracks(initial, forced)[0], swapped)

    def _in_given_order(self, tracks: Tracks, swapped: np.ndarray) -> Tracks:
        if swapped.any():
            rows = row_ranges(tracks.offsets[:-1][swapped], tracks.offsets[1:][swapped])[0]
            tracks.values[rows] = self._swapped(tracks.values[rows])
        return tracks

    def _tracks(
        self, initial: np.ndarray, forced: np.ndarray | None
    ) -> tuple[Tracks, np.ndarray, BlendedTracks]:
        """Return the tracks in the grid's order, which binaries move, and the blend of those."""
        points = self.space.points(initial)
        classes, moving, blend = self._blend(initial, points, forced)
        values, offsets = blend.values, blend.offsets
        if not moving.all():
            values, offsets = self._with_initial_rows(blend, moving, initial)
        constrain(values, offsets, self.columns, log_teff_sun=self.grid.log_teff_sun)

        quality = np.full(len(initial), np.nan)
        quality[moving] = blend.quality
        single = np.zeros(len(initial), dtype=bool)
        single[moving] = (blend.weights != 0).sum(axis=1) == 1
        flags = quality, single, self.space.is_outside(points), np.arange(len(initial))
        return Tracks(self.columns, values, offsets, classes, *flags), moving, blend

    @cached_property
    def _ends(self) -> FinalValueInterpolator:
        return FinalValueInterpolator(self.grid)

    def _with_still_binaries(
        self, found: FinalValues, moving: np.ndarray, classes: np.ndarray
    ) -> FinalValues:
        """Put empty values among the `found` ones for each binary that has no track."""
        histories = self.grid.final.mt_history
        final = FinalValues.none(len(moving), len(found.models), float)
        history = np.where(
            classes == NO_TRACK_CLASS, histories[self._a_node_without_track], b"None"
        )
        history = history.astype(np.promote_types(history.dtype, histories.dtype))
        final = FinalValues(final[0], history, *final[2:-2], *found[-2:])
        for table, values in zip(final[:-2], found, strict=False):
            table[moving] = values
        return final

    def _with_initial_rows(
        self, blend: BlendedTracks, moving: np.ndarray, initial: np.ndarray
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
