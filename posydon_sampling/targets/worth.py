"""What a hit adds to the quantity that a run is aimed at, in each bin of that quantity."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from posydon_sampling.targets.histories import TargetRows
from posydon_sampling.targets.user_function import FunctionOrPath, UserFunction
from posydon_tracks.analysis.columns import ALL_COLUMNS, ROLES, STARS, TEXT_COLUMNS, unknown_column
from posydon_tracks.analysis.rows import run_starts
from posydon_tracks.common.arrays import Floats, Mask
from posydon_tracks.common.checks import is_number, require_flag
from posydon_tracks.common.errors import InputError

Factors = FunctionOrPath | Sequence[FunctionOrPath]

TIME = "time"
MAX_BINS = 50
PARTS = 4  # Of the time between two rows. A worth only steers, so it need not be exact.

_MASSES = np.logspace(-0.3, 2.3, 27)
_YEARS = np.logspace(6, 10.5, 10)
USUAL_BINS = {
    **{f"{prefix}_mass": _MASSES for prefix in (*STARS, *ROLES, "total")},
    "luminosity": np.logspace(36, 40.5, 10),
    "mass_ratio": np.linspace(0, 1, 11),
    "eccentricity": np.linspace(0, 1, 11),
    "orbital_period": np.logspace(-2, 5, 15),
    "delay_time": _YEARS,
    "age": _YEARS,
    "chirp_mass": np.logspace(0, 2, 21),
}
"""The edges for a column that is given without `bins`."""

NAMED_QUANTITIES: dict[str, dict[str, Any]] = {
    "XLF": {
        "kind": "XRB",
        "worth": (TIME, "visibility"),
        "even_over": "luminosity",
        "cumulative": True,
    },
    **{
        f"{pair}_{name}": {"kind": pair, "even_over": column}
        for pair in ("DCO", "BBH", "BHNS", "BNS")
        for name, column in (("masses", "chirp_mass"), ("delays", "delay_time"))
    },
}
"""The arguments of `Target` that each name stands for."""


class WorthFunction(UserFunction):
    """A function of one binary's history that gives one number, or one per row."""

    returns, dtype = "number", float


class Quantity:
    """A sum over hits, in the bins of one column. The arguments are those of `Target`."""

    def __init__(
        self,
        worth: Factors | None = None,
        even_over: str | None = None,
        bins: Sequence[float] | None = None,
        cumulative: bool | None = None,
    ) -> None:
        given = [] if worth is None else worth if isinstance(worth, list | tuple) else [worth]
        self.counts_time = any(_is_time(factor) for factor in given)
        self._factors = [_factor(factor) for factor in given if not _is_time(factor)]
        self._cumulative = bool(cumulative)
        require_flag(False if cumulative is None else cumulative, "cumulative")
        self._column, self._edges = even_over, np.array([-np.inf, np.inf])
        if even_over is not None:
            self._edges = _edges(_numerical(even_over, "even_over"), bins, self._cumulative)
        elif bins is not None or cumulative:
            raise InputError("A target's bins and cumulative need a column, as its even_over.")
        self.n_bins = len(self._edges) - 1 if given or even_over else 0

    @property
    def columns(self) -> list[str]:
        """The columns that are read."""
        return [name for name in (*self._factors, self._column) if isinstance(name, str)]

    def __call__(self, rows: TargetRows, meets: Mask, n: int) -> Floats:
        """Return the worth of `n` binaries, (n, n_bins), from the rows that meet the target."""
        if not (self.n_bins and meets.any()):
            return np.zeros((n, self.n_bins))
        amounts = np.ones(len(meets))
        for factor in self._factors:
            amounts *= _evaluate(factor, rows, meets)
        values = np.zeros(len(meets)) if self._column is None else rows[self._column]
        if self.counts_time:
            binary, amounts, values = _over_time(rows, meets, amounts, values)
        else:
            first = np.flatnonzero(meets)[run_starts(rows.binary[meets])]
            binary, amounts, values = rows.binary[first], amounts[first], values[first]

        inside = (values >= self._edges[0]) & (values <= self._edges[-1])
        place = np.searchsorted(self._edges[1:-1], values[inside], side="right")
        sums = np.bincount(binary[inside] * self.n_bins + place, amounts[inside], n * self.n_bins)
        worth = sums.reshape(n, self.n_bins).astype(float)
        return worth[:, ::-1].cumsum(axis=1)[:, ::-1] if self._cumulative else worth


def _is_time(factor: object) -> bool:
    return isinstance(factor, str) and factor == TIME


def _factor(given: Any) -> str | WorthFunction:
    if callable(given) or (isinstance(given, str) and ":" in given):
        return WorthFunction(given)
    if not isinstance(given, str):
        raise InputError(
            f"A target's worth is 'time', a column, 'module:function' or a list of these, "
            f"not {given!r}."
        )
    return _numerical(given, "worth")


def _numerical(column: object, key: str) -> str:
    if not isinstance(column, str):
        raise InputError(f"A target's {key} is the name of one column, not {column!r}.")
    if column in TEXT_COLUMNS:
        raise InputError(f"A target's {key} needs a column of numbers, and {column} is text.")
    if column not in ALL_COLUMNS:
        raise unknown_column(column)
    return column


def _edges(column: str, bins: Any, cumulative: bool) -> Floats:
    if bins is None:
        if column not in USUAL_BINS:
            raise InputError(f"Give the target the edges of its bins in {column}, as 'bins'.")
        bins = USUAL_BINS[column]
    edges = list(bins) if isinstance(bins, list | tuple | range | np.ndarray) else []
    edges += [np.inf] * (cumulative and all(map(is_number, edges)))
    numbers = all(is_number(edge) or edge in (-np.inf, np.inf) for edge in edges)
    if not (numbers and 2 <= len(edges) <= MAX_BINS + 1 and (np.diff(edges) > 0).all()):
        raise InputError(
            f"A target's bins are the rising edges of 1 to {MAX_BINS} bins, such as "
            f"[1, 3, 10, 30], not {bins!r:.80}."
        )
    return np.array(edges, dtype=float)


def _evaluate(factor: str | WorthFunction, rows: TargetRows, meets: Mask) -> Floats:
    """Return a factor on the rows that meet the target. An unknown column is worth nothing."""
    if isinstance(factor, str):
        name, values = factor, np.where(np.isnan(rows[factor]), 0.0, rows[factor])
    else:
        name, values = factor.name, factor(rows, wanted=meets)
    values = np.where(meets, values, 0.0)
    if (wrong := ~(np.isfinite(values) & (values >= 0))).any():
        raise InputError(
            f"A target's worth must be finite and not negative, and {name} gave "
            f"{values[wrong][0]:g} for a hit."
        )
    return values


def _over_time(
    rows: TargetRows, meets: Mask, amounts: Floats, values: Floats
) -> tuple[np.ndarray, Floats, Floats]:
    """Return the binary, the years times the amount, and the value, for parts of each interval.

    An interval with one end that meets the target counts half, as it is at that end.
    """
    intervals = rows.intervals()
    intervals = intervals[np.flatnonzero(meets[intervals.row - 1] | meets[intervals.row])]
    before, after = intervals.row - 1, intervals.row
    years = intervals.duration * np.where(meets[before] & meets[after], 1.0, 0.5) / PARTS
    ends = np.where(meets[before], before, after), np.where(meets[after], after, before)
    return (
        np.tile(intervals.binary, PARTS),
        (years * _between(amounts, *ends)).ravel(),
        _between(values, *ends).ravel(),
    )


def _between(column: Floats, before: np.ndarray, after: np.ndarray) -> Floats:
    """Interpolate to the middle of each part, (PARTS, k); in the logarithm where there is one."""
    start, end = column[before], column[after]
    fraction = (np.arange(PARTS)[:, None] + 0.5) / PARTS
    with np.errstate(all="ignore"):
        geometric = start * (end / start) ** fraction
        return np.where((start > 0) & (end > 0), geometric, start + fraction * (end - start))
