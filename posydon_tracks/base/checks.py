"""Checks of single arguments and ini values, with messages that name them."""

import math
from numbers import Real
from typing import Any

from posydon_tracks.base.errors import InputError


def whole_number(value: Any, name: str, lowest: int, highest: float = math.inf) -> int:
    """Return `value` as an int (1e5 will do), or raise `InputError`."""
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = int(value)  # type: ignore[call-overload]
    if number < lowest:
        raise InputError(f"{name} must be at least {lowest}, not {number}.")
    if number > highest:
        raise InputError(f"{name} can be at most {highest:,}, not {number:,}.")
    return number


def fraction(value: Any, name: str) -> float:
    """Return `value` if it lies strictly between 0 and 1, or raise `InputError`."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1 (0.02 is 2%), not {value!r}.")
    return float(value)


def require_number(
    key: str, value: Any, low: float = -math.inf, high: float = math.inf, *, closed: bool = False
) -> float:
    """Return `value` if it is a finite number between the limits, which count if `closed`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{key} must be a number, not {value!r}.")
    number = float(value)
    if not (low <= number <= high if closed else low < number < high):
        above, below = ("at least", "at most") if closed else ("above", "below")
        limits = [f"{above} {low:g}"] * (low > -math.inf) + [f"{below} {high:g}"] * (
            high < math.inf
        )
        raise InputError(f"{key} = {value!r} is out of range: it must be {' and '.join(limits)}.")
    return number


def require_flag(key: str, value: Any) -> None:
    """Raise `InputError` unless `value` is True or False."""
    if not isinstance(value, bool):
        raise InputError(f"{key} must be True or False, without quotes, not {value!r}.")
