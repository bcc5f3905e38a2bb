"""A grid of binary tracks, in the form that the methods work on."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from posydon_tracks.common.arrays import row_ranges
from posydon_tracks.common.physics.columns import TIME, positions
from posydon_tracks.common.physics.constants import LOG_TEFF_SUN
from posydon_tracks.interpolation.grids.encoding import decode
from posydon_tracks.interpolation.grids.final_values import FinalValues
from posydon_tracks.interpolation.tracks.table import Tracks

NO_TRACK_CLASS = "initial_MT"
"""The class of binaries that overflow at birth, and so have no track."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The usable runs of a grid file, called nodes.

    Attributes
    ----------
    columns : tuple of str
    initial : (n, 3) float64
        Both masses in Msun and the period in days.
    classes : (n,) str
    starts, stops : (n,) int
        Each node's rows; an ``initial_MT`` node has none, the others two or more.
    times : (n_rows,) float64
        Ages in yr, from 0 and increasing within each node.
    stored : (n_rows, n_columns) float32
        The rows in the form of `posydon_tracks.interpolation.grids.encoding`.
    final : FinalValues
    left_out : dict
        The number of unusable runs, by reason.
    """

    columns: tuple[str, ...]
    initial: np.ndarray
    classes: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    times: np.ndarray
    stored: np.ndarray
    final: FinalValues
    left_out: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.initial)

    @property
    def has_track(self) -> np.ndarray:
        """Which nodes have rows, (n,)."""
        return self.stops > self.starts

    @property
    def has_two_stars(self) -> bool:
        """Whether star 2 is a star, and no compact object."""
        return "S2_log_R" in self.columns

    @cached_property
    def log_teff_sun(self) -> tuple[float, float]:
        """Each star's constant in the Stefan-Boltzmann law; codes differ on it by some kelvin."""
        found = [LOG_TEFF_SUN, LOG_TEFF_SUN]
        for star in (0, 1):
            surface = positions(self.columns, [f"S{star + 1}_log_{x}" for x in ("Teff", "L", "R")])
            own = np.median(self.stored[:1000, surface] @ np.array([1, -0.25, 0.5]))
            if surface.min() >= 0 and abs(own - LOG_TEFF_SUN) < 1e-3:
                found[star] = float(own)
        return found[0], found[1]

    def subset(self, nodes: np.ndarray) -> "Grid":
        """Return the grid of these nodes, which shares its rows with this one."""
        return replace(
            self,
            initial=self.initial[nodes],
            classes=self.classes[nodes],
            starts=self.starts[nodes],
            stops=self.stops[nodes],
            final=self.final.subset(nodes),
        )

    def held_out(self, share: float, most: int, seed: int = 0) -> np.ndarray:
        """Mark a random share of the nodes with tracks, (n,); every class keeps its first node."""
        free = self.has_track
        free[np.unique(self.classes, return_index=True)[1]] = False
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(free))
        held = np.zeros(len(self), dtype=bool)
        held[chosen[: min(most, round(share * len(chosen)))]] = True
        return held

    def tracks(self, nodes: np.ndarray | None = None) -> Tracks:
        """Return the tracks of these nodes, by default of all that have one.

        Their `binary_index` is the node's number, so ``initial[binary_index]`` places them.
        """
        nodes = np.flatnonzero(self.has_track) if nodes is None else np.asarray(nodes)
        tracks = Tracks.from_rows(
            self.columns, *self.rows(nodes, self.columns), self.classes[nodes]
        )
        return replace(tracks, binary_index=nodes)

    def rows(self, nodes: np.ndarray, columns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of these nodes, and offsets; `columns` start with the basic ones."""
        rows, offsets = row_ranges(self.starts[nodes], self.stops[nodes])
        values = self.stored[rows[:, np.newaxis], positions(self.columns, columns)].astype(float)
        values[:, TIME] = self.times[rows]
        decode(values, offsets, self.initial[nodes], columns)
        return values, offsets

    def last_rows(self, columns: tuple[str, ...]) -> np.ndarray:
        """Return the last of the `rows` of each node that has a track."""
        return replace(self, starts=self.stops - 1).rows(np.flatnonzero(self.has_track), columns)[0]
