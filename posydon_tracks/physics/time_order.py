"""Time has to run forwards in a history. Some releases of POSYDON wrote 0 or NaN on a row."""

import numpy as np

from posydon_tracks.base.arrays import Floats, Mask
from posydon_tracks.base.errors import InputError

# Enough for a time that was kept in single precision, or written as text.
_ROUNDING = 1e-6


class TimeOrderError(InputError):
    """A row's time is not a number, or lies before that of the row above it."""


def out_of_order(time: Floats, is_first: Mask) -> Mask:
    """Mark the rows with such a time; `is_first` marks each binary's first row."""
    before = np.where(is_first, time, np.roll(time, 1))
    return ~np.isfinite(time) | (time < before - _ROUNDING * np.abs(before))


def describe_time(time: Floats, is_first: Mask, row: int) -> str:
    """Say what is wrong on a row that is `out_of_order`."""
    if is_first[row]:
        return f"starts at a time of {time[row]:.4g} yr"
    return f"goes from a time of {time[row - 1]:.7g} to {time[row]:.7g} yr"
