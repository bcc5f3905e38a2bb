"""The sums of a census. All that a binary adds to a cell, or to a total, is one draw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix

from posydon_tracks.analysis.census.binning import Entries, Indices
from posydon_tracks.analysis.census.cells import TOTAL, Cells
from posydon_tracks.analysis.census.question import Question
from posydon_tracks.common.arrays import Floats
from posydon_tracks.common.ratios import correlation, fraction, ratio
from posydon_tracks.common.weighted_sum import Estimate, WeightedSums

_CELLS_AT_ONCE = 1_000_000


class Sums:
    """Gathers the entries of whole binaries in `cells`, and in the totals that `question` needs."""

    def __init__(self, cells: Cells, question: Question) -> None:
        self._cells, self._question = cells, question
        wholes = [names | question.fraction_of for names in question.totals]
        self._kinds = [dict.fromkeys(names, TOTAL) for names in {*question.totals, *wholes}]
        partners = {"fraction": dict.fromkeys(question.fraction_of, TOTAL)}
        partners["ratio"] = dict(question.ratio_to)
        self._partners = {name: to for name, to in partners.items() if to}
        self._sums = WeightedSums(0)
        # Sums over binaries of other things: 1, or a term times that of the cell's partner.
        self._others: dict[object, Floats] = {}
        self._squared_shares: dict[int, float] = {}

    def add(
        self, found: Sequence[Entries], weights: Floats, mass_shares: Floats | None, population: int
    ) -> None:
        """Add all entries of some binaries of a `population`, which have these `weights`."""
        if mass_shares is not None:
            squares = self._squared_shares.get(population, 0.0) + float(mass_shares @ mass_shares)
            self._squared_shares[population] = squares
        if not found:
            return
        plain = self._merged(found, len(weights))
        for amounts in self._with_totals(plain):
            binary, cell, amount = _entries(amounts)
            terms = weights[binary] * amount
            others: dict[object, Floats | float] = {"binaries": 1.0}
            for name, to in self._partners.items():
                partner = self._cells.moved(cell, to)
                amounts.resize(len(weights), len(self._cells))
                others[name] = terms * weights[binary] * np.ravel(amounts[binary, partner])
            if mass_shares is not None:
                others[population, "total"] = terms
                others[population, "mass"] = terms * mass_shares[binary]
            self._sums.extend(len(self._cells))
            self._sums.add_to_bins(weights[binary], amount, cell)
            for key, values in others.items():
                np.add.at(self._other(key), cell, values)

    def is_seen(self) -> np.ndarray:
        """Return, for each label, whether anything was counted under it."""
        return self._other("binaries").reshape(-1, self._cells.per_label).sum(axis=1) > 0

    def estimates(self, most: Floats) -> tuple[dict[str, Estimate], Floats]:
        """Return the ``number``, any ``fraction`` and ``ratio``, and the binaries in each cell.

        A binary that was not drawn has a weight of 1, and can add the `most`, which is an array
        with one axis for the labels, and then the cells' axes.
        """
        cells = self._cells
        for to in [*self._partners.values()] * 2:  # A partner has partners of its own.
            cells.moved(np.arange(0, len(cells), cells.per_label), to)
        self._sums.extend(len(cells))
        every = np.arange(len(cells)).reshape(-1, *cells.shape)
        sums = self._sums[every]
        found = {"number": (plain := sums.estimate(1.0, most))}
        if (added := self._variance_from_mass()[every]).any():
            found["number"] = sums.estimate(1.0, most, sums.squares + added)
        for name, to in self._partners.items():
            partner = cells.moved(every.ravel(), to).reshape(every.shape)
            other, products = self._sums[partner], self._other(name)[every]
            if name == "ratio":
                alike = correlation(products, sums.squares, other.squares)
                found[name] = ratio(plain, other.estimate(1.0, most), alike)
            else:
                rest = other.without(sums, products)
                alike = correlation(products - sums.squares, sums.squares, rest.squares)
                found[name] = fraction(plain, rest.estimate(1.0, most), alike)
            found[name] = _exact_where(partner == every, found[name])
        return found, self._other("binaries")

    def _variance_from_mass(self) -> Floats:
        """Return what dividing by the draws' own mass adds to the variance, where it adds any.

        It does where many binaries count and they are light: more of them then mean less mass.
        """
        added = np.zeros(len(self._cells))
        for population, squared_shares in self._squared_shares.items():
            total, with_mass = (self._other((population, name)) for name in ("total", "mass"))
            added += total * (total * squared_shares - 2 * with_mass)
        return added.clip(0)

    def _other(self, key: object) -> Floats:
        values = self._others.get(key, np.zeros(0))
        if len(values) < len(self._cells):
            values = self._others[key] = np.pad(values, (0, len(self._cells) - len(values)))
        return values

    def _merged(self, found: Sequence[Entries], n_binaries: int) -> csr_matrix:
        """Return the amount of each binary in each cell."""
        binary, cell, amount = map(np.concatenate, zip(*found, strict=True))
        return csr_matrix((amount, (binary, cell)), (n_binaries, max(len(self._cells), 1)))

    def _with_totals(self, plain: csr_matrix) -> Iterator[csr_matrix]:
        """Yield the amounts in the cells that are wanted, each binary's all at once."""
        if not plain.nnz:
            return
        if self._kinds != [{}]:
            binary, cell, amount = _entries(plain)
            moved = [Entries(binary, self._cells.moved(cell, to), amount) for to in self._kinds]
            plain = self._merged(moved, plain.shape[0])
        yield from self._from_above(plain) if self._question.cumulative else [plain]

    def _from_above(self, amounts: csr_matrix) -> Iterator[csr_matrix]:
        """Yield the amounts in each bin of the last axis and in all above it."""
        size, n_bins = self._cells.shape[-1], len(self._cells.axes[-1])
        binary, cell, amount = _entries(amounts)
        place = cell % size
        opens = (np.diff(binary, prepend=-1) != 0) | (np.diff(cell - place, prepend=-1) != 0)
        line, first = np.cumsum(opens) - 1, np.flatnonzero(opens)
        batch = line[amounts.indptr[binary]] * size // _CELLS_AT_ONCE
        for own in np.split(np.arange(len(cell)), np.flatnonzero(np.diff(batch)) + 1):
            lines = first[line[own[0]] : line[own[-1]] + 1]
            dense = np.zeros((len(lines), size))
            dense[line[own] - line[own[0]], place[own]] = amount[own]
            dense[:, :n_bins] = dense[:, n_bins - 1 :: -1].cumsum(axis=1)[:, ::-1]
            row, column = np.nonzero(dense)
            cells: Indices = (cell - place)[lines][row] + column
            summed = Entries(binary[lines][row], cells, dense[row, column])
            yield self._merged([summed], amounts.shape[0])


def _entries(amounts: csr_matrix) -> Entries:
    binary = np.repeat(np.arange(amounts.shape[0]), np.diff(amounts.indptr))
    return Entries(binary, amounts.indices.astype(np.intp), amounts.data)


def _exact_where(is_itself: np.ndarray, found: Estimate) -> Estimate:
    """A sum is exactly as large as itself."""
    exact = is_itself & ~np.isnan(found.value)
    ends = {name: np.where(exact, 1.0, getattr(found, name)) for name in ("value", "low", "high")}
    return replace(found, error=np.where(exact, 0.0, found.error), **ends)
