"""Names for kinds of array, and ranges of rows that lie end to end."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Columns = Mapping[str, np.ndarray]
"""History rows, as an array for each column."""


def row_ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all row numbers of the ranges [start, stop), and each range's offset among them."""
    lengths = stops - starts
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets
