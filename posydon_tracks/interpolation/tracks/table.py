"""The time series of many binaries, held in one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from posydon_tracks.common.arrays import row_ranges
from posydon_tracks.common.checks import require_known
from posydon_tracks.common.errors import InputError
from posydon_tracks.interpolation.tracks import DEFAULT_TOLERANCE
from posydon_tracks.interpolation.tracks.between_rows import tracks_at
from posydon_tracks.interpolation.tracks.thinning import rows_to_keep

if TYPE_CHECKING:
    import pandas as pd

_PER_TRACK = ("classes", "quality", "single_neighbour", "outside_grid", "binary_index")


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """The time series of n binaries.

    ``tracks[i]``, a slice, a list of positions or a mask gives those tracks;
    ``tracks["S1_mass"]`` gives one column of all rows.

    Attributes
    ----------
    columns : tuple of str
        Names and units are those of POSYDON's history table. The first is ``time``, in yr.
    values : (n_rows, n_columns) float64
        The rows of all tracks, one track after another.
    offsets : (n + 1,) int
        Track i is ``values[offsets[i]:offsets[i + 1]]``.
    classes : (n,) str
        The interpolation class, such as ``stable_MT``.
    quality : (n,) float
        How much the grid's tracks near this one disagree; larger is worse.
    single_neighbour : (n,) bool
        The track rests on one grid track alone.
    outside_grid : (n,) bool
        The binary lies outside the convex hull of the grid.
    binary_index : (n,) int
        The position of each binary in the call that made it; indexing keeps it.
    """

    columns: tuple[str, ...]
    values: np.ndarray
    offsets: np.ndarray
    classes: np.ndarray
    quality: np.ndarray
    single_neighbour: np.ndarray
    outside_grid: np.ndarray
    binary_index: np.ndarray

    @classmethod
    def from_rows(
        cls,
        columns: Sequence[str],
        values: ArrayLike,
        offsets: ArrayLike,
        classes: ArrayLike | None = None,
    ) -> "Tracks":
        """Wrap rows that are known, not predicted: of quality 0 and without flags.

        Parameters
        ----------
        columns : sequence of str
            ``time`` first.
        values : (n_rows, n_columns) float
        offsets : (n + 1,) int
        classes : (n,) str, optional
        """
        offsets = np.asarray(offsets, dtype=np.int64)
        n = len(offsets) - 1
        return cls(
            tuple(columns),
            np.ascontiguousarray(values, dtype=float),
            offsets,
            np.full(n, "unknown") if classes is None else np.asarray(classes, dtype=str),
            np.zeros(n),
            np.zeros(n, dtype=bool),
            np.zeros(n, dtype=bool),
            np.arange(n),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Tracks"]) -> "Tracks":
        """Join `parts` that have the same columns; each track keeps its `binary_index`."""
        if not parts or any(part.columns != parts[0].columns for part in parts):
            raise InputError("Joining needs one or more Tracks with the same columns.")
        lengths = np.concatenate([[0], *(part.lengths for part in parts)])
        return cls(
            parts[0].columns,
            np.concatenate([part.values for part in parts]),
            np.cumsum(lengths),
            *(np.concatenate([getattr(part, name) for part in parts]) for name in _PER_TRACK),
        )

    @property
    def lengths(self) -> np.ndarray:
        """The number of rows of each track, (n,)."""
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator["Tracks"]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return (
            f"<Tracks: {len(self)} binaries, {len(self.values)} rows, {len(self.columns)} columns>"
        )

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            require_known(key, self.columns, "column")
            return self.values[:, self.columns.index(key)]
        chosen: Any = [key] if isinstance(key, int | np.integer) else key
        rows, offsets = row_ranges(self.offsets[:-1][chosen], self.offsets[1:][chosen])
        per_track = {name: getattr(self, name)[chosen] for name in _PER_TRACK}
        return replace(self, values=self.values[rows], offsets=offsets, **per_track)

    def select(self, columns: Sequence[str]) -> "Tracks":
        """Return the tracks with ``time`` and these columns only."""
        names = tuple(
            dict.fromkeys(["time", *([columns] if isinstance(columns, str) else columns)])
        )
        for name in names:
            require_known(name, self.columns, "column")
        values = self.values.take([self.columns.index(name) for name in names], axis=1)
        return replace(self, columns=names, values=values)

    def at(self, ages: ArrayLike) -> "Tracks":
        """Evaluate every track at the given ages.

        Parameters
        ----------
        ages : float, (n_ages,) or (n, n_ages)
            Ages in yr since the start of the track: the same for all tracks, or a row for each.

        Returns
        -------
        Tracks
            With `n_ages` rows per track, which are NaN where a track has ended.
        """
        if hasattr(ages, "unit"):
            raise InputError("Give ages as plain numbers in years, without a unit.")
        try:
            table = np.atleast_2d(np.asarray(ages, dtype=float))
            table = np.broadcast_to(table, (len(self), table.shape[1]))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Ages must be numbers of shape (n_ages,) or ({len(self)}, n_ages): {error}"
            ) from error
        if table.shape[1] == 0 or not np.all(table >= 0):
            raise InputError("Give one or more ages, none negative or NaN.")
        values = tracks_at(self.values, self.offsets, self.columns, table.copy())
        return replace(self, values=values, offsets=np.arange(len(self) + 1) * table.shape[1])

    def thin(self, tolerance: float = DEFAULT_TOLERANCE) -> "Tracks":
        """Drop the rows that the others reproduce.

        Parameters
        ----------
        tolerance : float
            The error allowed in the transfer rate, in dex. Luminosities, radii and the period
            get 0.4 of it, and the masses 0.2. The start and end of each episode
            of transfer and each change of burning stage always stay. 0 keeps every row.

        Returns
        -------
        Tracks
        """
        keep = rows_to_keep(self.values, self.columns, tolerance, self.offsets)
        offsets = np.concatenate([[0], np.cumsum(keep)])[self.offsets]
        return replace(self, values=self.values[keep], offsets=offsets)

    def to_frame(self) -> "pd.DataFrame":
        """Return all rows, indexed by ``binary_index``. The frame shares memory with `values`."""
        import pandas as pd

        index = pd.Index(np.repeat(self.binary_index, self.lengths), name="binary_index")
        return pd.DataFrame(self.values, index=index, columns=list(self.columns), copy=False)

    def to_oneline(self) -> "pd.DataFrame":
        """Return one row per binary, with its class, quality figure and flags."""
        import pandas as pd

        table = {
            "interpolation_class": self.classes,
            "quality": self.quality,
            "single_neighbour": self.single_neighbour,
            "outside_grid": self.outside_grid,
        }
        return pd.DataFrame(table, index=pd.Index(self.binary_index, name="binary_index"))
