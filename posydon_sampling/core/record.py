"""Draws from the unit cube, and the record of what became of them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from posydon_tracks.common.errors import InputError

BLOCK_SIZE = 256
"""A generation is drawn in independent blocks of this size."""

NARROW_HITS = 0.3
"""A target is narrow if as many prior draws would have hit it less often than this."""

SMALLEST_BIN = 1e-3
"""A run aims at the relative error of each bin that holds at least this share of all worth."""

OUTCOMES = ("hits", "failed", "closeness", "likelihood", "worth", "approach")
"""What a simulator can say of its draws."""

FILLERS = {"worth": 0.0, "approach": np.nan}
"""The outcomes that have a third axis, of any length, and what stands for a missing value."""


@dataclass(frozen=True)
class _Table:
    """Arrays with one row per draw."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        """Return the rows of all `tables`, in order."""
        if len(tables) == 1:
            return tables[0]
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(table, name) for table in tables]) for name in names))


@dataclass(frozen=True)
class Draws(_Table):
    """Points to simulate, with weights that are final.

    Attributes
    ----------
    index : (k,) int
        Position of each draw in its run, from 0.
    points : (k, n_dim) float
        Strictly inside the unit cube.
    weights : (k,) float
        `shares` times prior density over proposal density.
    shares : (k,) float
        How much each draw counts in the estimate. They sum to the budget.
    generation : (k,) int
        Draws of one generation come from one proposal.
    """

    index: NDArray[np.int64]
    points: NDArray[np.float64]
    weights: NDArray[np.float64]
    shares: NDArray[np.float64]
    generation: NDArray[np.int64]


@dataclass(frozen=True)
class Record(Draws):
    """Draws with their outcomes.

    Attributes
    ----------
    hits : (k, n_targets) bool
    failed : (k,) bool
    closeness : (k, n_targets) float
        Of a miss: larger is nearer, and -inf is unrelated.
    likelihood : (k, n_targets) float
        0 for a miss.
    stale : (k,) bool
        Simulated with other physics, so only a guide.
    worth : (k, n_targets, n_bins) float
        What a hit adds to each bin of the quantity aimed at; all 0 for a target without one.
    approach : (k, n_targets, width) float
        How a draw came near an observed system; NaN where nothing is known.
    """

    hits: NDArray[np.bool_]
    failed: NDArray[np.bool_]
    closeness: NDArray[np.float64]
    likelihood: NDArray[np.float64]
    stale: NDArray[np.bool_]
    worth: NDArray[np.float64]
    approach: NDArray[np.float64]

    @classmethod
    def of(
        cls,
        draws: Draws,
        n_targets: int,
        hits: ArrayLike,
        failed: ArrayLike | None = None,
        closeness: ArrayLike | None = None,
        likelihood: ArrayLike | None = None,
        worth: ArrayLike | None = None,
        approach: ArrayLike | None = None,
        stale: bool = False,
    ) -> "Record":
        """Check the outcomes of `draws` and join the two. A failed draw is a miss."""
        shape = (len(draws), n_targets)
        is_hit = as_flags(hits, shape, "hits")
        has_failed = np.zeros((len(draws), 1), bool)
        if failed is not None:
            has_failed = as_flags(failed, has_failed.shape, "failed")
        is_hit = is_hit & ~has_failed
        nearness = np.full(shape, -np.inf)
        if closeness is not None:
            given = as_columns(closeness, shape, "closeness")
            nearness = np.where(np.isfinite(given) & ~has_failed, given, nearness)
        return cls(
            **{field.name: np.array(getattr(draws, field.name)) for field in fields(Draws)},
            hits=is_hit,
            failed=has_failed[:, 0],
            closeness=nearness,
            likelihood=as_likelihood(likelihood, is_hit),
            stale=np.full(len(draws), stale),
            worth=as_worth(worth, is_hit),
            approach=np.where(
                has_failed[:, :, None], np.nan, _layered(approach, shape, "approach")
            ),
        )

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        """Return the rows of all `tables`, in order; their third axes may differ in length."""
        wide = {name: _padded(name, [getattr(one, name) for one in tables]) for name in FILLERS}
        changes = [
            dict(zip(wide, arrays, strict=True)) for arrays in zip(*wide.values(), strict=True)
        ]
        return super().join([replace(one, **new) for one, new in zip(tables, changes, strict=True)])

    @property
    def outcomes(self) -> dict[str, Any]:
        """The arguments of `Sampler.tell` that follow the draws."""
        return {name: getattr(self, name) for name in OUTCOMES}

    @property
    def from_prior(self) -> NDArray[np.bool_]:
        """Which draws came from the prior itself."""
        return np.isclose(self.weights, self.shares, rtol=1e-12, atol=0)


def as_columns(values: ArrayLike, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """Return numbers as an array of `shape`, (draws, columns); one column may come flat."""
    array = _as_numbers(values, name)
    columns = array[:, None] if array.ndim == 1 else array
    if columns.shape != shape:
        wanted = shape[:1] if shape[1] == 1 else shape
        raise InputError(f"{name} must have shape {wanted}, one row per point, not {array.shape}.")
    return columns


def as_flags(values: ArrayLike, shape: tuple[int, ...], name: str) -> NDArray[np.bool_]:
    """Return booleans of `shape`, refusing numbers other than 0 and 1."""
    array = as_columns(values, shape, name)
    flags = array.astype(bool)
    if (flags != array).any():
        raise InputError(f"{name} must be True or False, but one is {array[flags != array][0]}.")
    return flags


def as_likelihood(values: ArrayLike | None, hits: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the likelihood of each hit (1 by default), and 0 for a miss."""
    if values is None:
        return hits.astype(float)
    likelihood = np.where(hits, as_columns(values, hits.shape, "likelihood"), 0.0)
    if not (np.isfinite(likelihood) & (likelihood >= 0)).all():
        raise InputError("The likelihood of a hit must be finite and not negative.")
    return likelihood


def as_worth(values: ArrayLike | None, hits: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return what each hit is worth in each bin, (draws, targets, bins), and 0 for a miss."""
    worth = np.where(hits[:, :, None], _layered(values, hits.shape, "worth"), 0.0)
    if not (np.isfinite(worth) & (worth >= 0)).all():
        raise InputError("The worth of a hit must be finite and not negative.")
    return worth


def side_by_side(name: str, targets: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join the outcome `name` of several targets, each (draws, targets, ...), on their axis."""
    return np.concatenate(_padded(name, targets) if name in FILLERS else targets, axis=1)


def _padded(name: str, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Return arrays whose third axes are as long as the longest."""
    width = max(array.shape[2] for array in arrays)
    return [
        np.pad(one, [(0, 0), (0, 0), (0, width - one.shape[2])], constant_values=FILLERS[name])
        if one.shape[2] < width
        else one
        for one in arrays
    ]


def _layered(values: ArrayLike | None, shape: tuple[int, ...], name: str) -> NDArray[np.float64]:
    """Return numbers of `shape` with a third axis. That, or a single target's, may be left out."""
    if values is None:
        return np.zeros((*shape, 0))
    array = given = _as_numbers(values, name)
    if array.ndim in (1, 2) and shape[1] == 1:
        array = array[:, None]
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or array.shape[:2] != shape:
        wanted = shape[:1] if shape[1] == 1 else shape
        raise InputError(f"{name} must have shape {wanted}, or one more axis, not {given.shape}.")
    return array.astype(float, copy=False)


def _as_numbers(values: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array with one row per point: {error}") from error
    if array.size and array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers or booleans, not values of type {array.dtype}.")
    return array
