"""The form in which tracks are stored and blended: smooth across the grid, and 32 bits wide.

Masses and period are logarithms relative to their initial values, parts of a star are shares
of its initial mass, huge numbers are compressed by asinh, and whatever is off or absent is NaN.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from posydon_tracks.common.compiled import njit
from posydon_tracks.common.physics.columns import (
    COLUMNS,
    MASS_1,
    OFF,
    ON_ABOVE,
    PERIOD,
    Kind,
    of_kind,
)

_NO_VALUE = 1e98  # MESA writes +-1e99 for "none"
_STRAY_ZERO = 1e-90  # and now and then +1e-99 in place of a logarithm of zero
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@lru_cache
def _layout(columns: tuple[str, ...]) -> tuple[np.ndarray, ...]:
    """Positions of the switched, huge and inner-mass columns, and the star of each of the last."""
    switched, huge, inner = (
        np.flatnonzero(of_kind(columns, kind))
        for kind in (Kind.SWITCHED, Kind.HUGE, Kind.INNER_MASS)
    )
    stars = np.array([COLUMNS[columns[at]].star - 1 for at in inner], dtype=np.int64)
    return switched, huge, inner, stars


def without_sentinels(track: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """Return a run's rows with `OFF` for whatever is off, and NaN for whatever else is absent."""
    switched = _layout(tuple(columns))[0]
    track = np.where(np.abs(track) < _NO_VALUE, track, np.nan)
    logs = track[:, switched]
    stray = (logs != 0) & (np.abs(logs) < _STRAY_ZERO)
    track[:, switched] = np.where((logs > ON_ABOVE) & ~stray, logs, OFF)
    return track


def encode(track: np.ndarray, initial: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """Return the stored form of one track, (n_rows, n_columns), with initial (M1, M2, P)."""
    switched, huge, inner, stars = _layout(tuple(columns))
    stored = track.copy()
    stored[:, MASS_1 : PERIOD + 1] = np.log(stored[:, MASS_1 : PERIOD + 1] / initial)
    logs = stored[:, switched]
    stored[:, switched] = np.where(logs > ON_ABOVE, logs, np.nan)
    stored[:, huge] = np.arcsinh(stored[:, huge])
    stored[:, inner] /= initial[stars]
    return stored.clip(-_FLOAT32_MAX, _FLOAT32_MAX).astype(np.float32)


def decode(
    values: np.ndarray, offsets: np.ndarray, initial: np.ndarray, columns: Sequence[str]
) -> None:
    """Turn stored tracks back into physical ones, in place, scaled to `initial` (n, 3)."""
    _decode(values, offsets, initial, *_layout(tuple(columns)))


@njit(cache=True)
def _decode(
    values: np.ndarray,
    offsets: np.ndarray,
    initial: np.ndarray,
    switched: np.ndarray,
    huge: np.ndarray,
    inner: np.ndarray,
    stars: np.ndarray,
) -> None:
    for track in range(len(initial)):
        for row in range(offsets[track], offsets[track + 1]):
            for axis in range(3):
                column = MASS_1 + axis
                values[row, column] = initial[track, axis] * np.exp(values[row, column])
            for column in switched:
                if np.isnan(values[row, column]):
                    values[row, column] = OFF
            for column in huge:
                grown = np.exp(values[row, column])  # twice as fast as sinh
                values[row, column] = 0.5 * (grown - 1.0 / grown)
            for k in range(len(inner)):
                values[row, inner[k]] *= initial[track, stars[k]]
