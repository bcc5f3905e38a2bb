"""Sharing the time of pieces of intervals among the bins that they pass through.

Each piece is looked at in its middle and at both ends. It is halved until its label is the same at
all three, and every binned column is nearly straight or clear of all edges. The time at which it
crosses an edge then follows from a curve through the three values, which is exact for a line.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.compiled import njit
from posydon_tracks.common.errors import InputError

Indices = NDArray[np.intp]
Sample = Callable[[Indices, Floats], Floats]
"""Gives (2 + n_columns, n) for n pieces, each at a fraction of its interval: the first cell of
its label, what it counts for per unit of that fraction, and each binned column."""
CELL, WEIGHT, FIRST_COLUMN = 0, 1, 2

# How far the middle may lie off the line, as a share of the change. It keeps times within 1e-4.
_STRAIGHT = 0.005
# A long curve with a corner can have its middle on the line by chance; an eighth of it hardly can.
_FEWEST_HALVINGS = 3
_SHORTEST = 2.0**-16  # of a piece: how closely a jump is located
_ROUNDING = 1e-12
_PRECISION = 4 * np.finfo(float).eps
_INSIDE = 1e-9  # of an interval: a condition's crossing is known a little better than this
_MOST_PIECES = 4_000_000


class Entries(NamedTuple):
    """What binaries add to cells. A binary may add to one cell several times."""

    binary: Indices
    cell: Indices
    amount: Floats


class Grid:
    """The `edges` of the binned columns, and the `strides` by which their bins move a cell.

    As in numpy's histograms, a bin holds its lower edge, and the last one its upper edge too.
    """

    def __init__(self, edges: Sequence[Floats], strides: Sequence[int]) -> None:
        self._each = [np.r_[one[:-1], np.nextafter(one[-1], np.inf)] for one in edges]
        self._edges = np.concatenate([[], *self._each])
        self._offsets = np.cumsum([0, *map(len, edges)])
        self._strides = np.array(strides, dtype=np.intp)

    def place(self, binary: Indices, samples: Floats) -> Entries:
        """Return the entries of samples that each stand for themselves."""
        cell, inside = samples[CELL].astype(np.intp), samples[WEIGHT] > 0
        columns = samples[FIRST_COLUMN:]
        for edges, stride, values in zip(self._each, self._strides, columns, strict=True):
            inside &= (values >= edges[0]) & (values < edges[-1])
            cell += stride * (np.searchsorted(edges, values, "right") - 1)
        return Entries(binary[inside], cell[inside], samples[WEIGHT][inside])

    def share(
        self, binary: Indices, start: Floats, end: Floats, is_inspiral: Mask, sample: Sample
    ) -> Iterator[Entries]:
        """Yield the entries of pieces that last from fraction `start` to fraction `end`."""
        piece, whole = np.arange(len(start)), end - start
        first = sample(piece, start + np.minimum(_INSIDE, _SHORTEST * whole) * (start > 0))
        last = sample(piece, end)
        for halvings in count():
            centre, length = (start + end) / 2, end - start
            middle = sample(piece, centre)
            # An inspiral changes as much in its last years as in all the time before.
            scale = np.where(is_inspiral[piece], np.minimum(whole[piece], 1 - start), whole[piece])
            is_short = length <= np.maximum(_SHORTEST * scale, _PRECISION * end)
            grid = (
                self._edges,
                self._offsets,
                self._strides,
                _STRAIGHT * (halvings >= _FEWEST_HALVINGS),
            )
            *found, rough = _walk(first, middle, last, length, is_short, binary[piece], *grid)
            yield Entries(*found)
            if not len(rough):
                return
            if len(rough) > _MOST_PIECES:
                raise InputError("A column that is binned or split by changes too erratically.")
            piece, centre, middle = np.tile(piece[rough], 2), centre[rough], middle[:, rough]
            start, end = np.r_[start[rough], centre], np.r_[centre, end[rough]]
            first, last = (
                np.ascontiguousarray(np.hstack(halves))
                for halves in ((first[:, rough], middle), (middle, last[:, rough]))
            )


@njit(cache=True, error_model="numpy")
def _walk(
    first: Floats,
    middle: Floats,
    last: Floats,
    length: Floats,
    is_short: Mask,
    binary: Indices,
    edges: Floats,
    offsets: Indices,
    strides: Indices,
    most_bend: float,
) -> tuple[Indices, Indices, Floats, Indices]:
    """Return the entries of the pieces that are smooth or short, and the numbers of the others."""
    n_columns, most_per_piece = len(strides), len(edges) + 1
    places, amounts = np.empty((2, 0), np.intp), np.empty(0)
    rough, n_rough, n = np.empty(len(length), np.intp), 0, 0
    # For each column: the edge above the present value, and the time of the next crossing.
    above, leaves = np.empty(n_columns, np.intp), np.empty(n_columns)
    for piece in range(len(length)):
        is_outside, is_smooth = _judge(first, middle, last, piece, edges, offsets, most_bend)
        if is_outside:
            continue
        if not (is_smooth or is_short[piece]):
            rough[n_rough] = piece
            n_rough += 1
            continue
        if n + most_per_piece > len(amounts):
            room = len(length) + n + most_per_piece
            places = np.concatenate((places, np.empty((2, room), np.intp)), axis=1)
            amounts = np.concatenate((amounts, np.empty(room)))

        m = middle[WEIGHT, piece]
        a, b = (first[WEIGHT, piece], last[WEIGHT, piece]) if is_smooth else (m, m)
        for k in range(n_columns):
            row = FIRST_COLUMN + k
            value = first[row, piece] if is_smooth else middle[row, piece]
            above[k], leaves[k] = _edge_above(edges, offsets[k], offsets[k + 1], value), -1.0
        time = 0.0
        while time < 1:
            cell, inside, until, crossing = int(middle[CELL, piece]), True, 1.0, -1
            for k in range(n_columns):
                row = FIRST_COLUMN + k
                if leaves[k] < 0:
                    x0, x1, leaves[k] = first[row, piece], last[row, piece], 1.0
                    edge = above[k] - (x1 < x0)
                    if is_smooth and offsets[k] <= edge < offsets[k + 1] and x1 != x0:
                        leaves[k] = _time_of(edges[edge], x0, middle[row, piece], x1)
                if leaves[k] < until:
                    until, crossing = leaves[k], k
                inside &= offsets[k] < above[k] < offsets[k + 1]
                cell += strides[k] * (above[k] - offsets[k] - 1)
            amount = length[piece] * (_area(a, m, b, until) - _area(a, m, b, time))
            if inside and amount > 0:
                if n == 0 or places[0, n - 1] != binary[piece] or places[1, n - 1] != cell:
                    places[0, n], places[1, n], amounts[n] = binary[piece], cell, 0.0
                    n += 1
                amounts[n - 1] += amount
            time = until
            if crossing >= 0:
                row = FIRST_COLUMN + crossing
                above[crossing] += 1 if last[row, piece] > first[row, piece] else -1
                leaves[crossing] = -1.0
    return places[0, :n], places[1, :n], amounts[:n], rough[:n_rough]


@njit(cache=True, error_model="numpy", inline="always")
def _judge(
    first: Floats,
    middle: Floats,
    last: Floats,
    piece: int,
    edges: Floats,
    offsets: Indices,
    most_bend: float,
) -> tuple[bool, bool]:
    """Say whether a piece lies outside the bins, and whether its three samples describe it."""
    a, m, b = first[WEIGHT, piece], middle[WEIGHT, piece], last[WEIGHT, piece]
    if a == m == b == 0:
        return True, False
    is_smooth = abs(m - (a + b) / 2) <= _STRAIGHT * min(a, b) + _ROUNDING * m
    is_smooth &= first[CELL, piece] == middle[CELL, piece] == last[CELL, piece]
    for k in range(len(offsets) - 1):
        row = FIRST_COLUMN + k
        a, m, b = first[row, piece], middle[row, piece], last[row, piece]
        if np.isnan(a) and np.isnan(m) and np.isnan(b):
            return True, False
        bend = abs(m - (a + b) / 2)
        if np.isnan(bend):
            is_smooth = False
            continue
        low, high = min(a, m, b) - bend, max(a, m, b) + bend
        if high < edges[offsets[k]] or low >= edges[offsets[k + 1] - 1]:
            return True, False
        if is_smooth and bend > most_bend * abs(b - a) + _ROUNDING * abs(m):
            edge = _edge_above(edges, offsets[k], offsets[k + 1], low)
            is_smooth = high < edges[edge]
    return False, is_smooth


@njit(cache=True, inline="always")
def _edge_above(edges: Floats, low: int, high: int, value: float) -> int:
    """Return the first of ``edges[low:high]`` that is above `value`, or `high`."""
    while low < high:
        half = (low + high) // 2
        low, high = (low, half) if edges[half] > value else (half + 1, high)
    return low


@njit(cache=True, error_model="numpy", inline="always")
def _time_of(edge: float, a: float, m: float, b: float) -> float:
    """Return when the hyperbola through `a`, `m` and `b` at times 0, 1/2 and 1 is at `edge`."""
    way, halfway = (edge - a) / (b - a), min(max((m - a) / (b - a), 0.25), 0.75)
    odds = way * (1 - halfway) / halfway
    return odds / (1 - way + odds) if way < 1 else 1.0


@njit(cache=True, inline="always")
def _area(a: float, m: float, b: float, time: float) -> float:
    """Return the area up to `time` under the parabola through `a`, `m` and `b`."""
    return time * (a + time * ((4 * m - 3 * a - b) / 2 + time * 2 * (a - 2 * m + b) / 3))
