"""Sums of the cosmic weights of events, with their sampling errors. Each binary is one draw."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.checks import require_flag, require_number, require_whole
from posydon_tracks.common.errors import InputError
from posydon_tracks.common.files import PathLike
from posydon_tracks.common.populations.contents import read_contents
from posydon_tracks.common.ratios import correlation, fraction
from posydon_tracks.common.weighted_sum import (
    Estimate,
    WeightedSums,
    warn_of_few_binaries,
    weight_of_unseen,
)

Indices = NDArray[np.intp]
Places = Callable[[slice, Floats], Indices]
"""Gives the bin, or -1, of some events at each of their redshifts."""

PER_VOLUME, PER_YEAR, SHARE = "per Gpc^3 per yr", "per yr", "share"
_CHUNK_EVENTS = 10_000


def draw_weights(path: PathLike) -> pd.Series:
    """Return each binary's sampling weight over that of an unseen binary of its metallicity."""
    parts = []
    for contents in read_contents(path):
        contents.require_population("Its rates have no sampling error.")
        rows = contents.oneline
        weights = pd.Series(rows.get("sampling_weight", 1.0), rows.index)
        is_thinned = contents.is_sampled and contents.is_selection
        parts.append(
            weights / weight_of_unseen(weights, rows["sampling_share"] if is_thinned else None)
        )
    return pd.concat(parts)


@dataclass(frozen=True)
class CosmicEvents:
    """Events that each stand for a birth at every one of some cosmic times.

    Attributes
    ----------
    table : DataFrame
        A row for each event, indexed by its binary, with the columns to bin and split by.
    read : callable
        Gives, for a slice of the events, their numbers per year and their redshifts. Both have a
        column for each time of birth, and are NaN for what lies in the future.
    weights : Series
        From `draw_weights`.
    redshifts : (n_shells + 1,) float
        The edges of the shells.
    volumes : (n_shells,) float
        What turns a shell's events per year into a rate density, in Gpc^3.
    """

    table: pd.DataFrame
    read: Callable[[slice], tuple[Floats, Floats]]
    weights: pd.Series
    redshifts: Floats
    volumes: Floats

    def density(self, by: Sequence[str] = (), normalise: bool = False) -> pd.DataFrame:
        """Return the table of `rate_density`."""
        found = self._sum(lambda _, z: self._shells(z), self.volumes, by, normalise, per_bin=True)
        return self._as_table(found, by, "z", self.redshifts, SHARE if normalise else PER_VOLUME)

    def histogram(
        self,
        column: str,
        bins: int | ArrayLike,
        by: Sequence[str] = (),
        redshift: float | None = None,
        normalise: bool = False,
    ) -> pd.DataFrame:
        """Return the table of `rate_histogram`."""
        if not pd.api.types.is_numeric_dtype(self.table[column]):
            raise InputError(f"{column} is text, so it has no bins. Split by it with by=.")
        values = self.table[column].to_numpy(dtype=float)
        edges = _edges(values, bins)
        # The last bin holds its upper edge, as in numpy. One more takes all that lies outside.
        n_bins = len(edges) - 1
        place = np.searchsorted(edges, values, "right") - 1 - (values == edges[-1])
        place[place < 0] = n_bins
        shell = None if redshift is None else self._shell_at(redshift)

        def places(events: slice, z: Floats) -> Indices:
            counts = True if shell is None else self._shells(z) == shell
            return np.where(counts, place[events, None], np.full(z.shape, -1))

        volumes = np.full(n_bins + 1, 1.0 if shell is None else self.volumes[shell])
        found = self._sum(places, volumes, by, normalise, per_bin=False)
        unit = SHARE if normalise else PER_YEAR if shell is None else PER_VOLUME
        return self._as_table(found, by, column, edges, unit)

    def _shells(self, z: Floats) -> Indices:
        """Return the shell of each redshift, or -1. As in POSYDON, it holds its upper edge."""
        shells = np.searchsorted(self.redshifts, z, "left") - 1
        return np.where(shells < len(self.volumes), shells, -1)

    def _shell_at(self, redshift: float) -> int:
        require_number(redshift, "The redshift", at_least=0, at_most=self.redshifts[-1])
        return max(int(self._shells(np.array(redshift))), 0)

    def _groups(self, by: Sequence[str]) -> tuple[Indices, pd.DataFrame]:
        """Return the group of each event, and the values that each group has."""
        if not by:
            return np.zeros(len(self.table), np.intp), pd.DataFrame(index=[0])
        grouped = self.table.groupby(list(by), dropna=False, observed=True)
        return grouped.ngroup().to_numpy(), grouped.size().index.to_frame(index=False)

    def _sum(
        self, places: Places, volumes: Floats, by: Sequence[str], normalise: bool, per_bin: bool
    ) -> Estimate:
        """Return (groups, bins) sums, or shares of the total of all groups: `per_bin` or of all."""
        require_flag(normalise, "normalise")
        group, labels = self._groups(by)
        cells = np.arange(len(labels) * len(volumes)).reshape(len(labels), len(volumes))
        total_of = cells.ravel() % len(volumes) * per_bin
        to_totals = sparse.csr_array((np.ones(cells.size), (cells.ravel(), total_of)))
        parts, totals = WeightedSums(cells.size), WeightedSums(to_totals.shape[1])
        products = np.zeros(cells.size)
        for weights, amounts in self._amounts(places, volumes, cells, group):
            own = amounts.tocoo()
            parts.add_to_bins(weights[own.row], own.data, own.col)
            if normalise:
                in_totals = (amounts @ to_totals).toarray()
                totals.add(weights, in_totals)
                terms = weights[own.row] ** 2 * own.data * in_totals[own.row, total_of[own.col]]
                products += np.bincount(own.col, terms, cells.size)
        if not parts.totals.any():
            raise InputError("No event adds to this rate, so there is no scale for a limit either.")
        parts, products = parts[cells], products[cells]
        if not normalise:
            return parts.estimate(1.0)
        rest = totals[total_of[cells]].without(parts, products)
        alike = correlation(products - parts.squares, parts.squares, rest.squares)
        return fraction(parts.estimate(1.0), rest.estimate(1.0), alike)

    def _amounts(
        self, places: Places, volumes: Floats, cells: Indices, group: Indices
    ) -> Iterator[tuple[Floats, sparse.csr_array]]:
        """Yield the weights of some binaries, and what each adds to each cell per unit weight."""
        binary, indices = pd.factorize(self.table.index)
        weights = self.weights.reindex(indices).to_numpy()
        for index in indices[np.isnan(weights)]:
            raise InputError(
                f"The transient population has a row {index}, and the file no such binary. Keep "
                "the binary index in the selection function."
            )
        for events in _whole_binaries(binary):
            per_year, z = self.read(events)
            bins = places(events, z)
            event, birth = np.nonzero((bins >= 0) & (per_year > 0))
            bins, owner, first = bins[event, birth], binary[events][event], binary[events.start]
            amounts = per_year[event, birth] / volumes[bins] / weights[owner]
            entries = owner - first, cells[group[events][event], bins]
            own = weights[first : binary[events].max() + 1]
            # The matrix adds up all that one binary puts in one cell.
            yield own, sparse.csr_array((amounts, entries), (len(own), cells.size))

    def _as_table(
        self, found: Estimate, by: Sequence[str], column: str, edges: Floats, unit: str
    ) -> pd.DataFrame:
        bins = pd.DataFrame({f"{column}_min": edges[:-1], f"{column}_max": edges[1:]})
        numbers = {name: values[:, : len(bins)].ravel() for name, values in vars(found).items()}
        table = self._groups(by)[1].merge(bins, how="cross").assign(**numbers)
        table = table.rename(columns={"value": "rate"})
        table.attrs.update(unit=unit, column=column, by=list(by))
        warn_of_few_binaries(table["effective_binaries"])
        return table


def _edges(values: Floats, bins: int | ArrayLike) -> Floats:
    if np.ndim(bins) == 0:
        n_bins = require_whole(bins, "The number of bins", 1)
        return np.histogram_bin_edges(values[np.isfinite(values)], n_bins)
    edges = np.asarray(bins)
    if edges.dtype.kind not in "fiu" or edges.ndim > 1 or len(edges) < 2:
        raise InputError("Give the number of bins, or a list of two edges or more.")
    if not (edges[1:] > edges[:-1]).all():
        raise InputError("The edges of the bins must rise.")
    return edges.astype(float)


def _whole_binaries(binary: Indices) -> Iterator[slice]:
    """Cut the events into slices, none of which shares a binary with another."""
    rows = np.arange(len(binary))
    last_row = np.zeros(len(binary), np.intp)
    np.maximum.at(last_row, binary, rows)
    ends = np.flatnonzero(np.maximum.accumulate(last_row[binary]) == rows) + 1
    stops = ends[np.diff(ends // _CHUNK_EVENTS, append=-1) != 0].tolist()
    return map(slice, [0, *stops], stops)
