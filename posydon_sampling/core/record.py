"""Draws from the unit cube, and the record of what became of them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from posydon_tracks.common.errors import InputError

BLOCK_SIZE = 256
"""A generation is drawn in independent blocks of this size."""

NARROW_HITS = 0.3
"""A target is narrow if as many prior draws would have hit it less often than this."""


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
    """

    hits: NDArray[np.bool_]
    failed: NDArray[np.bool_]
    closeness: NDArray[np.float64]
    likelihood: NDArray[np.float64]
    stale: NDArray[np.bool_]

    @classmethod
    def of(
        cls,
        draws: Draws,
        n_targets: int,
        hits: ArrayLike,
        failed: ArrayLike | None = None,
        closeness: ArrayLike | None = None,
        likelihood: ArrayLike | None = None,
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
        )

    @property
    def from_prior(self) -> NDArray[np.bool_]:
        """Which draws came from the prior itself."""
        return np.isclose(self.weights, self.shares, rtol=1e-12, atol=0)


def as_columns(values: ArrayLike, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """Return numbers as an array of `shape`, (draws, columns); one column may come flat."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array with one row per point: {error}") from error
    if array.size and array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers or booleans, not values of type {array.dtype}.")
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
